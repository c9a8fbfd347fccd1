"""Real servers on loopback: redis-server, an ASGI app under uvicorn, and `snapcompact serve`."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn

from snapcompact.cli.serve import SERVER_OPTIONS
from tests.support.needs import program

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, *, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def wait_for_port(port, process):
    def listening():
        assert process.poll() is None, f"{process.args[0]} exited with {process.returncode}"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    wait_until(listening)


class RedisServer:
    """`with RedisServer(tmp_path, "--maxmemory", "5mb") as server:` then use `server.url`."""

    def __init__(self, directory, *options, tls=False):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        ports = ["--port", "0", "--tls-port"] if tls else ["--port"]
        self._options = ["--bind", HOST, "--save", "", *ports, str(self.port), *map(str, options)]

    def start(self):
        self.process = subprocess.Popen(
            [program("redis-server"), *self._options], cwd=self.directory, stdout=subprocess.DEVNULL
        )
        wait_for_port(self.port, self.process)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


@contextmanager
def redis_cluster(directory):
    """Yields three primaries that share the slots."""
    with ExitStack() as stack:
        nodes, bus_ports = [], [free_port() for _ in range(3)]
        for index, bus_port in enumerate(bus_ports):
            options = ["--cluster-enabled", "yes", "--cluster-port", bus_port]
            node = stack.enter_context(RedisServer(Path(directory, str(index)), *options))
            slots = 16384 * index // 3, 16384 * (index + 1) // 3 - 1
            node.client().execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            for other, other_bus_port in zip(nodes, bus_ports, strict=False):
                node.client().execute_command("CLUSTER", "MEET", HOST, other.port, other_bus_port)
            nodes.append(node)
        clients = [node.client() for node in nodes]
        wait_until(lambda: all(c.cluster("INFO")["cluster_state"] == "ok" for c in clients))
        yield nodes


@contextmanager
def serve(app, **options):
    """Runs an ASGI app under uvicorn in a thread, and yields its base URL."""
    listener = socket.create_server((HOST, 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, log_config=None, timeout_graceful_shutdown=5, **SERVER_OPTIONS | options
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started or not thread.is_alive())
        assert server.started, "the app failed to start"
        yield f"http://{HOST}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def snapcompact_command(*arguments):
    return [str(Path(sys.executable).with_name("snapcompact")), *map(str, arguments)]


@contextmanager
def serve_process(*arguments, stderr=None, **settings):
    """Runs `snapcompact serve` with settings such as `redis_url=...`; yields (URL, process)."""
    port = free_port()
    environment = {f"SNAPCOMPACT_{name.upper()}": str(value) for name, value in settings.items()}
    command = snapcompact_command("serve", "--port", port, *arguments)
    process = subprocess.Popen(command, env=os.environ | environment, stderr=stderr)
    try:
        wait_for_port(port, process)
        yield f"http://{HOST}:{port}", process
    finally:
        process.terminate()
        process.wait()
