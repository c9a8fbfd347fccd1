"""From passages to the cells that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import Cells, to_cells
from snapcompact.renderer.folding import fold
from snapcompact.renderer.identifiers import promote_identifiers
from snapcompact.renderer.lines import Lines, Passage, SourceMap
from snapcompact.renderer.runs import count_runs
from snapcompact.renderer.threads import parallel_map

# Small enough that the arrays in flight stay in the processor's cache.
_CHUNK_CHARS = 1 << 17


@dataclass(frozen=True)
class Composition:
    cells: Cells
    source_map: SourceMap
    # At each of these offsets into the joined lines, counting runs has saved so many cells.
    cut_ends: NDArray[np.int64]
    cells_saved: NDArray[np.int64]

    def position(self, cell: int) -> tuple[int, int, int]:
        cut = self._cells_at_cuts.searchsorted(cell, "right") - 1
        return self.source_map.position(cell + int(self.cells_saved[cut]))

    @cached_property
    def passage_cells(self) -> NDArray[np.int64]:
        """The first cell of each passage, then the end of the last."""
        offsets = self.source_map.passage_offsets
        return offsets - self.cells_saved[self.cut_ends.searchsorted(offsets, "right") - 1]

    @cached_property
    def _cells_at_cuts(self) -> NDArray[np.int64]:
        return self.cut_ends - self.cells_saved


def compose(passages: Sequence[Passage], *, folded: bool) -> Composition:
    text, source_map = _joined(passages, folded)

    def convert(bounds: tuple[int, int]) -> tuple[Cells, NDArray[np.int64], NDArray[np.int64]]:
        start, stop = bounds
        cells, cut_ends, cut_lengths = count_runs(to_cells(text[start:stop]), rules=folded)
        promote_identifiers(cells)
        return cells, cut_ends + start, cut_lengths

    nothing = (np.zeros(0, np.uint32), np.zeros(1, np.int64), np.zeros(1, np.int64))
    bounds = _chunk_bounds(text)
    chunks = parallel_map(convert, pairwise(bounds), len(bounds) - 1)
    cells, cut_ends, cut_lengths = map(np.concatenate, zip(nothing, *chunks, strict=True))
    return Composition(cells, source_map, cut_ends, cut_lengths.cumsum())


def _joined(passages: Sequence[Passage], folded: bool) -> tuple[str, SourceMap]:
    lines = Lines(passages)
    if folded:
        fold(lines)
    return lines.join()


def _chunk_bounds(text: str) -> list[int]:
    """Cuts before a line break or a space, so that a word is judged whole."""
    bounds = [0]
    while (start := bounds[-1]) < len(text):
        limit = start + _CHUNK_CHARS
        cuts = (text.rfind(gap, start + _CHUNK_CHARS // 2, limit) for gap in "\n ,")
        bounds.append(len(text) if limit >= len(text) else next((c for c in cuts if c > 0), limit))
    return bounds
