"""The measured cells as Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bench.record import table
from bench.table.inputs import SIZES, TINY, TINY_SIZES
from bench.texts import KINDS

# Ten times the input may cost this many times the time and the memory.
MAX_GROWTH = 12
# A character of any kind may cost this many times one of a plain transcript.
MAX_SLOWDOWN = 5
# Below these, a ratio would measure the clock and the allocator.
_LEAST = {"cold_ms": 5, "peak_mb": 5}


@dataclass(frozen=True)
class Cell:
    feature: str
    interface: str
    kind: str
    size: str
    chars: int
    cold_ms: float | None = None
    warm_ms: float | None = None
    peak_mb: float | None = None
    refusal: str = ""


Row = dict[tuple[str, str], Cell]


def markdown(cells: Sequence[Cell]) -> str:
    rows: dict[tuple[str, str], Row] = {}
    for cell in cells:
        rows.setdefault((cell.feature, cell.interface), {})[cell.kind, cell.size] = cell
    others = [*list(KINDS)[1:], TINY]
    head = ["Feature", "Through", *SIZES, "Peak MB", "Time ×10", "Memory ×10", *others]
    lines = []
    for names, row in rows.items():
        largest = row.get(("plain", list(SIZES)[-1]))
        lines.append(
            [
                *names,
                *(_times(row.get(("plain", size))) for size in SIZES),
                f"{largest.peak_mb:,.0f}" if largest and not largest.refusal else "",
                *(_ratio(_worst_growth(row, figure), MAX_GROWTH) for figure in _LEAST),
                *(_slowdown(row, kind) for kind in others),
            ]
        )
    return table(head, lines, labels=2)


def _times(cell: Cell | None) -> str:
    if not cell or cell.refusal:
        return "refused" if cell else ""
    return f"{cell.cold_ms:,.0f} / {cell.warm_ms:,.0f}"


def _worst_growth(row: Row, figure: str) -> float | None:
    growths = []
    for kind in [*KINDS, TINY]:
        sizes = list(TINY_SIZES if kind == TINY else SIZES)[-2:]
        if pair := _measured(row.get((kind, size)) for size in sizes):
            small, large = (max(getattr(cell, figure), _LEAST[figure]) for cell in pair)
            growths.append(large / small)
    return max(growths, default=None)


def _slowdown(row: Row, kind: str) -> str:
    """Against the plain input that is nearest in size."""
    *_, medium, large = SIZES
    size, plain_size = (list(TINY_SIZES)[-1], medium) if kind == TINY else (large, large)
    cell = row.get((kind, size))
    if pair := _measured([cell, row.get(("plain", plain_size))]):
        ours, plain = (each.cold_ms / each.chars for each in pair)
        return _ratio(ours / plain, MAX_SLOWDOWN)
    return "refused" if cell and cell.refusal else ""


def _measured(cells: Iterable[Cell | None]) -> list[Cell]:
    """All of them, or none."""
    cells = list(cells)
    return cells if all(cell and not cell.refusal for cell in cells) else []


def _ratio(value: float | None, limit: float) -> str:
    if value is None:
        return ""
    return f"**{value:.1f}**" if value > limit else f"{value:.1f}"
