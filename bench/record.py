"""Puts a benchmark's result in its place in docs/performance.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def record(name: str, markdown: str) -> None:
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, _, after = re.split(f"{start}(.*){end}", PAGE.read_text("utf-8"), flags=re.DOTALL)
    PAGE.write_text(f"{before}{start}\n{markdown}\n{end}{after}", "utf-8")
