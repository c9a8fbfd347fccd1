"""What recall returns. `str()` of a search result or a turn is the text for a model."""

from dataclasses import asdict, dataclass, field

from snapcompact.compaction.notes import valid_utf8
from snapcompact.formats import Json


class _Plain:
    def to_dict(self) -> Json:
        return asdict(self)  # type: ignore[call-overload,no-any-return]


@dataclass(frozen=True)
class Summary(_Plain):
    id: str
    first_turn: int
    last_turn: int
    turns: int
    pages: int
    volumes: int
    is_complete: bool


@dataclass(frozen=True)
class Match(_Plain):
    turn: int
    role: str
    page: int | None
    line: int  # from 1, in the turn's text
    offset: int  # in characters, likewise
    match: str
    text: str  # the exact source around the match
    distance: int


@dataclass(frozen=True)
class SearchResult(_Plain):
    matches: list[Match]
    next_offset: int | None

    def __str__(self) -> str:
        found = [
            f"[turn {m.turn}, {m.role}, line {m.line}{', near match' * bool(m.distance)}]\n{m.text}"
            for m in self.matches
        ]
        more = [f"[more matches: offset {self.next_offset}]"] if self.next_offset else []
        return valid_utf8("\n\n".join(found + more)) or "No match."


@dataclass(frozen=True)
class PartInfo(_Plain):
    """Where one part lies in the turn's text."""

    kind: str
    name: str
    first_line: int
    offset: int
    chars: int


@dataclass(frozen=True)
class TurnText(_Plain):
    turn: int
    role: str
    text: str
    first_line: int
    total_lines: int
    next_offset: int | None
    pages: list[int]
    parts: list[PartInfo]
    attachments: list[str]  # their media types

    def __str__(self) -> str:
        where = f"from line {self.first_line} of {self.total_lines}"
        lines = [f"[turn {self.turn}, {self.role}, {where}]", self.text]
        lines += [f"[attachments: {', '.join(self.attachments)}]"] if self.attachments else []
        lines += [f"[cut short: offset {self.next_offset}]"] if self.next_offset else []
        return valid_utf8("\n".join(lines))


@dataclass(frozen=True)
class AttachedFile:
    """`data` is empty if the request only pointed at the file, by `reference`."""

    media_type: str
    data: bytes = field(repr=False)
    reference: str
