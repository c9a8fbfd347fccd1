"""A planned set of pages. Planning fixes every size and position; drawing adds the pixels."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from snapcompact.errors import TooLargeError
from snapcompact.renderer import png
from snapcompact.renderer.atlas import atlas_for
from snapcompact.renderer.cells import to_text
from snapcompact.renderer.compose import compose
from snapcompact.renderer.inks import COPY_OFFSET, HUE_COUNT, PALETTE, sentence_hues
from snapcompact.renderer.lines import Passage
from snapcompact.renderer.raster import paint
from snapcompact.renderer.rows import Placed, break_rows, paginate
from snapcompact.renderer.styles import Look, Sheet
from snapcompact.renderer.threads import parallel_map

_STRIP_PATCHES = 10
_PNG_OVERHEAD_BYTES = 2000
_BLANK_PIXELS_PER_BYTE = 100


@dataclass(frozen=True)
class Row:
    top_px: int
    height_px: int
    text: str
    passage: int


class Layout:
    def __init__(
        self, passages: Sequence[Passage], look: Look, sheet: Sheet, *, max_pages: int | None = None
    ) -> None:
        self.look = look
        self.sheet = sheet
        hue_count = HUE_COUNT if look.ink == "sentence" else 1
        self._atlas = atlas_for(look.style, sheet.patch_px, hue_count)
        self._composition = compose(passages, folded=look.fold)
        self.cells = self._composition.cells
        spans = break_rows(self.cells, self._atlas, sheet.width_px)
        pages = paginate(spans, sheet, repeat=look.repeat)
        self.pages = list(islice(pages, max_pages))
        if next(pages, None):
            raise TooLargeError(
                f"the text needs more than {max_pages} pages; split it or use a denser style"
            )
        self.sizes = [(sheet.width_px, self._height_px(page)) for page in self.pages]

    @cached_property
    def page_starts(self) -> list[tuple[int, int, int]]:
        """The passage, raw line and column at which each page begins."""
        return [self._composition.position(page[0].span.start) for page in self.pages]

    @cached_property
    def passage_pages(self) -> list[range]:
        page_cells = np.array([page[0].span.start for page in self.pages])
        bounds = self._composition.passage_cells
        firsts = (page_cells.searchsorted(bounds[:-1], "right") - 1).clip(0)
        return list(map(range, firsts.tolist(), page_cells.searchsorted(bounds[1:]).tolist()))

    @cached_property
    def estimated_bytes(self) -> list[int]:
        """For planning without drawing. Errs high, and does not depend on the deflate library."""
        estimates = []
        for page, (width_px, height_px) in zip(self.pages, self.sizes, strict=True):
            cells = self.cells[page[0].span.start : page[-1].span.stop]
            glyph_bytes = int(self._atlas.measure(cells)["bytes"].sum()) * (1 + self.look.repeat)
            paper_bytes = width_px * height_px // _BLANK_PIXELS_PER_BYTE
            estimates.append(glyph_bytes + paper_bytes + _PNG_OVERHEAD_BYTES)
        return estimates

    def draw(
        self, pages: Iterable[int] | None = None, *, on_page: Callable[[], None] | None = None
    ) -> list[bytes]:
        indexes = list(range(len(self.pages)) if pages is None else pages)
        bounds_px = {index: self._strip_bounds_px(index) for index in indexes}

        def paint_strip(index: int, top_px: int, bottom_px: int) -> NDArray[np.uint8]:
            scanlines = png.blank_scanlines(self.sheet.width_px, bottom_px - top_px)
            rows = [row for row in self.pages[index] if top_px <= row.top_px < bottom_px]
            pixels = scanlines[:, 1:]
            paint(pixels, top_px, rows, cells=self.cells, hues=self._hues, atlas=self._atlas)
            return scanlines

        # Painting is many short calls, and two threads at it would mostly wait for each other.
        jobs = [(index, *bounds) for index in indexes for bounds in bounds_px[index]]
        strips = parallel_map(png.compress, starmap(paint_strip, jobs), len(jobs))
        palette = PALETTE if self.look.repeat else PALETTE[: 3 * COPY_OFFSET]
        drawn = []
        for index in indexes:
            page_strips = list(islice(strips, len(bounds_px[index])))
            drawn.append(png.assemble(*self.sizes[index], palette, page_strips))
            if on_page:
                on_page()
        return drawn

    def rows(self, page: int) -> list[Row]:
        passage_cells = self._composition.passage_cells
        return [
            Row(
                top_px,
                span.height_px,
                to_text(self.cells[span.start : span.stop]),
                int(passage_cells.searchsorted(span.start, "right")) - 1,
            )
            for span, top_px, _ in self.pages[page]
        ]

    def boxes(self, page: int, needle: str) -> list[tuple[int, int, int, int]]:
        """Left, top, width and height in pixels of each place where a row shows `needle`."""
        boxes = []
        for span, top_px, _ in self.pages[page]:
            cells = self.cells[span.start : span.stop]
            widths_px = self._atlas.measure(cells)["width_px"]
            for match in re.finditer(re.escape(needle), to_text(cells)):
                left_px = int(widths_px[: match.start()].sum())
                width_px = int(widths_px[match.start() : match.end()].sum())
                boxes.append((left_px, top_px, width_px, span.height_px))
        return boxes

    @cached_property
    def _hues(self) -> NDArray[np.uint8] | None:
        return sentence_hues(self.cells) if self.look.ink == "sentence" else None

    def _strip_bounds_px(self, page: int) -> list[tuple[int, int]]:
        """The short strip comes first, so that another thread has work sooner."""
        bottoms_px = range(self.sizes[page][1], 0, -_STRIP_PATCHES * self.sheet.patch_px)
        return list(pairwise([0, *reversed(bottoms_px)]))

    def _height_px(self, page: list[Placed]) -> int:
        patch_px = self.sheet.patch_px
        needed_px = max(page[-1].top_px + 1, self.sheet.min_height_px)
        return min(-(-needed_px // patch_px) * patch_px, self.sheet.height_px)


def typeset(
    passages: Sequence[Passage], look: Look, sheet: Sheet, *, max_pages: int | None = None
) -> Layout:
    """Plans the pages without drawing them. No fold refers to anything outside these passages."""
    return Layout(passages, look, sheet, max_pages=max_pages)
