"""`snapcompact serve`"""

import os
import socket
import tempfile
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from snapcompact.errors import InvalidInputError

# A model's answer can stream for minutes, and a restart should not cut it off.
DRAIN_SECONDS = 300
# Longer than the idle time of clients and load balancers, so that they hang up first.
KEEP_ALIVE_SECONDS = 75
SERVER_OPTIONS: dict[str, Any] = {
    # httptools sets no limit on headers, and loses the body of a request that offers HTTP/2.
    "http": "h11",
    "h11_max_incomplete_event_size": 64 * 1024,
    "access_log": False,
    "server_header": False,
    "timeout_keep_alive": KEEP_ALIVE_SECONDS,
}


def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs SNAPCOMPACT_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8787,
    workers: Annotated[int, typer.Option(min=1, help="Processes; use one for each core.")] = 1,
) -> None:
    """Run the HTTP service, with the proxy, MCP and the inspector."""
    import logging.config

    import uvicorn

    from snapcompact.models import profile_for
    from snapcompact.service.access import is_loopback
    from snapcompact.service.logs import LOG_CONFIG, log
    from snapcompact.service.proxy.upstream import base_urls
    from snapcompact.settings import Settings
    from snapcompact.store import tenants_by_key

    settings = Settings.from_env()
    if not is_loopback(host) and not tenants_by_key(settings):
        raise InvalidInputError(
            f"other machines could read transcripts on {host}; "
            "set SNAPCOMPACT_API_KEY or leave --host out"
        )
    # A bad setting should stop the start with its message, not fail in every worker or request.
    profile_for(None, models_file=settings.models_file)
    base_urls(settings)
    _check_free(host, port)

    logging.config.dictConfig(LOG_CONFIG)
    log("serving", url=f"http://{f'[{host}]' if ':' in host else host}:{port}", workers=workers)
    with ExitStack() as stack:
        if workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="snapcompact-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "snapcompact.service.process:create_worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=LOG_CONFIG,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
            **SERVER_OPTIONS,
        )


def _check_free(host: str, port: int) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise InvalidInputError(
                f"cannot listen on {host}:{port}: {error.strerror}; choose another --host or --port"
            ) from None
