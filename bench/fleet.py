"""What sizing a fleet needs: one worker's cost for each call, its memory, and the store's bytes.

python -m bench.fleet --write
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx2

from bench import vendor
from bench.memory import peak_bytes
from bench.record import record, table
from bench.traffic import JSON, Conversation, Service, service
from snapcompact.formats.codec import MAX_VALUES
from snapcompact.settings import Settings
from tests.compaction.talk import MODELS
from tests.support.proxied import PATHS

BUDGET_TOKENS = 120_000
CONNECTIONS = 4
LONG_CHARS = 1_350_000  # With its JSON, a request of 1.5 MB.
TURN_CHARS = 3000
CHANCE = random.Random(0)
PROXY = PATHS["anthropic"]

Call = Callable[[httpx2.Client], httpx2.Response]


def posted(body: bytes, path: str = PROXY) -> Call:
    return lambda http: http.post(path, content=body, headers=JSON)


def compacted(body: bytes) -> Call:
    return posted(b'{"budget_tokens":%d,"request":%b}' % (BUDGET_TOKENS, body), "/compact")


def next_turns(http: httpx2.Client, chars: int, send: Callable[[bytes], Call]) -> list[Call]:
    talks = [Conversation("anthropic", CHANCE) for _ in range(20)]
    for talk in talks:
        send(talk.grow(chars))(http)
    return [send(talk.grow(TURN_CHARS)) for _ in range(5) for talk in talks]


def searches(http: httpx2.Client) -> list[Call]:
    archive = compacted(Conversation("anthropic", CHANCE).grow(LONG_CHARS))(http).json()["archive"]
    return [lambda http: http.get(f"/archives/{archive}/search?q=in-no-turn")] * 100


WORKLOADS: dict[str, Callable[[httpx2.Client], list[Call]]] = {
    "Proxy, 100 kB, under budget": lambda http: next_turns(http, 85_000, posted) * 10,
    "Proxy, 1.5 MB, next turn": lambda http: next_turns(http, LONG_CHARS, posted),
    "`/compact`, 1.5 MB, next turn": lambda http: next_turns(http, LONG_CHARS, compacted),
    "Proxy, 1.5 MB, never seen": lambda _: [
        posted(Conversation("anthropic", CHANCE).grow(LONG_CHARS)) for _ in range(24)
    ],
    "Search of a 1.5 MB archive": searches,
}


def call_rows(server: Service) -> Iterator[list[str]]:
    for name, prepare in WORKLOADS.items():
        with server.client() as http, ThreadPoolExecutor(CONNECTIONS) as pool:
            calls = prepare(http)
            started, cpu_before = time.perf_counter(), sum(server.process.cpu_times()[:2])
            answers = pool.map(lambda call: call(http).raise_for_status().status_code, calls)
            resident_mb = max(server.resident_mb() for _ in answers)
            rate = len(calls) / (time.perf_counter() - started)
            cpu_ms = (sum(server.process.cpu_times()[:2]) - cpu_before) * 1000 / len(calls)
        yield [name, f"{cpu_ms:.1f}", f"{rate:,.1f}", f"{resident_mb:,.0f}"]


def store_rows(server: Service) -> Iterator[list[str]]:
    redis = server.redis.client()
    for api in ("anthropic", "openai-responses", "gemini"):
        redis.flushall()
        talk, empty_bytes = Conversation(api, CHANCE), redis.info("memory")["used_memory"]
        with server.client() as http:
            for _ in range(50):
                posted(talk.grow(LONG_CHARS // 50), PATHS[api])(http).raise_for_status()
        sizes = [sum(map(redis.strlen, redis.keys(f"*::{kind}:*"))) for kind in ("source", "page")]
        redis.execute_command("CLIENT", "KILL", "TYPE", "normal")  # Their buffers would count.
        used_bytes = redis.info("memory")["used_memory"] - empty_bytes
        yield [MODELS[api], *(f"{size / 1e6:.2f}" for size in (*sizes, used_bytes))]


def beside_a_large_compaction(server: Service) -> str:
    large = compacted(Conversation("anthropic", CHANCE).grow(10 * LONG_CHARS))
    health_ms, arrivals, resident_mb = [], [], []

    def stream() -> None:
        with http.stream("POST", PROXY, json={}, headers={vendor.EVENTS_HEADER: "99999"}) as events:
            for _ in events.iter_raw():
                arrivals.append(time.perf_counter() * 1000)
                if compaction.done():
                    return

    with server.client() as http, ThreadPoolExecutor() as pool:
        compaction, streaming = pool.submit(large, http), pool.submit(stream)
        while not compaction.done():
            health_ms.append(http.get("/healthz").elapsed.total_seconds() * 1000)
            resident_mb.append(server.resident_mb())
            time.sleep(0.02)
        compaction.result().raise_for_status()
        streaming.result()
    pause_ms = max(later - earlier for earlier, later in pairwise(arrivals))
    return (
        f"During one cold compaction of 15 MB the worker grew to {max(resident_mb):,.0f} MB. "
        f"`/healthz` answered in a median of {statistics.median(health_ms):.0f} ms and at worst "
        f"{max(health_ms):.0f} ms,\nand a stream with an event every "
        f"{vendor.EVENT_SECONDS * 1000:.0f} ms paused for at most {pause_ms:.0f} ms.\n"
    )


def worst_body(server: Service) -> str:
    count = MAX_VALUES // 2 - 1
    item = b'{"a":"%b"},' % (b"x" * (Settings().max_body_bytes // count - 9))
    with server.client() as http:
        posted(b"[%b0]" % (item * count), "/compact")(http)
    peak_mb = peak_bytes(server.process.pid) / 1e6
    return f"A body at the limits on both size and values took it to {peak_mb:,.0f} MB.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    asked = parser.parse_args()

    with service(redis=True, budget_tokens=BUDGET_TOKENS) as server:
        idle = f"An idle worker holds {server.resident_mb():,.0f} MB.\n"
        large = beside_a_large_compaction(server) + worst_body(server)
    with service(redis=True, budget_tokens=BUDGET_TOKENS) as server:
        calls = table(["Call", "CPU ms", "Calls a second", "Resident MB"], list(call_rows(server)))
        head = ["A 1.5 MB conversation with", "Source MB", "Pages MB", "Redis memory MB"]
        store = table(head, list(store_rows(server)))
    markdown = f"{calls}\n{idle}{large}\n{store}"
    print(markdown)
    if asked.write:
        record("fleet", markdown)


if __name__ == "__main__":
    main()
