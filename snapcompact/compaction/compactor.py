"""Compaction and recall over one store."""

from typing import TYPE_CHECKING

from snapcompact.compaction.archive import Archive
from snapcompact.compaction.blocks import blocks
from snapcompact.compaction.collector import collector_paused
from snapcompact.compaction.options import Options
from snapcompact.compaction.report import Compaction, Rendering
from snapcompact.compaction.rewrite import rewrite
from snapcompact.compaction.target import Target
from snapcompact.compaction.vault import Vault
from snapcompact.formats import Json
from snapcompact.formats.codec import as_body

if TYPE_CHECKING:
    from snapcompact.settings import Settings
    from snapcompact.store import Store


class Compactor:
    """Thread-safe and blocking. It never changes the request that it is given."""

    def __init__(self, store: "Store", settings: "Settings") -> None:
        self._vault = Vault(store)
        self._settings = settings

    def compact(self, request: Json, options: Options) -> Compaction:
        """The answer holds the very same `request` object when nothing changed."""
        body = as_body(request)
        target = self._target(options, body)
        with collector_paused(body, target):
            return rewrite(body, target, self._vault)

    def blocks(self, source: str | Json, options: Options) -> Rendering:
        source = source if isinstance(source, str) else as_body(source)
        target = self._target(options, source)
        with collector_paused(source, target):
            return blocks(source, target, self._vault)

    def archive(self, archive_id: str) -> Archive:
        return Archive(self._vault, archive_id)

    def _target(self, options: Options, source: str | Json) -> Target:
        models_file, max_pages = self._settings.models_file, self._settings.max_pages
        return Target.resolve(options, source, models_file=models_file, max_pages=max_pages)
