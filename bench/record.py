"""A benchmark's result as Markdown, and its place in docs/performance.md."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def table(head: Sequence[str], rows: Sequence[Sequence[str]], *, labels: int = 1) -> str:
    """The first `labels` columns are words, and the others figures."""
    alignment = ["---"] * labels + ["--:"] * (len(head) - labels)
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, alignment, *rows])


def record(name: str, markdown: str) -> None:
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, _, after = re.split(f"{start}(.*){end}", PAGE.read_text("utf-8"), flags=re.DOTALL)
    PAGE.write_text(f"{before}{start}\n{markdown}\n{_machine()}\n\n{end}{after}", "utf-8")


def _machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"Measured on {os.cpu_count()} cores of {processor}, Python {platform.python_version()}."
