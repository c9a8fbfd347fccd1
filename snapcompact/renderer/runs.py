"""Replaces runs of one character by a count: whitespace always, long rules when folding."""

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import (
    NEWLINE,
    NOTE,
    SPACE,
    SPACES_SIGN,
    SPACING,
    TAB,
    TIMES_SIGN,
    Cells,
)

MIN_RULE_CELLS = 20
RULE_CELLS_SHOWN = 3
_POWERS_OF_TEN = 10 ** np.arange(10)


def count_runs(cells: Cells, *, rules: bool) -> tuple[Cells, NDArray[np.int64], NDArray[np.int64]]:
    """Overwrites `cells`. Gives those that remain, and where each cut ends and how long it was."""
    same = np.zeros(len(cells) + 1, np.bool_)
    np.equal(cells[1:], cells[:-1], out=same[1:-1])
    edges = np.flatnonzero(same[1:] != same[:-1])
    starts, stops = edges[::2], edges[1::2] + 1
    values = cells[starts]
    is_spacing = (values == SPACE) | (values == TAB)
    counted = np.flatnonzero(is_spacing | (rules & (stops - starts >= MIN_RULE_CELLS)))
    starts, stops = starts[counted], stops[counted]
    values, is_spacing = values[counted], is_spacing[counted]

    # A lone space is too narrow to see at the start of a line.
    line_starts = np.flatnonzero(cells[:-1] == NEWLINE) + 1
    cells[line_starts[cells[line_starts] == SPACE]] = SPACING + ord("1")

    is_indent = (values == SPACE) & (starts > 0) & (cells[starts - 1] == NEWLINE)
    cells[starts[values == SPACE]] = SPACING + ord(SPACES_SIGN)
    cells[starts[~is_spacing] + RULE_CELLS_SHOWN] = NOTE + ord(TIMES_SIGN)
    counts = stops - starts
    digit_counts = _POWERS_OF_TEN.searchsorted(counts, "right")
    count_ends = starts + np.where(is_spacing, ~is_indent, RULE_CELLS_SHOWN + 1) + digit_counts
    zeros = np.where(is_spacing, SPACING, NOTE) + ord("0")
    for place in range(digit_counts.max(initial=0)):
        has = digit_counts > place
        cells[count_ends[has] - 1 - place] = zeros[has] + counts[has] // 10**place % 10

    bounds = np.concatenate([[0], np.column_stack([count_ends, stops]).ravel(), [len(cells)]])
    keep = np.repeat(np.arange(len(bounds) - 1) % 2 == 0, np.diff(bounds))
    return cells[keep], stops, stops - count_ends
