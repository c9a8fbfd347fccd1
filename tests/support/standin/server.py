import gzip
import itertools
import re
import select
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
import zstandard

from tests.support.rules import count_tokens, violations
from tests.support.rules.limits import TOO_LARGE

from .replies import SPELLINGS, Raw, Reply, error, failed_response_events, json_answer, too_long
from .sdk_types import type_errors

_ROUTES = {
    "anthropic": r"/v1/messages(?P<count>/count_tokens)?$",
    "openai-chat": r"/chat/completions$",
    "openai-responses": r"/responses(?P<count>/input_tokens)?$",
    "gemini": r"/models/(?P<model>[^/:]+):"
    r"(generateContent|(?P<stream>streamGenerateContent)|(?P<count>countTokens))$",
}
# A script's answer that closes the connection without a byte.
HANG_UP = Raw(0)
_DECODERS = {
    "gzip": gzip.decompress,
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
}


@dataclass
class Request:
    method: str
    path: str  # with its query
    headers: Message
    raw: bytes
    api: str | None = None
    body: dict | None = None
    model: str = ""
    stream: bool = False
    tokens: int = 0
    status: int = 0
    answer: bytes = b""  # as far as it has been sent


@dataclass
class StandIn:
    """Every field may be changed while it runs."""

    window_tokens: int = 1_000_000
    max_images: int | None = None
    max_request_bytes: int | None = None
    # Real agents send items that the APIs take but the SDKs' types do not describe.
    check_types: bool = True
    script: Callable[[Request], Reply | Raw] = lambda request: Reply("ok")
    # Answers any path that is not one of the four APIs'.
    other: Callable[[Request], Raw] = lambda request: Raw(404)
    requests: deque[Request] = field(default_factory=lambda: deque(maxlen=16))
    rejections: list[str] = field(default_factory=list)
    # Set when a caller hangs up on a held reply.
    hung_up: threading.Event = field(default_factory=threading.Event)

    def __enter__(self):
        self._serials = itertools.count(1)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def upstreams(self):
        """Settings that leave no upstream pointing at a real vendor."""
        return {f"upstream_{vendor}": self.url for vendor in ("anthropic", "openai", "gemini")}

    @property
    def environment(self):
        return {f"SNAPCOMPACT_{name.upper()}": url for name, url in self.upstreams.items()}

    def answer(self, request):
        """A `Raw` or a list of events, and the event to hold it for."""
        self.requests.append(request)
        path = request.path.partition("?")[0]
        routes = ((api, re.search(pattern, path)) for api, pattern in _ROUTES.items())
        api, route = next(((api, found.groupdict()) for api, found in routes if found), (None, {}))
        if api is None or request.method != "POST":
            return self.other(request), None
        try:
            body = orjson.loads(
                _DECODERS.get(request.headers["content-encoding"], bytes)(request.raw)
            )
        except (ValueError, OSError, zstandard.ZstdError):
            return self._reject(error(api, "The request body is not valid JSON")), None
        request.api, request.body = api, body.get("generateContentRequest", body)
        request.model = route.get("model") or body.get("model", "")
        request.stream = bool(route.get("stream") or body.get("stream"))
        if refusal := self._check(request):
            return self._reject(refusal), None
        request.tokens = count_tokens(api, request.body, request.model)
        if route.get("count"):
            key = "totalTokens" if api == "gemini" else "input_tokens"
            return json_answer({key: request.tokens}), None
        if request.tokens > self.window_tokens:
            refusal = self._reject(too_long(api, request.tokens, self.window_tokens))
            if api == "openai-responses" and request.stream:
                return failed_response_events(orjson.loads(refusal.body)["error"]), None
            return refusal, None
        reply = self.script(request)
        if isinstance(reply, Raw):
            return reply, None
        reply = replace(reply, input_tokens=reply.input_tokens or request.tokens)
        spelled = SPELLINGS[api](reply, request, next(self._serials))
        return (spelled if request.stream else json_answer(spelled)), reply.hold

    def _check(self, request):
        api, body = request.api, request.body
        limits = {"max_images": self.max_images, "max_request_bytes": self.max_request_bytes}
        problems = type_errors(api, body) if self.check_types else []
        problems = problems or violations(api, body, model=request.model, **limits)
        if not problems:
            return None
        return error(api, problems[0], status=413 if problems[0] == TOO_LARGE else 400)

    def _reject(self, refusal):
        self.rejections.append(orjson.loads(refusal.body)["error"]["message"])
        return refusal


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # The default of 5 resets connections that arrive together.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_any(self):
        request = Request(self.command, self.path, self.headers, self._read_body())
        answer, hold = self.server.standin.answer(request)
        if answer is HANG_UP:
            self.close_connection = True
            return
        if isinstance(answer, Raw):
            if self._released(hold):
                request.answer = answer.body
                chunked = "transfer-encoding" in answer.headers
                length = {} if chunked else {"content-length": len(answer.body)}
                self._begin(request, answer.status, length | answer.headers)
                self.wfile.write(b"" if self.command == "HEAD" else answer.body)
            return
        self._begin(
            request, 200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        )
        for event in answer:
            request.answer += event
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            if not self._released(hold):
                return
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = handle_any

    def _read_body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _begin(self, request, status, headers):
        request.status = status
        self.send_response(status)
        for name, value in {"x-ratelimit-remaining-requests": "99", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _released(self, hold):
        """Waits for `hold`; False if the caller hangs up first."""
        while hold and not hold.is_set():
            self.wfile.flush()
            if select.select([self.connection], [], [], 0.01)[0]:
                self.server.standin.hung_up.set()
                self.close_connection = True
                return False
        return True

    def log_message(self, *_):
        pass
