"""What each feature is called in each interface."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2
import orjson

import snapcompact
from bench.table.inputs import LOGS, TINY
from snapcompact.formats.files import read_input
from tests.compaction.talk import MODELS
from tests.support.proxied import PATHS

PROXY_BUDGET_TOKENS = 120_000
# In no input, so that a search reads the whole archive.
QUERY = "9f2c41d07be8a35c6e1f"
_NO_VENDOR_LIMITS = {"max_images": 10**6, "max_request_bytes": 10**10}
_FLAGS = {"keep_recent_tokens": "keep-recent", "budget_tokens": "budget"}


@dataclass(frozen=True)
class Job:
    """One feature on one file."""

    action: str  # render, compact, read, search, fuzzy-search or inspect
    form: str
    kind: str
    file: Path
    archive: str = ""

    @property
    def options(self) -> dict[str, int]:
        """Such that every input is compacted. Tiny turns are drawn only to meet a budget."""
        budget = {"budget_tokens": 20_000} if self.kind == TINY else {}
        return {"keep_recent_tokens": 100} | budget

    def call(self) -> Callable[[], object]:
        data = self.file.read_bytes()
        if self.action == "read":
            return lambda: read_input(data)
        if self.archive:
            fuzzy = self.action == "fuzzy-search"
            return lambda: snapcompact.open_archive(self.archive).search(QUERY, fuzzy=fuzzy)
        source = data.decode() if self._is_text else orjson.loads(data)
        if self.action == "render":
            return lambda: snapcompact.render(source).blocks
        return lambda: snapcompact.compact(source, **self.options)

    def arguments(self) -> list[str]:
        if self.archive:
            return ["recall", self.archive, QUERY, *["--fuzzy"] * (self.action == "fuzzy-search")]
        if self.action == "render":
            return ["render", str(self.file)]
        flags = [f"--{_FLAGS[name]}={value}" for name, value in self.options.items()]
        return ["compact", str(self.file), *flags, *["--dry-run"] * (self.action == "read")]

    def request(self, url: str, *, proxied: bool) -> httpx2.Request:
        data, media_type, path = self.file.read_bytes(), "application/json", "/compact"
        if self.archive:
            query = {"q": QUERY, "fuzzy": self.action == "fuzzy-search"}
            return httpx2.Request("GET", f"{url}/archives/{self.archive}/search", params=query)
        if proxied:
            path = PATHS[self.form]
        elif self.action in ("read", "inspect"):
            media_type = "application/octet-stream"
            path = f"/inspector/preview?{httpx2.QueryParams(self.options)}"
        elif self._is_text:
            data = orjson.dumps(_NO_VENDOR_LIMITS | {"text": data.decode()})
        elif self.action == "render":
            data = orjson.dumps({"output": "blocks", "request": orjson.Fragment(data)})
        else:
            data = orjson.dumps(self.options | {"request": orjson.Fragment(data)})
        return httpx2.Request(
            "POST", url + path, content=data, headers={"content-type": media_type}
        )

    @property
    def _is_text(self) -> bool:
        return self.form == "text" and self.kind != TINY


@dataclass(frozen=True)
class Feature:
    name: str
    action: str
    form: str
    interfaces: tuple[str, ...] = ("library", "cli", "http")


FEATURES = [
    Feature("render", "render", "text"),
    *(Feature(f"compact {a}", "compact", a, ("library", "cli", "http", "proxy")) for a in MODELS),
    *(Feature(f"read {agent}", "read", agent) for agent in LOGS),
    Feature("search", "search", "anthropic"),
    Feature("fuzzy search", "fuzzy-search", "anthropic"),
    Feature("inspector", "inspect", "text", ("http",)),
]
