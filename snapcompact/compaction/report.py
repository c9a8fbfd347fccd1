"""What compaction returns. Every token figure is an offline estimate that errs high."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from snapcompact.apis import Api
from snapcompact.compaction.cost import Cost
from snapcompact.errors import CannotCompactError
from snapcompact.formats import Json
from snapcompact.renderer import Layout

Fate = Literal["kept", "drawn", "omitted"]


@dataclass(frozen=True)
class Omission:
    """Something that the next request no longer shows."""

    what: str
    turns: list[int]
    why: str
    retrievable: bool


@dataclass
class TurnReport:
    turn: int  # counted from 1 in the conversation as it was before any compaction
    role: str
    fate: Fate
    pages: list[int]  # as numbered in the archive
    tokens: int  # as text
    why: str = ""


@dataclass(kw_only=True)
class Report:
    applied: bool
    reason: str
    model: str
    api: Api
    style: str
    pages: int = 0
    source_chars: int = 0
    image_tokens: int = 0
    tokens_before: int
    tokens_after: int
    tokens_are_estimates: bool = True
    volumes: int = 0
    dry_run: bool = False
    omitted: list[Omission] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    turns: list[TurnReport] = field(default_factory=list)

    def to_dict(self) -> Json:
        return {
            **vars(self),
            "omitted": [dict(vars(omission)) for omission in self.omitted],
            "turns": [dict(vars(turn)) for turn in self.turns],
        }


class Segment(NamedTuple):
    """A piece of a request. Equal keys mean equal content, which is what a prompt cache matches."""

    key: str
    tokens: int


@dataclass(frozen=True, kw_only=True)
class Compaction:
    request: Json
    archive: str | None
    report: Report
    recall_tool: Json | None = None
    # The next request from start to end, also in a dry run. They add up to `report.tokens_after`.
    segments: list[Segment] = field(default_factory=list, repr=False)
    # Its tokens, images and bytes. In a dry run, pages count at their estimated size.
    cost: Cost = field(default_factory=Cost, repr=False)

    def to_dict(self) -> Json:
        return {
            "request": self.request,
            "archive": self.archive,
            "report": self.report.to_dict(),
            "recall_tool": self.recall_tool,
        }


@dataclass(frozen=True)
class Page:
    png: bytes = field(repr=False)
    width_px: int
    height_px: int


@dataclass(frozen=True, kw_only=True)
class Rendering:
    pages: list[Page]
    report: Report
    lay_out: Callable[[], Layout] = field(repr=False)
    write_blocks: Callable[[], list[Json]] = field(repr=False)
    archive: str | None = None
    recall_tool: Json | None = None

    @cached_property
    def layout(self) -> Layout:
        return self.lay_out()

    @cached_property
    def blocks(self) -> list[Json]:
        """The content of one user message, in the API's own form."""
        return self.write_blocks()

    def to_dict(self) -> Json:
        return {
            "blocks": self.blocks,
            "archive": self.archive,
            "report": self.report.to_dict(),
            "recall_tool": self.recall_tool,
        }


class OverBudgetError(CannotCompactError):
    """No request that keeps what must be kept meets the limits."""

    def __init__(self, message: str, *, field: str, smallest_tokens: int) -> None:
        super().__init__(message, field=field)
        self.smallest_tokens = smallest_tokens
