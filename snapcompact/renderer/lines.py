"""The passages of one volume as a single table of lines, which the folds then edit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from snapcompact.errors import TooLargeError
from snapcompact.renderer.cells import as_mark
from snapcompact.renderer.escapes import escape
from snapcompact.renderer.terminal import clean

# A line number as editors, `cat -n` and `grep -n` print it, perhaps after a path. A number before
# a colon and two digits is a time of day.
_LINE_START = re.compile(
    r"\n((?:[\w./-]{4,200}+:| {0,8}+)[1-9][0-9]{0,6}+(?:[\t→]|[:-](?![0-9][0-9]))|)", re.ASCII
)
_NOT_PRINTABLE = re.compile(r"[^ -~]")
# A line takes about 160 bytes of memory however short it is, so size alone does not bound the work.
MAX_LINES = 3_000_000


@dataclass(frozen=True)
class Passage:
    text: str
    mark: str = ""  # Drawn before the text, in a way that no text can imitate.
    name: str = ""  # What a reference to this passage calls it.


class Lines:
    """Line `i` is drawn as `openers[i] + gutters[i] + bodies[i]`."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        _limit_lines([passage.text for passage in passages])
        cleaned = [clean(passage.text) for passage in passages]
        self._origins = [origins for _, origins in cleaned]
        self.names = [_printable(passage.name) for passage in passages]
        self.first_lines = [0, *accumulate(text.count("\n") + 1 for text, _ in cleaned)]
        pieces = _LINE_START.split(escape("\n".join(["", *(text for text, _ in cleaned)])))
        self.gutters: list[str] = pieces[1::2]
        self.bodies: list[str] = pieces[2::2]
        self.openers = ["\n"] * len(self.bodies)
        self.gutter_lengths = _lengths(self.gutters)
        self.body_lengths = _lengths(self.bodies)
        for passage, line in zip(passages, self.first_lines, strict=False):
            if passage.mark or not line:
                self.openers[line] = as_mark(_printable(passage.mark))

    def join(self) -> tuple[str, "SourceMap"]:
        pieces = [""] * (3 * len(self.bodies))
        pieces[::3], pieces[1::3], pieces[2::3] = self.openers, self.gutters, self.bodies
        ends = np.cumsum(_lengths(pieces))
        source_map = SourceMap(
            line_offsets=np.concatenate([[0], ends[2::3]]),
            body_offsets=ends[1::3].copy(),
            gutter_lengths=self.gutter_lengths,
            first_lines=np.array(self.first_lines),
            origins=self._origins,
        )
        return "".join(pieces), source_map


@dataclass(frozen=True)
class SourceMap:
    """Leads from an offset in the joined lines back to the raw passages."""

    line_offsets: NDArray[np.int64]
    body_offsets: NDArray[np.int64]
    gutter_lengths: NDArray[np.int64]
    first_lines: NDArray[np.int64]
    origins: Sequence[Sequence[int] | None]

    @property
    def passage_offsets(self) -> NDArray[np.int64]:
        return self.line_offsets[self.first_lines]

    def position(self, offset: int) -> tuple[int, int, int]:
        """Passage, line and column. Escapes and terminal sequences make the column approximate."""
        line = int(self.line_offsets.searchsorted(offset, "right")) - 1
        passage = int(self.first_lines.searchsorted(line, "right")) - 1
        into_body = offset - int(self.body_offsets[line])
        column = into_body + int(self.gutter_lengths[line]) if into_body > 0 else 0
        line -= int(self.first_lines[passage])
        origins = self.origins[passage]
        return passage, origins[line] if origins else line, column


def _limit_lines(texts: list[str]) -> None:
    if sum(map(len, texts)) <= MAX_LINES:
        return
    if sum(max(text.count("\n"), text.count("\r")) for text in texts) > MAX_LINES:
        raise TooLargeError(f"the text has more than {MAX_LINES:,} lines; split it")


def _lengths(texts: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def _printable(label: str) -> str:
    return _NOT_PRINTABLE.sub(lambda match: ascii(match[0])[1:-1], label)
