"""What each API's adapter offers. Adapters translate; they decide nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from snapcompact.apis import Api
from snapcompact.errors import InvalidInputError
from snapcompact.formats.codec import Json, plain
from snapcompact.formats.flatten import flatten, readable
from snapcompact.formats.transcript import Attachment, Call, Data, Part, Prose, Result, Turn


class Adapter(ABC):
    api: ClassVar[Api]
    history_key: ClassVar[str]
    content_key: ClassVar[str] = "content"
    # The fields outside the history that the model reads.
    preamble_keys: ClassVar[tuple[str, ...]]
    system_needs_assistant_next: ClassVar[bool] = False

    def history(self, body: Json) -> list[Any]:
        items = plain(body.get(self.history_key))
        if isinstance(items, str):
            return [self.user_message([self.text_block(items)])]
        if not isinstance(items, list | tuple):
            raise InvalidInputError(
                f"a request for {self.api} needs a list in `{self.history_key}`; "
                "check the body or name its `api`",
                field=self.history_key,
            )
        return list(items)

    def preamble(self, body: Json) -> str:
        return "\n".join(flatten(plain(body[key])) for key in self.preamble_keys if body.get(key))

    def read(self, message: Any, index: int = 0) -> Turn:
        try:
            return self._read(message)
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            field = f"{self.history_key}[{index}]"
            is_missing = isinstance(error, KeyError)
            cause = f"a valid `{error.args[0]}` is missing" if is_missing else "a type is wrong"
            raise InvalidInputError(
                f"`{field}` is not a valid {self.api} message: {cause}; "
                "check it or name the right `api`",
                field=field,
            ) from None

    def read_call(self, tool_call: Any) -> tuple[Json, Call]:
        """A tool call as the vendor's answer has it: a block, an item or a part."""
        native = plain(tool_call)
        try:
            call = self._read_call(native)
        except (AttributeError, KeyError, TypeError):
            call = None
        if not isinstance(call, Call):
            raise InvalidInputError(
                f"this is not a tool call of {self.api}; pass it as the model's answer has it",
                field="tool_call",
            )
        return native, call

    def held_by_server(self, body: Json, history: Sequence[Any]) -> str | None:
        """The field which says that the vendor holds part of the history."""
        return None

    def needs_opening_thinking(self, body: Json) -> bool:
        """Whether the model's answer to the last prompt must start with thinking."""
        return False

    def without_thinking(self, message: Json) -> Json | None:
        """None if nothing else is in the message."""
        return message

    def without_lost_citations(self, messages: Sequence[Json]) -> Sequence[Json]:
        """These are all that remain of a history. One that needs no change comes back itself."""
        return messages

    def user_message(self, blocks: list[Json]) -> Json:
        return {"role": "user", self.content_key: blocks}

    def text_block(self, text: str) -> Json:
        return {"type": "text", "text": text}

    @abstractmethod
    def image_block(self, png: bytes, detail: str | None) -> Json:
        """`detail` is OpenAI's level or Gemini's media resolution."""

    @abstractmethod
    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        """Replaces a result's text. Also returns the images that the message cannot hold."""

    @abstractmethod
    def tool_definition(self, name: str, description: str, schema: Json) -> Json: ...

    @abstractmethod
    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json: ...

    @abstractmethod
    def _read(self, message: Json) -> Turn: ...

    @abstractmethod
    def _read_call(self, tool_call: Json) -> Part: ...


def string(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is not None:
        raise TypeError("not a string")
    return ""


def blocks_of(content: Any, text_type: str = "text") -> Sequence[Json]:
    if isinstance(content, str):
        return [{"type": text_type, "text": content}]
    if content is not None and not isinstance(content, (list, tuple)):
        raise TypeError("not a list")
    return content or ()


def caller_of(call: Json, key: str) -> str:
    return string((call.get("caller") or {}).get(key))


def unknown(label: str, block: Json) -> Data:
    shown = {key: value for key, value in block.items() if key not in ("type", "cache_control")}
    return Data(label, readable(shown)[0])


def result_parts(result: Result, content: Iterable[Part]) -> list[Part]:
    """The result with all the text of `content`, and then its attachments."""
    parts = list(content)
    result.text = "\n".join(part.text for part in parts if isinstance(part, Prose | Data))
    return [result, *(part for part in parts if isinstance(part, Attachment))]
