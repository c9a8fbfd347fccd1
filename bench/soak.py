"""Keeps a real server saturated with mixed traffic, and watches for errors and growing memory.

    python -m bench.soak --write
    python -m bench.soak --minutes 1 --workers 1 --redis

It exits with 1 if anything failed, other than by a deliberate 503.
"""

import argparse
import random
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import orjson

from bench import vendor
from bench.record import record, table
from bench.traffic import JSON, Conversation, Service, service
from tests.support.proxied import PATHS

BUDGET_TOKENS = 60_000
# Small enough that the store fills and evicts during the run.
STORE_BYTES = 256 * 2**20
FIRST_CHARS, CHARS_PER_CALL, CALLS = (50_000, 600_000), 20_000, (5, 25)
STREAM_EVENTS = 10
PERIODS = 10
BUSY = "Busy"


class WrongAnswerError(Exception):
    pass


class Soak:
    def __init__(self, server: Service, seconds: float) -> None:
        self.server = server
        self.seconds = seconds
        self.started = time.monotonic()
        self.latencies: dict[str, list[float]] = defaultdict(list)
        self.failures: list[str] = []
        self.resident_mb: list[list[float]] = [[] for _ in range(PERIODS)]

    def progress(self) -> float:
        return (time.monotonic() - self.started) / self.seconds

    def watch(self) -> None:
        with self.server.client() as http:
            while (progress := self.progress()) < 1:
                self.resident_mb[int(progress * PERIODS)].append(self.server.resident_mb())
                self._timed("/healthz", lambda: http.get("/healthz").raise_for_status())
                time.sleep(0.2)

    def converse(self, seed: int) -> None:
        chance = random.Random(seed)
        with self.server.client() as http:
            while self.progress() < 1:
                self._one_conversation(http, chance)

    def _one_conversation(self, http: httpx2.Client, chance: random.Random) -> None:
        talk, proxied = Conversation(chance.choice(list(PATHS)), chance), chance.random() < 0.5
        talk.grow(chance.randint(*FIRST_CHARS))
        archive = None
        for _ in range(chance.randint(*CALLS)):
            if self.progress() >= 1:
                return
            body = talk.grow(CHARS_PER_CALL)
            if proxied:
                hang_up = chance.random() < 0.05
                self._timed("proxy", _stream, http, PATHS[talk.api], body, hang_up)
            elif archive := self._timed("compact", _compact, http, body):
                self._timed("recall", _recall, http, archive, talk.name)
        if archive and chance.random() < 0.2:
            self._timed("delete", lambda: http.delete(f"/archives/{archive}").raise_for_status())

    def _timed(self, name: str, call: Callable, *arguments: object):
        started = time.perf_counter()
        try:
            answer = call(*arguments)
        except httpx2.HTTPStatusError as error:
            refusal = error.response
            if "retry-after" in refusal.headers and refusal.json()["title"] == BUSY:
                self.failures.append(BUSY)
                time.sleep(int(refusal.headers["retry-after"]))
            else:
                self.failures.append(f"{name}: {refusal.status_code} {refusal.text[:200]}")
        except (httpx2.TransportError, WrongAnswerError) as error:
            self.failures.append(f"{name}: {error!r}")
        else:
            self.latencies[name].append(time.perf_counter() - started)
            return answer
        return None


def _compact(http: httpx2.Client, body: bytes) -> str | None:
    asked = b'{"budget_tokens":%d,"request":%b}' % (BUDGET_TOKENS, body)
    answer = orjson.loads(
        http.post("/compact", content=asked, headers=JSON).raise_for_status().content
    )
    report = answer["report"]
    if report["tokens_after"] > BUDGET_TOKENS or report["applied"] != bool(answer["archive"]):
        raise WrongAnswerError("over budget, or not stored")
    return answer["archive"]


def _recall(http: httpx2.Client, archive: str, name: str) -> None:
    found = http.get(f"/archives/{archive}/search", params={"q": name}).raise_for_status().json()
    if not found["matches"]:
        raise WrongAnswerError("the conversation's name was not found")
    match = found["matches"][-1]
    if name not in http.get(f"/archives/{archive}/turns/{match['turn']}").raise_for_status().text:
        raise WrongAnswerError("the turn lacks what the search found in it")
    http.get(f"/archives/{archive}/pages/1.png").raise_for_status()


def _stream(http: httpx2.Client, path: str, body: bytes, hang_up: bool) -> None:
    headers = JSON | {vendor.EVENTS_HEADER: str(STREAM_EVENTS)}
    with http.stream("POST", path, content=body, headers=headers) as response:
        if hang_up and response.is_success:
            return
        response.read()
    if response.raise_for_status().content != vendor.EVENT * STREAM_EVENTS:
        raise WrongAnswerError("the stream was changed")


def errors_of(soak: Soak) -> Counter[str]:
    """Also those that a client cannot see, such as the proxy giving up on a compaction."""
    lines = soak.server.log.read_text("utf-8").splitlines()
    logged = [line[line.find('"message"') :] for line in lines if '"level": "info"' not in line]
    return Counter([failure for failure in soak.failures if failure != BUSY] + logged)


def report(soak: Soak, asked: argparse.Namespace) -> str:
    calls = [
        [
            name,
            f"{len(seconds):,}",
            *(f"{q * 1000:,.0f}" for q in np.quantile(seconds, [0.5, 0.99, 1])),
        ]
        for name, seconds in sorted(soak.latencies.items())
    ]
    minutes = [f"{asked.minutes * (period + 1) / PERIODS:g}" for period in range(PERIODS)]
    memory = [
        [name, *(f"{pick(samples):,.0f}" if samples else "" for samples in soak.resident_mb)]
        for name, pick in (("Median MB", statistics.median), ("Highest MB", max))
    ]
    return (
        f"Minutes: {asked.minutes:g}. Connections: {asked.connections}. Workers: {asked.workers}. "
        f"Store: {'Redis' if asked.redis else 'SQLite'}. "
        f"**Errors: {errors_of(soak).total()}.** Deliberate 503s: {soak.failures.count(BUSY)}.\n\n"
        f"{table(['Call', 'Count', 'Median ms', '99% ms', 'Slowest ms'], calls)}\n"
        f"{table(['Resident, to minute', *minutes], memory)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--max-jobs", type=int, help="lower it to provoke 503s")
    parser.add_argument("--redis", action="store_true", help="start a redis-server as the store")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    asked = parser.parse_args()

    settings = {"budget_tokens": BUDGET_TOKENS, "max_store_bytes": STORE_BYTES}
    with service(
        workers=asked.workers, redis=asked.redis, max_jobs=asked.max_jobs or "", **settings
    ) as server:
        soak = Soak(server, asked.minutes * 60)
        with ThreadPoolExecutor(asked.connections) as pool:
            conversations = pool.map(soak.converse, range(asked.connections))
            soak.watch()
            list(conversations)
        errors, markdown = errors_of(soak), report(soak, asked)
    print(markdown)
    for error, times in errors.most_common(10):
        print(f"{times} x {error}", file=sys.stderr)
    if asked.write:
        record("soak", markdown)
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
