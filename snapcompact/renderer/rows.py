"""Breaks cells into rows, and stacks rows into patch rows and pages."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from snapcompact.renderer.atlas import BREAK_AFTER_SIGN, BREAK_AFTER_WORD, BREAK_BEFORE, Atlas
from snapcompact.renderer.cells import Cells
from snapcompact.renderer.styles import Sheet

_WINDOW_CELLS = 1 << 17
# A row gives up at most this share of its cells to keep a path or a URL whole.
_MAX_RAGGED_SHARE = 0.1


class Span(NamedTuple):
    """One row's worth of cells."""

    start: int
    stop: int
    width_px: int
    height_px: int


class Placed(NamedTuple):
    span: Span
    top_px: int
    is_copy: bool


def break_rows(cells: Cells, atlas: Atlas, width_px: int) -> Iterator[Span]:
    """Ends rows at whitespace or a bracket, else at punctuation. Only overlong words are split."""
    offset = 0
    while offset < len(cells):
        metrics = atlas.measure(cells[offset : offset + _WINDOW_CELLS])
        is_last_window = offset + len(metrics) == len(cells)
        edges_px = np.zeros(len(metrics) + 1, np.int32)
        metrics["width_px"].cumsum(dtype=np.int32, out=edges_px[1:])
        breaks = metrics["breaks"].tobytes()
        starts, edges = [0], edges_px.data
        while (start := starts[-1]) < len(metrics):
            limit = bisect_right(edges, edges[start] + width_px, start) - 1
            if limit < len(metrics):
                starts.append(_row_end(breaks, start, limit))
            elif is_last_window:
                starts.append(limit)
            else:
                break
        heights_px = np.maximum.reduceat(metrics["height_px"][: starts[-1]], starts[:-1])
        bounds = [offset + start for start in starts]
        widths_px = np.diff(edges_px[starts])
        yield from map(Span, bounds, bounds[1:], widths_px.tolist(), heights_px.tolist())
        offset = bounds[-1]


def _row_end(breaks: bytes, start: int, limit: int) -> int:
    end = max(
        breaks.rfind(BREAK_AFTER_WORD, start, limit) + 1,
        breaks.rfind(BREAK_BEFORE, start, limit + 1),
    )
    if limit - end > (limit - start) * _MAX_RAGGED_SHARE:
        end = max(end, breaks.rfind(BREAK_AFTER_SIGN, start, limit) + 1)
    return end if end > start else limit


def paginate(spans: Iterator[Span], sheet: Sheet, *, repeat: bool) -> Iterator[list[Placed]]:
    """No row crosses the edge of a patch row, and a row shares its page with its copy."""
    copies = (False, True) if repeat else (False,)
    bands: list[list[tuple[Span, bool]]] = []
    free_px = 0
    for span in spans:
        for is_copy in copies:
            if span.height_px > free_px:
                if len(bands) * sheet.patch_px == sheet.height_px:
                    original = [bands[-1].pop()] if is_copy else []
                    yield _spread(bands, sheet.patch_px)
                    bands = [original] if is_copy else []
                    free_px = sheet.patch_px - span.height_px if is_copy else 0
                if span.height_px > free_px:
                    bands.append([])
                    free_px = sheet.patch_px
            bands[-1].append((span, is_copy))
            free_px -= span.height_px
    if bands:
        yield _spread(bands, sheet.patch_px)


def _spread(bands: Sequence[Sequence[tuple[Span, bool]]], patch_px: int) -> list[Placed]:
    """Shares each patch row's spare pixels evenly between its rows."""
    placed = []
    for index, band in enumerate(bands):
        spare_px = patch_px - sum(span.height_px for span, _ in band)
        top_px = index * patch_px
        for order, (span, is_copy) in enumerate(band):
            margin_px = spare_px * (2 * order + 1) // (2 * len(band))
            placed.append(Placed(span, top_px + margin_px, is_copy))
            top_px += span.height_px
    return placed
