"""The shapes of requests and answers, for validation and for OpenAPI."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from snapcompact.apis import Api
from snapcompact.compaction import Options, Report
from snapcompact.compaction.options import NO_LIMIT
from snapcompact.errors import InvalidInputError
from snapcompact.formats import Json, loads
from snapcompact.renderer import STYLES, Ink
from snapcompact.service.problems import invalid_input

Body = TypeVar("Body", bound=BaseModel)

Name = Annotated[str, Field(max_length=300)]
Count = Annotated[int, Field(ge=0, le=NO_LIMIT)]
Positive = Annotated[int, Field(ge=1, le=NO_LIMIT)]


class CompactBody(BaseModel):
    """One of `text` and `request`, with any options. A null is the same as leaving a field out."""

    # A misspelt `budget_tokens` must not pass for "compact now".
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    text: SkipValidation[str | None] = None
    """Any text. The answer has `blocks`."""
    request: SkipValidation[Json | None] = None
    """A vendor request body. The answer has `request`: send it as it is."""
    output: Literal["request", "blocks"] | None = None
    """`blocks` turns a whole `request` into blocks."""
    model: Name | None = None
    """Picks the profile. Default: the request's own."""
    api: Api | None = None
    """Default: from the body's shape, else the model's vendor."""
    route: Name | None = None
    """A host with lower limits than the vendor's own, such as `bedrock` or `azure`."""
    budget_tokens: Positive | None = None
    """Leave the request alone while it fits; otherwise make it fit. Default: compact now."""
    max_budget_tokens: Positive | None = None
    """Where a cut would give up pages, the budget doubles instead, up to this."""
    keep_recent_tokens: Count | None = None
    """How much of the newest history stays as it is."""
    style: Name | None = Field(None, examples=list(STYLES))
    """Overrides the profile's type style."""
    ink: Ink | None = None
    """`sentence` cycles colours."""
    repeat: bool = False
    """Prints each row twice."""
    fold: bool = True
    """Draws repeated output once, and refers to it afterwards."""
    max_images: Count | None = None
    max_request_bytes: Positive | None = None
    recall_tool: bool = False
    """Says that the model has the recall tool, so that the reading guide may point to it."""
    strip_thinking: bool | Count = False
    """Drops all of Claude's thinking, or that of this many leading messages."""
    dry_run: bool = False
    """Reports without drawing or storing."""

    def options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in Options.__dataclass_fields__})

    def source(self) -> str | Json:
        match self.text, self.request:
            case str(text), None if self.output != "request":
                return text
            case str(), None:
                raise InvalidInputError("`text` gives blocks; leave `output` out", field="output")
            case None, dict(request):
                return request
        raise InvalidInputError(
            "send either `text` (a string) or `request` (an object)",
            field="text" if self.request is None else "request",
        )


class CompactAnswer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    request: Json | None = None
    """The request to send, if one was given."""
    blocks: list[Json] | None = None
    """Otherwise the content of one user message, in the API's own form."""
    archive: str | None
    """The id for recall. Null if nothing was stored."""
    report: Report
    recall_tool: Json | None
    """A tool definition in the API's own form; `POST /archives/{id}/recall` answers its calls."""


def parse_object(body: bytes) -> Json:
    value = loads(body)
    if not isinstance(value, dict):
        raise InvalidInputError("the body must be a JSON object; see /openapi.json")
    return value


def validate(shape: type[Body], fields: Json) -> Body:
    try:
        return shape.model_validate({k: v for k, v in fields.items() if v is not None})
    except ValidationError as error:
        raise invalid_input(error.errors(include_input=False)) from None


def json_body(schema: Json, **examples: Any) -> Json:
    """Documents a body that its route parses by itself, off the event loop."""
    described = {name: {"value": value} for name, value in examples.items()}
    content = {"application/json": {"schema": schema, "examples": described}}
    return {"requestBody": {"required": True, "content": content}}
