"""The alphabet of a page. A cell is a code point that stands for one glyph in one role.

Content is drawn under its own code points. The other roles borrow private-use code points, which
content can never hold, because `escapes` spells those out first. That is what keeps a tool's
output from imitating a turn mark or a note.
"""

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.uint32]

EXACT = 0xE000  # Numbers and unusual words, which a reader cannot guess.
MARK = 0xE100  # Who speaks.
NOTE = 0xE200  # Escapes and folds.
SPACING = 0xE300  # Counts of spaces and tabs.
RANDOM = 0xE400  # Hashes and random strings, where one wrong character ruins the value.
_ROLE_SIZE = 0x100
ROLES_END = RANDOM + _ROLE_SIZE

NEWLINE, TAB, SPACE = map(ord, "\n\t ")
LINE_BREAK_SIGN, SPACES_SIGN, TABS_SIGN, TIMES_SIGN = "¶·»×"

_AS_MARK = {code: MARK + code for code in range(_ROLE_SIZE)}
_AS_NOTE = {code: NOTE + code for code in range(_ROLE_SIZE)}
_AS_PLAIN = {cell: cell % _ROLE_SIZE for cell in range(EXACT, ROLES_END)} | {
    NEWLINE: ord(LINE_BREAK_SIGN),
    TAB: ord(TABS_SIGN),
}


def as_mark(label: str) -> str:
    return label.translate(_AS_MARK)


def as_note(note: str) -> str:
    return note.translate(_AS_NOTE)


def role_of(cell: int) -> int | None:
    return cell - cell % _ROLE_SIZE if EXACT <= cell < ROLES_END else None


def to_cells(text: str) -> Cells:
    return np.array(text).reshape(1).view(np.uint32)[: len(text)]


def to_text(cells: Cells) -> str:
    """What a reader sees, one character per cell."""
    return cells.tobytes().decode("utf-32-le").translate(_AS_PLAIN)
