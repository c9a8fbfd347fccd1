"""What a caller can ask for."""

from dataclasses import dataclass
from typing import TypedDict

from snapcompact.apis import Api
from snapcompact.errors import InvalidInputError
from snapcompact.renderer import Ink

_LEAST = {"budget_tokens": 1, "keep_recent_tokens": 0, "max_images": 0, "max_request_bytes": 1}


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str | None = None
    api: Api | None = None
    route: str | None = None
    budget_tokens: int | None = None
    keep_recent_tokens: int | None = None
    style: str | None = None
    ink: Ink | None = None
    repeat: bool = False
    fold: bool = True
    max_images: int | None = None
    max_request_bytes: int | None = None
    # The caller gives the model the recall tool, so the guide may point to it.
    recall_tool: bool = False
    # True drops all of Claude's thinking; a number drops it from that many leading messages.
    strip_thinking: bool | int = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        for field, least in _LEAST.items():
            value = getattr(self, field)
            if value is not None and (not isinstance(value, int) or value < least):
                raise InvalidInputError(
                    f"`{field}` must be a whole number, at least {least}", field=field
                )


class OptionFields(TypedDict, total=False):
    """`Options` as keyword arguments."""

    model: str | None
    api: Api | None
    route: str | None
    budget_tokens: int | None
    keep_recent_tokens: int | None
    style: str | None
    ink: Ink | None
    repeat: bool
    fold: bool
    max_images: int | None
    max_request_bytes: int | None
    recall_tool: bool
    strip_thinking: bool | int
    dry_run: bool
