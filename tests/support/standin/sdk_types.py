"""Checks a history against the types in the vendor's own SDK, unknown keys included."""

from functools import cache, lru_cache

import jsonschema_rs
import orjson
from pydantic import TypeAdapter, ValidationError

from tests.support.rules import history
from tests.support.rules.media import parts


def type_errors(api, body):
    return [
        f"history item {index} does not match the SDK's type: {error}"
        for index, item in enumerate(parts(history(body)))
        if (error := _item_error(api, orjson.dumps(item)))
    ]


@lru_cache(maxsize=4096)
def _item_error(api, encoded):
    if api != "gemini":
        error = next(_validator(api).iter_errors(orjson.loads(encoded)), None)
        return error and error.message[:300]
    from google.genai.types import Content

    try:
        Content.model_validate_json(encoded)
    except ValidationError as error:
        return str(error)[:300]
    return None


@cache
def _validator(api):
    # Pydantic checks an `Iterable` field only when it is iterated; a JSON schema checks it all.
    if api == "anthropic":
        from anthropic.types.beta import BetaMessageParam as Item
    elif api == "openai-chat":
        from openai.types.chat import ChatCompletionMessageParam as Item
    else:
        from openai.types.responses import ResponseInputItemParam as Item
    schema = TypeAdapter(Item).json_schema()
    for definition in schema["$defs"].values():
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return jsonschema_rs.validator_for(schema)
