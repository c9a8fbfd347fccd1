"""`snapcompact run`"""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snapcompact.cli.terminal import complain, counted
from snapcompact.errors import InvalidInputError, SnapcompactError

if TYPE_CHECKING:
    from snapcompact.service.metrics import Metrics
    from snapcompact.settings import Settings

PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run(
    command: Annotated[
        list[str],
        typer.Argument(
            help="After --: claude, codex, gemini, pi, or any program that uses an SDK."
        ),
    ],
    budget: Annotated[
        int | None, typer.Option(min=1, help="Compact requests of more tokens than this.")
    ] = None,
) -> None:
    """Run an agent with the proxy in front of its model, and print the saving."""
    from snapcompact.cli.run_agents import Launch, point_at_sidecar
    from snapcompact.settings import Settings

    settings = Settings.from_env()
    if budget:
        settings = settings.model_copy(update={"budget_tokens": budget})
    if not (program := shutil.which(command[0])):
        raise InvalidInputError(f"cannot find {command[0]}; install it or give its path")
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory(prefix="snapcompact-") as scratch,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        launch = Launch([program, *command[1:]], url, settings, Path(scratch))
        point_at_sidecar(launch)
        with _sidecar(launch.settings, listener) as metrics:
            exit_code = _supervise(launch.command, os.environ | launch.environment)
    print(f"snapcompact: {_summary(metrics)}", file=sys.stderr)
    raise typer.Exit(exit_code)


class _Failures(logging.Handler):
    """The agent owns the terminal, so failures wait until it has gone."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if fields := getattr(record, "fields", None):
            self.lines[f"{record.msg}: {fields.get('detail') or fields.get('error')}"] = None


@contextmanager
def _sidecar(settings: "Settings", listener: socket.socket) -> Iterator["Metrics"]:
    import uvicorn

    from snapcompact.cli.serve import SERVER_OPTIONS
    from snapcompact.service import create_app, proxy
    from snapcompact.service.proxy.upstream import base_urls

    base_urls(settings)  # Fails here with its message, and not in the server's thread.
    app = create_app(settings)
    context = app.state.context
    # The agent has no key of ours, so local programs are let in, but only to the proxy.
    app.router.routes[:] = proxy.router.routes
    context.callers, context.tenants_by_key = {"": next(iter(context.callers.values()))}, {}
    failures = _Failures()
    logging.getLogger().addHandler(failures)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2, **SERVER_OPTIONS)
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise SnapcompactError("the proxy did not start; `snapcompact serve` shows why")
        yield context.metrics
    finally:
        server.should_exit = True
        thread.join()
        for line in list(failures.lines)[:3]:
            complain(line, level="warning")


def _supervise(command: list[str], environment: dict[str, str]) -> int:
    early: list[int] = []
    agent = None

    def pass_on(number: int, _: object) -> None:
        if agent is None:
            early.append(number)
        elif not (signal.Signals(number).name in ("SIGINT", "SIGQUIT") and _in_foreground()):
            agent.send_signal(number)

    for number in filter(None, (getattr(signal, name, None) for name in PASSED_ON)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, pass_on)
    try:
        agent = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise InvalidInputError(f"cannot start {command[0]}: {error.strerror}") from None
    for number in early:
        agent.send_signal(number)
    exit_code = agent.wait()
    return exit_code if exit_code >= 0 else 128 - exit_code


def _in_foreground() -> bool:
    """Then the terminal has sent Ctrl-C to the agent too, and many agents quit at a second one."""
    if sys.platform == "win32":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _summary(metrics: "Metrics") -> str:
    def total(name: str, **labels: str) -> int:
        sample = f"snapcompact_{name}_total"
        return int(metrics.registry.get_sample_value(sample, {"via": "proxy", **labels}) or 0)

    applied, unchanged, failed = (
        total("compactions", outcome=outcome) for outcome in ("applied", "unchanged", "failed")
    )
    failures = f"; compaction failed {counted(failed, 'time')}" if failed else ""
    if applied:
        before, after = (total("estimated_tokens", stage=stage) for stage in ("before", "after"))
        return (
            f"compacted {applied:,} of {counted(applied + unchanged, 'request')} from an "
            f"estimated {before:,} to {after:,} input tokens, saving {1 - after / before:.0%}"
            f"{failures}"
        )
    if unchanged or failed:
        return f"{counted(unchanged, 'request')} relayed, none compacted{failures}"
    return "no model call was answered through the proxy"
