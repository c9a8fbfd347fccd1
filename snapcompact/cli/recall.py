"""`snapcompact recall`"""

import re
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snapcompact.cli import inputs
from snapcompact.cli.folder import unwritable, write_new
from snapcompact.cli.terminal import complain, counted, print_bytes, print_exact, print_json, say
from snapcompact.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from snapcompact.compaction.archive import Archive


def recall(
    context: typer.Context,
    archive_id: Annotated[str, typer.Argument(help="The `archive` of a compaction.")],
    query: Annotated[
        str | None, typer.Argument(help="Text to search for. Put -- before one that starts with -.")
    ] = None,
    fuzzy: Annotated[
        bool, typer.Option("--fuzzy", help="Tolerate a misread character or two.")
    ] = False,
    offset: Annotated[int, typer.Option(min=0, help="Matches to skip.")] = 0,
    limit: Annotated[int, typer.Option(min=1, help="Matches to print, up to 100.")] = 20,
    turn: Annotated[int | None, typer.Option(help="Print this turn.")] = None,
    lines: Annotated[str | None, typer.Option(help="Of the turn: 7, 7-20 or 7-.")] = None,
    attachment: Annotated[
        int | None, typer.Option(help="Of the turn: write this image or document, from 1.")
    ] = None,
    page: Annotated[int | None, typer.Option(help="Write this page as PNG.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new file for a page or attachment. Default: a pipe.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Remove its source and pages.")] = False,
    as_json: inputs.AsJson = False,
) -> None:
    """Search an archive, or get a turn or page back exactly."""
    from snapcompact.compaction import Compactor
    from snapcompact.settings import Settings
    from snapcompact.store import open_store

    if sum(choice is not None for choice in (query, turn, page)) + delete > 1:
        raise InvalidInputError("give only one of a query, --turn, --page and --delete")
    if turn is None and (lines is not None or attachment is not None):
        raise InvalidInputError("--lines and --attachment need --turn")
    if fuzzy and query is None:
        raise InvalidInputError("--fuzzy needs a text to search for")
    if out and page is None and attachment is None:
        raise InvalidInputError("--out needs --page or --attachment; redirect text with >")
    settings = Settings.from_env()
    store = context.with_resource(closing(open_store(settings)))
    archive = Compactor(store, settings).archive(archive_id)
    if query is not None:
        found = archive.search(query, fuzzy=fuzzy, offset=offset, limit=limit)
        print_json(found.to_dict()) if as_json else say(str(found))
    elif turn is not None and attachment is not None:
        file = archive.attachment(turn, attachment)
        if not file.data:
            raise NotFoundError("the request only pointed at this file, so the archive has no copy")
        _write(file.data, out)
    elif turn is not None:
        _print_turn(archive, turn, lines or "1-", as_json=as_json)
    elif page is not None:
        _write(archive.page(page), out)
    elif delete:
        archive.delete()
        print_json({"deleted": archive.id}) if as_json else say(f"Deleted {archive.id}.")
    elif as_json:
        print_json(archive.summary().to_dict())
    else:
        summary = archive.summary()
        say(
            f"Turns {summary.first_turn}-{summary.last_turn}, on {counted(summary.pages, 'page')} "
            f"in {counted(summary.volumes, 'volume')}."
        )
        if not summary.is_complete:
            complain("part of this archive has expired or been deleted", level="warning")


def _print_turn(archive: "Archive", number: int, lines: str, *, as_json: bool) -> None:
    span = re.fullmatch(r"(\d{1,9})(-(\d{1,9})?)?", lines)
    if not span:
        raise InvalidInputError("--lines must look like 7, 7-20 or 7-")
    first = int(span[1])
    last = int(span[3]) if span[3] else None if span[2] else first
    turn = archive.turn(number, first_line=first, last_line=last, limit=None)
    if as_json:
        print_json(turn.to_dict())
        return
    print_exact(turn.text)
    if attached := turn.attachments:
        complain(f"the turn also has {', '.join(attached)}; see --attachment", level="note")


def _write(data: bytes, out: Path | None) -> None:
    if out:
        try:
            write_new(out, data)
        except OSError as error:
            raise unwritable(out, error) from None
    elif sys.stdout.isatty():
        raise InvalidInputError("this is not text; give --out or redirect it with >")
    else:
        print_bytes(data)
