"""The functions that `import snapcompact` offers."""

from pathlib import Path
from typing import Unpack

from snapcompact.apis import Api
from snapcompact.compaction import blocks
from snapcompact.compaction.archive import Archive
from snapcompact.compaction.collector import collector_paused
from snapcompact.compaction.compactor import Compactor
from snapcompact.compaction.options import OptionFields, Options
from snapcompact.compaction.report import Compaction, Rendering
from snapcompact.compaction.target import Target
from snapcompact.formats.codec import Json, as_body
from snapcompact.renderer import Ink


def render(
    text: str | Json,
    *,
    model: str | None = None,
    api: Api | None = None,
    style: str | None = None,
    ink: Ink | None = None,
    repeat: bool = False,
    fold: bool = True,
    models_file: Path | None = None,
    max_pages: int | None = None,
    on_progress: blocks.OnProgress | None = None,
) -> Rendering:
    """Draws a text, or the history of a request body. It uses no store and no settings.

    `on_progress` is called with the number of pages drawn and the number of pages.
    """
    source = text if isinstance(text, str) else as_body(text)
    options = Options(model=model, api=api, style=style, ink=ink, repeat=repeat, fold=fold)
    target = Target.resolve(options, source, models_file=models_file, max_pages=max_pages)
    with collector_paused(source, target):
        return blocks.render(source, target, on_progress)


def compact(request: Json, **options: Unpack[OptionFields]) -> Compaction:
    """Returns the request to send in place of this one, with its old turns drawn."""
    return _compactor().compact(request, Options(**options))


def open_archive(archive_id: str) -> Archive:
    return _compactor().archive(archive_id)


def _compactor() -> Compactor:
    # Imported here so that `render` does not pay for pydantic.
    from snapcompact.settings import Settings
    from snapcompact.store import open_store

    settings = Settings.from_env()
    return Compactor(open_store(settings), settings)
