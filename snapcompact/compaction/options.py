"""What a caller can ask for."""

from dataclasses import dataclass
from typing import TypedDict

from snapcompact.apis import Api
from snapcompact.errors import InvalidInputError
from snapcompact.renderer import Ink

# As `max_images` or `max_request_bytes`, this leaves the vendor to judge.
NO_LIMIT = 2**40

_LEAST = {
    "budget_tokens": 1,
    "max_budget_tokens": 1,
    "keep_recent_tokens": 0,
    "max_images": 0,
    "max_request_bytes": 1,
}
_NAMES = ("model", "api", "route", "style", "ink")
_SWITCHES = ("repeat", "fold", "recall_tool", "dry_run")


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str | None = None
    api: Api | None = None
    route: str | None = None
    budget_tokens: int | None = None
    # Where a cut would give up pages, the budget doubles instead, up to this.
    max_budget_tokens: int | None = None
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
        for field, value in vars(self).items():
            if wanted := _unmet(field, value):
                raise InvalidInputError(f"`{field}` must be {wanted}", field=field)


def _unmet(field: str, value: object) -> str | None:
    if field in _NAMES:
        return None if value is None or isinstance(value, str) else "a string"
    if field in _SWITCHES:
        return None if isinstance(value, bool) else "true or false"
    if field in _LEAST:
        is_valid = value is None or (type(value) is int and value >= _LEAST[field])
        return None if is_valid else f"a whole number, at least {_LEAST[field]}"
    return None if isinstance(value, int) and value >= 0 else "true, false or a number of messages"


class OptionFields(TypedDict, total=False):
    """`Options` as keyword arguments."""

    model: str | None
    api: Api | None
    route: str | None
    budget_tokens: int | None
    max_budget_tokens: int | None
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
