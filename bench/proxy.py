"""What the proxy adds to a call, against a plain relay on the same stack.

    python -m bench.proxy

The proxy, the relay and an upstream that answers at once each run in a process of their own.
Requests alternate between the two, and each is the next turn of a real conversation.
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import orjson
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from bench.corpus import load

CONVERSATIONS = (
    "anthropic/derived-claude-code-go-clean.json",
    "anthropic/derived-pi-large-session.json",
    "claude-code/go-hooks-compacted.jsonl",
)
PATH = "/anthropic/v1/messages"
ANSWER = b'{"content":[{"type":"text","text":"ok"}],"usage":{"input_tokens":9,"output_tokens":1}}'
TURNS = 300
# Name, bytes of history and model.
CASES = [
    ("under budget", 10_000, "claude-fable-5"),
    ("under budget", 100_000, "claude-fable-5"),
    ("under budget", 200_000, "claude-fable-5"),
    ("compacted, warm", 1_500_000, "claude-fable-5"),
    ("compacted, warm", 1_500_000, "claude-opus-5"),
]


def upstream() -> FastAPI:
    app = FastAPI()

    @app.post("/v1/messages")
    async def answer(request: Request) -> Response:
        body = await request.body()
        return Response(body if "x-echo" in request.headers else ANSWER)

    return app


def plain_relay() -> FastAPI:
    app, client = (
        FastAPI(),
        httpx2.AsyncClient(base_url=os.environ["SNAPCOMPACT_UPSTREAM_ANTHROPIC"]),
    )

    @app.post("/anthropic/{path:path}")
    async def relay(path: str, request: Request) -> Response:
        headers = [(name, value) for name, value in request.headers.raw if name != b"host"]
        outgoing = client.build_request("POST", path, headers=headers, content=await request.body())
        answer = await client.send(outgoing, stream=True)
        closing = BackgroundTask(answer.aclose)
        return StreamingResponse(
            answer.aiter_raw(), answer.status_code, answer.headers, None, closing
        )

    return app


@contextmanager
def server(command: list[str], environment: dict[str, str]):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(Path(sys.executable).with_name(command[0])), *command[1:], "--port", str(port)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def uvicorn(factory: str) -> list[str]:
    return ["uvicorn", f"bench.proxy:{factory}", "--factory", "--no-access-log", "--http", "h11"]


def turns(size_bytes: int, model: str) -> list[bytes]:
    """A history of about this size, and then the same with one more short exchange each time."""
    messages, total = [], 0
    for message in (m for name in CONVERSATIONS for m in load(name)["messages"]):
        if b'"type":"image"' in orjson.dumps(message["content"][:1]):
            continue  # A screenshot is many bytes for little work.
        messages.append(message)
        total += len(orjson.dumps(message))
        if total >= size_bytes and message["role"] == "user":
            break
    bodies = []
    for turn in range(TURNS):
        messages.append({"role": "assistant", "content": f"Step {turn} is done."})
        messages.append({"role": "user", "content": "Go on."})
        bodies.append(orjson.dumps({"model": model, "max_tokens": 1024, "messages": messages}))
    return bodies


def milliseconds(http: httpx2.Client, url: str, body: bytes) -> float:
    started = time.perf_counter()
    http.post(url + PATH, content=body).raise_for_status()
    return (time.perf_counter() - started) * 1000


def main() -> None:
    with ExitStack() as stack:
        environment = {n: v for n, v in os.environ.items() if not n.startswith("SNAPCOMPACT_")}
        environment["SNAPCOMPACT_DATA_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        vendor = stack.enter_context(server(uvicorn("upstream"), environment))
        environment |= {
            f"SNAPCOMPACT_UPSTREAM_{n}": vendor for n in ("ANTHROPIC", "OPENAI", "GEMINI")
        }
        relay = stack.enter_context(server(uvicorn("plain_relay"), environment))
        proxy = stack.enter_context(server(["snapcompact", "serve"], environment))
        http = stack.enter_context(httpx2.Client(timeout=120, trust_env=False))

        print("| Request | Model | In | Out | Plain relay | Proxy | Ratio |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name, size_bytes, model in CASES:
            first, *later = turns(size_bytes, model)
            sent = http.post(proxy + PATH, content=first, headers={"x-echo": "1"}).content
            assert (sent == first) == (name == "under budget"), f"{name} does not describe {model}"
            pairs = [
                (
                    milliseconds(http, relay, body if sent == first else sent),
                    milliseconds(http, proxy, body),
                )
                for body in later
            ]
            relay_ms, proxy_ms = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"| {name} | {model} | {len(first) / 1000:,.0f} kB | {len(sent) / 1000:,.0f} kB "
                f"| {relay_ms:.1f} ms | {proxy_ms:.1f} ms | {proxy_ms / relay_ms:.2f} |"
            )


if __name__ == "__main__":
    main()
