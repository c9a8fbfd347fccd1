"""A line chart in plain characters."""

from collections.abc import Mapping, Sequence

from snapcompact.cli.terminal import dollars

_COLUMNS = 64
_ROWS = 12


def chart(lines: Mapping[str, Sequence[float]]) -> str:
    """Plots dollars against calls. Each key is its line's mark; later lines cover earlier ones."""
    top = max(max(values) for values in lines.values())
    calls = max(map(len, lines.values()))
    grid = [[" "] * _COLUMNS for _ in range(_ROWS)]
    for mark, values in lines.items():
        for column in range(_COLUMNS):
            value = values[round(column * (len(values) - 1) / (_COLUMNS - 1))]
            grid[round((1 - value / (top or 1)) * (_ROWS - 1))][column] = mark
    labels = [dollars(top), *[""] * (_ROWS - 2), "$0"]
    margin = len(labels[0])
    rows = [
        f"{label:>{margin}} |{''.join(row)}".rstrip()
        for label, row in zip(labels, grid, strict=True)
    ]
    axis = f"{'':{margin}} +{'-' * _COLUMNS}"
    return "\n".join([*rows, axis, f"{'':{margin}}  call 1{calls:>{_COLUMNS - 6},}"])
