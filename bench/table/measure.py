"""Runs a job twice, in a process and a store that have done no other work. Linux only."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx2

import snapcompact
from bench.memory import peak_bytes, peak_bytes_in, reset_peak
from bench.table.features import PROXY_BUDGET_TOKENS, Job
from bench.vendor import SIZE_HEADER
from snapcompact.service.process import create_worker_app
from snapcompact.settings import Settings
from tests.support.servers import serve

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "bench.table.warmed"])
_RUNNING = ExitStack()
# The peak that `wait4` reports would include the memory of the process that started this one.
_COMMAND = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from snapcompact.cli import main
main()
"""
_BUDGET_BYTES = 1_000_000  # Any request this large is over the proxy's budget.

Clock = Callable[[], float]


class Figures(NamedTuple):
    cold_seconds: float
    warm_seconds: float
    peak_bytes: int


class RefusedError(Exception):
    pass


def measure(
    job: Job, interface: str, environment: dict[str, str], folder: Path, *, cpu: bool
) -> Figures:
    """With `cpu`, the time is that of the measured process, which other load disturbs less."""
    if interface == "cli":
        return _command(job, environment, folder, _children_seconds if cpu else time.perf_counter)
    with _process(environment) as run:
        if interface == "library":
            return run(_call, job, time.process_time if cpu else time.perf_counter)
        request = job.request(run(_serve, job), proxied=interface == "proxy")
        with httpx2.Client(timeout=600, trust_env=False, verify=False) as http:
            http.get(request.url.join("/healthz"))
            idle_bytes = run(reset_peak)
            clock = partial(run, time.process_time) if cpu else time.perf_counter
            seconds = _twice(lambda: _check(http.send(request)), clock)
        return Figures(*seconds, run(peak_bytes) - idle_bytes)


def make_archive(job: Job, environment: dict[str, str]) -> str:
    with _process(environment) as run:
        return run(_compact, replace(job, action="compact"))


@contextmanager
def _process(environment: dict[str, str]) -> Iterator[Callable]:
    with ProcessPoolExecutor(1, _FORKS, _configure, (environment,)) as pool:
        try:
            yield lambda *call: pool.submit(*call).result()
        except snapcompact.SnapcompactError as error:
            raise RefusedError(error) from None


def _configure(environment: dict[str, str]) -> None:
    os.environ.update(environment)


def _compact(job: Job) -> str:
    return job.call()().archive


def _call(job: Job, clock: Clock) -> Figures:
    work = job.call()
    idle_bytes = reset_peak()
    return Figures(*_twice(work, clock), peak_bytes() - idle_bytes)


def _serve(job: Job) -> str:
    settings = Settings(budget_tokens=job.options.get("budget_tokens", PROXY_BUDGET_TOKENS))
    return _RUNNING.enter_context(serve(create_worker_app(settings)))


def _check(response: httpx2.Response) -> None:
    if response.is_error:
        raise RefusedError(response.json()["detail"])
    if int(response.headers.get(SIZE_HEADER, 0)) == len(response.request.content) > _BUDGET_BYTES:
        raise RefusedError("the proxy sent the original")


def _command(job: Job, environment: dict[str, str], folder: Path, clock: Clock) -> Figures:
    peaks = []

    def run() -> None:
        command = [sys.executable, "-c", _COMMAND, *job.arguments()]
        done = subprocess.run(
            command, env=os.environ | environment, cwd=folder, capture_output=True
        )
        if done.returncode:
            raise RefusedError(done.stderr.decode().partition("\n")[0])
        peaks.append(peak_bytes_in(done.stderr.decode()))

    return Figures(*_twice(run, clock), max(peaks))


def _twice(work: Callable[[], object], clock: Clock) -> list[float]:
    seconds = []
    for _ in range(2):
        started = clock()
        work()
        seconds.append(clock() - started)
    return seconds


def _children_seconds() -> float:
    return os.times().children_user + os.times().children_system
