"""What the store holds for an archive, format 1.

source  {id}           a `Record` as JSON; the id is the hash of that JSON
source  {id}.turns     its messages exactly as given, as zstd of [[number, message], ...]
                       (results drawn in place share their message, under a hash of their turn)
source  {id}.thinking  tail messages that lost thinking or citations when it was sealed, likewise
page    {id}.{index}   a PNG, which can be drawn again from the two above
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import zstandard

from snapcompact.compaction.memo import key_of
from snapcompact.compaction.script import write_script
from snapcompact.errors import CannotCompactError
from snapcompact.formats import adapter_for, dumps
from snapcompact.formats.codec import parse
from snapcompact.formats.transcript import Data, Turn
from snapcompact.renderer import Layout, Look, Sheet, typeset

FORMAT_VERSION = 1
PLAIN_TEXT = "text"

Place = tuple[int, int, int, int]  # turn, part, line, column


@dataclass(frozen=True, kw_only=True)
class Record:
    """A volume, a result drawn in place (`part` is set), or only a list of `parents`."""

    version: int = FORMAT_VERSION
    # Earlier records of the same archive, oldest first.
    parents: Sequence[str] = ()
    # Records that this one replaces. They are kept and deleted with it, but never shown.
    retired: Sequence[str] = ()

    api: str = PLAIN_TEXT
    source_key: str = ""
    first_turn: int = 0
    roles: Sequence[str] = ()
    floating: Sequence[int] = ()
    part: int | None = None

    renderer: int = 0
    look: dict[str, Any] = field(default_factory=dict)
    sheet: dict[str, int] = field(default_factory=dict)
    whole: bool = False
    first_page: int = 1
    page_starts: Sequence[Place] = ()
    page_heights_px: Sequence[int] = ()
    page_chars: Sequence[int] = ()
    undrawn: dict[str, list[int]] = field(default_factory=dict)

    @cached_property
    def data(self) -> bytes:
        return dumps({name: getattr(self, name) for name in self.__dataclass_fields__})

    @cached_property
    def id(self) -> str:
        return key_of(self.data)

    @property
    def turns_key(self) -> str:
        owner = self.id if self.part is None else key_of(f"{self.first_turn} {self.source_key}")
        return f"{owner}.turns"

    @property
    def stripped_key(self) -> str:
        return f"{self.id}.thinking"

    @classmethod
    def decode(cls, data: bytes) -> "Record":
        fields = parse(data)
        if fields["version"] > FORMAT_VERSION:
            raise CannotCompactError("a newer snapcompact wrote this archive; upgrade to open it")
        record = cls(**{**fields, "page_starts": [tuple(p) for p in fields["page_starts"]]})
        # The id is that of the stored bytes, however a later release would spell them.
        vars(record)["data"] = data
        return record

    @property
    def turns(self) -> range:
        return range(self.first_turn, self.first_turn + len(self.roles))

    def pages_of(self, turn: int, *, first_page: int) -> list[int]:
        stop = bisect_right(self.page_starts, (turn + 1,))
        return list(range(first_page + self.page_at((turn, 0, 0, 0)), first_page + stop))

    def page_at(self, place: Place) -> int:
        return max(bisect_right(self.page_starts, place) - 1, 0)

    def read(self, message: Any) -> Turn:
        if self.api == PLAIN_TEXT:
            return text_turn(message)
        return adapter_for(self.api).read(message)

    def lay_out(self, turns: Iterable[tuple[int, Turn]]) -> Layout:
        floating = set(self.floating)
        drawn = [(number, turn) for number, turn in turns if number not in floating]
        script = write_script(drawn, only_part=self.part, whole=self.whole)
        return typeset(script.passages, Look(**self.look), Sheet(**self.sheet))


def text_turn(text: str) -> Turn:
    return Turn("text", [Data("", text)])


def first_pages(records: Iterable[Record]) -> dict[str, int]:
    """Page numbers run through the volumes, and then through the results drawn in place."""
    firsts, next_page = {}, 1
    for record in records:
        if record.roles:
            firsts[record.id] = record.first_page if record.part is None else next_page
            next_page = firsts[record.id] + len(record.page_starts)
    return firsts


def pack_turns(turns: Iterable[tuple[int, bytes]]) -> bytes:
    rows = b",".join(b"[%d,%b]" % turn for turn in turns)
    return zstandard.compress(b"[%b]" % rows, 1)


def unpack_turns(data: bytes) -> dict[int, Any]:
    return dict(parse(zstandard.decompress(data)))
