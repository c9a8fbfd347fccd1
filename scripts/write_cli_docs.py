"""Writes docs/cli.md from the commands' own help: python scripts/write_cli_docs.py"""

from collections.abc import Iterator
from pathlib import Path

import typer

from snapcompact.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
INTRODUCTION = """\
# Command line

`snapcompact` and `python -m snapcompact` are the same command. This page is generated from
`--help` by `python scripts/write_cli_docs.py`. See [logs.md](logs.md) for what a file may hold and
[cost.md](cost.md) for the bill replay.

```sh
snapcompact render examples/session.log          # pages in session-pages/
snapcompact compact request.json --budget 60000 > answer.json
snapcompact recall ARCHIVE 3f9a1c07 --fuzzy      # ARCHIVE is the answer's `archive`
snapcompact recall ARCHIVE --turn 14 --lines 20-40
snapcompact cost 1920x1080
```

`render` writes `reading-guide.txt` and `page-001.png` onwards; for a conversation also its
screenshots and documents as `attachment-001.*`, and `reading-notes.txt` with the user's words and
exact ids. Only their owner can read them. Files of these names from an earlier run are replaced;
in a folder that holds no reading guide they are somebody else's, and `render` refuses.

`recall --turn` gives a pipe or file the exact text, and a terminal the same with control
characters escaped. Errors are one line on standard error.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 2 | A wrong option or setting; an input or output file that cannot be used |
| 3 | No such archive, turn or page |
| 4 | Over a limit, or the budget cannot be met |
| 5 | The store is unavailable |
| 1 | Anything else. `run` exits with the agent's own code |
"""


def sections(command, name: str, parent=None) -> Iterator[str]:
    settings = command.context_settings | {"terminal_width": 100}
    context = typer.Context(command, parent, name, **settings)
    yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, child_name, context)


def page() -> str:
    return "\n".join([INTRODUCTION, *sections(typer.main.get_command(app), "snapcompact")])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
