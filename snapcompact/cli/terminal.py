"""Everything that the commands print. Users' text never acts as markup or as a control sequence."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

# Control characters but tab and line feed, text direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_QUIET_SECONDS = 0.5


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
    sys.stdout.flush()
    sys.stdout.buffer.write(data)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns after the first are aligned right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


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
