"""Everything that the commands print. Users' text never acts as markup or as a control sequence."""

import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from textwrap import fill
from typing import Any

# Control characters but tab and line feed, text direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_QUIET_SECONDS = 0.5
_MOST_COLUMNS = 100


def harmless(text: str) -> str:
    """The escapes are JSON's, so JSON keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: str = "") -> None:
    print(harmless(text))


def complain(text: str, *, level: str = "error") -> None:
    print(f"{level}: {' '.join(harmless(text).splitlines())}", file=sys.stderr)


def print_json(value: Any) -> None:
    from snapcompact.formats import dumps

    print_exact(dumps(value).decode() + "\n")


def print_exact(text: str) -> None:
    """A pipe or a file gets the original bytes; only a terminal gets escapes."""
    if sys.stdout.isatty():
        print(harmless(text), end="" if text.endswith("\n") else "\n")
        return
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Half of a pair from JSON, which stands for no byte.
        data = text.encode(errors="backslashreplace")
    print_bytes(data)


def print_bytes(data: bytes) -> None:
    sys.stdout.flush()
    # Under PYTHONUNBUFFERED a write may take only a part, and raise nothing.
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def columns() -> int:
    """The width to wrap prose at."""
    return min(shutil.get_terminal_size().columns, _MOST_COLUMNS) if sys.stdout.isatty() else 80


def say_wrapped(text: str, *, label: str = "") -> None:
    """The lines after the first are indented as far as `label` reaches."""
    indent = " " * len(label)
    width = max(columns(), len(label) + 20)
    say(fill(text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns after the first are aligned right. A terminal too narrow for them gets a list."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    listed = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if index else "left")
    for row in listed:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    console = Console(width=sys.maxsize)
    if sys.stdout.isatty() and console.measure(table).maximum > shutil.get_terminal_size().columns:
        for name, *cells in listed:
            say(name)
            for heading, cell in zip(headings[1:], cells, strict=True):
                say(f"  {heading}: {cell}".replace("\n", " "))
    else:
        console.print(table)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of (done, total). A bar appears on a terminal once the work proves long."""
    started = time.monotonic()
    with ExitStack() as stack:
        bar = None

        def update(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started > _QUIET_SECONDS and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(label)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield update


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def change(before: float, after: float) -> str:
    share = abs(after / before - 1) if before else 0
    return f"{share:.0%} {'more' if after > before else 'less'}"


def dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"
