"""The neutral transcript: what every API's messages have in common."""

from dataclasses import dataclass
from typing import Any, Literal

from snapcompact.formats.codec import Json

Role = Literal["user", "assistant", "tool", "system", "text"]

# What a turn needs once it is old. A "floating" turn carries settings: it stays, right after the
# archive. An "anchored" one means something only where it is: it stays there, with its round.
Stay = Literal["floating", "anchored"]


@dataclass(slots=True)
class Prose:
    """What the user or the model said."""

    text: str


@dataclass(slots=True)
class Data:
    """Any other text, such as a document or a block that we do not know."""

    label: str
    text: str


@dataclass(slots=True)
class Metadata(Data):
    """Fields beside the content, such as citations: of use to a reader, but not billed."""


@dataclass(slots=True)
class Thinking:
    text: str
    sealed_chars: int = 0


@dataclass(slots=True)
class Attachment:
    """An image, a document or a recording: inline as base64, or at `reference`."""

    media_type: str
    base64: str = ""
    reference: str = ""
    detail: str | None = None
    block: Json | None = None  # what carries it in a user message, if anything can

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image")


@dataclass(slots=True)
class Call:
    call_id: str  # empty if no result is to follow
    name: str
    arguments: Any
    # Tells apart calls that share a `call_id`, if their results repeat it.
    tag: str = ""
    # The call that runs the program which made this one. The result goes to it, not to the model.
    caller_id: str = ""


@dataclass(slots=True)
class Result:
    call_id: str
    text: str
    failed: bool = False
    running: bool = False  # more results for the same call may follow
    sealed_chars: int = 0
    slot: int | None = None  # where `Adapter.with_result` finds it; None if it must stay as it is
    tag: str = ""


Part = Prose | Data | Thinking | Attachment | Call | Result


@dataclass(slots=True)
class Turn:
    """One message or item of a request's history."""

    role: Role
    parts: list[Part]
    stay: Stay | None = None

    @property
    def speaker(self) -> Role:
        """The role, but "tool" for a user message that only brings results."""
        if self.role != "user":
            return self.role
        kinds = set(map(type, self.parts))
        return "tool" if Result in kinds and Prose not in kinds else "user"

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]

    @property
    def has_thinking(self) -> bool:
        return any(isinstance(part, Thinking) for part in self.parts)

    @property
    def opens_with_thinking(self) -> bool:
        return bool(self.parts) and isinstance(self.parts[0], Thinking)
