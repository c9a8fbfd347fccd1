"""A line chart in plain characters."""

from collections.abc import Mapping, Sequence

from snapcompact.cli.terminal import columns, dollars

_FEWEST_COLUMNS = 16
_ROWS = 12


def chart(lines: Mapping[str, Sequence[float]]) -> str:
    """Plots dollars against calls. Each key is its line's mark; later lines cover earlier ones."""
    top = max(max(values) for values in lines.values())
    calls = max(map(len, lines.values()))
    labels = [dollars(top), *[""] * (_ROWS - 2), "$0"]
    margin = len(labels[0])
    width = max(columns() - margin - len(" |"), _FEWEST_COLUMNS)
    grid = [[" "] * width for _ in range(_ROWS)]
    for mark, values in lines.items():
        for column in range(width):
            value = values[round(column * (len(values) - 1) / (width - 1))]
            grid[round((1 - value / (top or 1)) * (_ROWS - 1))][column] = mark
    rows = [
        f"{label:>{margin}} |{''.join(row)}".rstrip()
        for label, row in zip(labels, grid, strict=True)
    ]
    axis = f"{'':{margin}} +{'-' * width}"
    return "\n".join([*rows, axis, f"{'':{margin}}  call 1{calls:>{width - 6},}"])
