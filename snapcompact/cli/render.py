"""`snapcompact render`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snapcompact.cli import inputs
from snapcompact.cli.folder import GUIDE_FILE, NOTES_FILE, files_of, write_folder
from snapcompact.cli.terminal import change, complain, counted, print_json, progress, say

if TYPE_CHECKING:
    from snapcompact.compaction import Report


def render(
    file: inputs.File,
    model: inputs.Model = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the pages. Default: NAME-pages.")
    ] = None,
    style: inputs.Style = None,
    ink: inputs.Ink = None,
    repeat: inputs.Repeat = False,
    fold: inputs.Fold = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Draw a file as PNG pages, and print the saving."""
    from snapcompact.compaction import library
    from snapcompact.settings import Settings

    settings = Settings.from_env()
    source = inputs.read_file(file, settings, strict_json=False)
    with progress("Drawing") as on_progress:
        rendering = library.render(
            source,
            model=model,
            style=style,
            ink=ink,
            repeat=repeat,
            fold=fold,
            models_file=settings.models_file,
            max_pages=settings.max_pages,
            on_progress=on_progress,
        )
    folder = out or Path(f"{'stdin' if file == inputs.STDIN else file.stem}-pages")
    files = files_of(rendering, is_conversation=not isinstance(source, str))
    write_folder(folder, files)
    if as_json:
        print_json(rendering.report.to_dict())
    else:
        _summarise(rendering.report, folder, has_notes=NOTES_FILE in files)


def _summarise(report: "Report", folder: Path, *, has_notes: bool) -> None:
    before, after = report.tokens_before, report.tokens_after
    rest = "the guide and notes" if has_notes else "the guide"
    say(
        f"Drew {counted(report.source_chars, 'character')} on {counted(report.pages, 'page')} "
        f"in {folder} ({report.style}, for {report.model})."
    )
    say(f"  As text    {before:>9,} tokens (estimated)")
    say(f"  As images  {after:>9,} tokens ({report.image_tokens:,} for the pages, plus {rest})")
    say(f"  Saving     {before - after:>9,} tokens ({change(before, after)})")
    if report.omitted:
        say(f"Not on the pages: {'; '.join(omission.what for omission in report.omitted)}.")
    say(f"Send {GUIDE_FILE} before the images{f', and {NOTES_FILE} after them' * has_notes}.")
    for warning in report.warnings:
        complain(warning, level="note")
