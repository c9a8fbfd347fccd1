"""A real server in front of the stand-in upstream, and ever-new conversations to send it."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import orjson
import psutil

from bench import vendor
from bench.texts import RESULT_CHARS, text_of
from tests.compaction import talk
from tests.support.servers import RedisServer, serve_process

JSON = {"content-type": "application/json"}
TEXT_BYTES = 15_000_000


@dataclass(frozen=True)
class Service:
    url: str
    process: psutil.Process
    log: Path
    redis: RedisServer | None

    def client(self) -> httpx2.Client:
        return httpx2.Client(base_url=self.url, timeout=120, trust_env=False, verify=False)

    def resident_mb(self) -> float:
        total_bytes = 0
        for process in [self.process, *self.process.children()]:
            with suppress(psutil.NoSuchProcess):
                total_bytes += process.memory_info().rss
        return total_bytes / 1e6


@contextmanager
def service(*, workers: int = 1, redis: bool = False, **settings: object) -> Iterator[Service]:
    text_of("plain", TEXT_BYTES)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(RedisServer(folder)) if redis else None
        settings |= stack.enter_context(vendor.upstreams())
        settings |= {"data_dir": folder, "redis_url": store.url if store else "", "api_key": ""}
        log = stack.enter_context((folder / "log").open("wb"))
        url, server = stack.enter_context(
            serve_process("--workers", workers, stderr=log, **settings)
        )
        running = Service(url, psutil.Process(server.pid), folder / "log", store)
        with running.client() as http:
            http.get("/healthz").raise_for_status()
        yield running


class Conversation:
    """A tool loop over real text. Its `name` is in every result, so that no cache knows any."""

    def __init__(self, api: str, chance: random.Random) -> None:
        self.api = api
        self.name = chance.randbytes(10).hex()
        self._text = text_of("plain", TEXT_BYTES)
        self._position = chance.randrange(len(self._text) // 2)
        self._messages = [orjson.dumps(talk.say(api, f"{talk.TASK} ({self.name})"))]

    def grow(self, chars: int) -> bytes:
        """Adds about so much tool output, and returns the request."""
        for _ in range(max(chars // RESULT_CHARS, 1)):
            result = f"{self.name}\n{self._text[self._position : self._position + RESULT_CHARS]}"
            self._position += RESULT_CHARS
            round_ = talk.tool_round(self.api, len(self._messages), result)
            self._messages.append(orjson.dumps(round_)[1:-1])
        history = orjson.Fragment(b"[%b]" % b",".join(self._messages))
        return orjson.dumps(talk.request(history, self.api))
