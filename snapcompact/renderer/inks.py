"""The palette: one ramp of ink levels per colour, and the same again for repeated rows."""

import numpy as np
from numpy.typing import NDArray

from snapcompact.fonts import INK_LEVELS
from snapcompact.renderer.cells import NEWLINE, SPACE, Cells

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_COPY_PAPER = (205, 232, 255)
# Red is left out: it is the colour of notes.
_HUES = [_BLACK, (0, 40, 200), (0, 105, 0), (125, 0, 165), (110, 65, 0), (0, 95, 115)]
_NOTE = (215, 0, 0)
_MARK_PAPER = (255, 222, 0)

HUE_COUNT = len(_HUES)
NOTE_RAMP, MARK_RAMP = HUE_COUNT, HUE_COUNT + 1
COPY_OFFSET = (MARK_RAMP + 1) * INK_LEVELS


def _ramps(paper: tuple[int, int, int]) -> bytes:
    ends = [(paper, ink) for ink in (*_HUES, _NOTE)] + [(_MARK_PAPER, _BLACK)]
    ramps = [np.linspace(light, dark, INK_LEVELS) for light, dark in ends]
    return np.rint(ramps).astype(np.uint8).tobytes()


PALETTE = _ramps(_WHITE) + _ramps(_COPY_PAPER)


def sentence_hues(cells: Cells) -> NDArray[np.uint8]:
    """The hue moves on at each line break, and after each sentence."""
    ends = (cells == NEWLINE) | (cells == ord("。"))
    before = cells[:-2]
    ends[1:-1] |= (
        ((before == ord(".")) | (before == ord("?")) | (before == ord("!")))
        & (cells[1:-1] == SPACE)
        & (cells[2:] >= ord("A"))
    )
    # One step per run of breaks, or six blank lines would bring the same hue back.
    ends[1:] &= ~ends[:-1]
    lengths = np.diff(np.flatnonzero(ends) + 1, prepend=0, append=len(cells))
    return np.repeat((np.arange(len(lengths)) % HUE_COUNT).astype(np.uint8), lengths)
