"""What the inspector shows for one file. The real store is never touched."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from typing import NamedTuple

from snapcompact.compaction import Archive, Compactor, Options, Report
from snapcompact.compaction.library import render
from snapcompact.formats import dumps
from snapcompact.formats.files import read_input
from snapcompact.models import profile_for
from snapcompact.renderer import Layout, cells
from snapcompact.service.savings import quote
from snapcompact.settings import Settings
from snapcompact.store.sqlite import SqliteStore

MAX_PAGES_SHOWN = 100

_MARKS = f"{cells.MARK:c}-{cells.NOTE - 1:c}"
_NOTES = f"\n\t{cells.NOTE:c}-{cells.RANDOM - 1:c}"
_RUN = re.compile(f"(?P<mark>[{_MARKS}]+)|(?P<note>[{_NOTES}]+)|(?P<content>[^{_MARKS}{_NOTES}]+)")


class Shown(NamedTuple):
    number: int
    png: bytes
    layout: Layout
    layout_index: int


def preview(data: bytes, *, options: Options, settings: Settings) -> bytes:
    source = read_input(data)
    if isinstance(source, str):
        drawn = render(
            source,
            model=options.model,
            style=options.style,
            ink=options.ink,
            models_file=settings.models_file,
            max_pages=settings.max_pages,
        )
        pages = (Shown(i + 1, page.png, drawn.layout, i) for i, page in enumerate(drawn.pages))
        return _describe(drawn.report, pages, settings)
    scratch = SqliteStore(None, ttl_seconds=3600, max_bytes=settings.max_store_bytes)
    with closing(scratch):
        compactor = Compactor(scratch, settings)
        done = compactor.compact(source, options)
        has_pages = done.archive and done.report.applied
        archive = compactor.archive(done.archive) if done.archive and has_pages else None
        return _describe(done.report, _drawn_pages(archive, done.report), settings)


def _drawn_pages(archive: Archive | None, report: Report) -> Iterator[Shown]:
    if archive is None:
        return
    numbers = {page for turn in report.turns if turn.fate == "drawn" for page in turn.pages}
    layout, first = None, 0
    for number in sorted(numbers):
        # One layout serves all the pages of its volume.
        if layout is None or number - first >= len(layout.sizes):
            layout, index = archive.layout(number)
            first = number - index
        yield Shown(number, archive.page(number), layout, number - first)


def _describe(report: Report, pages: Iterator[Shown], settings: Settings) -> bytes:
    profile = profile_for(report.model, models_file=settings.models_file)
    described = []
    for number, png, layout, index in islice(pages, MAX_PAGES_SHOWN):
        width_px, height_px = layout.sizes[index]
        described.append(
            {
                "number": number,
                "png": png,
                "width_px": width_px,
                "height_px": height_px,
                "tokens": profile.image_tokens(width_px, height_px),
                "rows": [
                    {
                        "top_px": top_px,
                        "height_px": span.height_px,
                        "runs": _runs(layout.cells[span.start : span.stop]),
                    }
                    for span, top_px, _ in layout.pages[index]
                ],
            }
        )
    tokens = {"before": report.tokens_before, "after": report.tokens_after}
    quotes = {stage: quote(report.model, count) for stage, count in tokens.items()}
    return dumps(
        {
            "report": report.to_dict(),
            "prices": {stage: prices and asdict(prices) for stage, prices in quotes.items()},
            "patch_px": profile.patch_px,
            "pages": described,
            "pages_left_out": max(report.pages - MAX_PAGES_SHOWN, 0),
        }
    )


def _runs(row: cells.Cells) -> list[tuple[str | None, str]]:
    """Sets the page's own signs apart, or an indent of 1 would read as a hash's first digit."""
    text, runs = cells.to_text(row), _RUN.finditer(row.tobytes().decode("utf-32-le"))
    return [(run.lastgroup, text[run.start() : run.end()]) for run in runs]
