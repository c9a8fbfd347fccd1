"""`wrap(client)`: an anthropic, openai or google-genai client that compacts its own requests.

Each SDK sends through an httpx2 client. That client is put behind another, whose transport does
what the proxy does, so every method, helper and stream of the SDK works as before.
"""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, TypeVar, Unpack

import anyio.to_thread
import httpx2

from snapcompact.clients.http import Client
from snapcompact.compaction import Compactor, OptionFields, Options
from snapcompact.errors import InvalidInputError, SnapcompactError
from snapcompact.models import profile_for
from snapcompact.renderer import Look
from snapcompact.settings import Settings
from snapcompact.sidecar import Attempt, Exchange, Outcome, Rewriter, recognise
from snapcompact.sidecar.exchange import RunStep, Send, Step
from snapcompact.sidecar.streams import as_async, as_blocking, complete, unread
from snapcompact.store import open_store

SdkClient = TypeVar("SdkClient")

logger = logging.getLogger("snapcompact")


def wrap(
    client: SdkClient,
    *,
    service: str | Client | None = None,
    on_call: Callable[[Outcome], None] | None = None,
    **options: Unpack[OptionFields],
) -> SdkClient:
    """Makes `client` compact requests that are over budget, and returns it.

    `options` are those of `compact`, such as `budget_tokens`. With `service` (its URL, or a
    `Client`), pages are drawn and kept there; the vendor is still called from here. `on_call` is
    given the outcome of each model call when its answer has ended.
    """
    settings = Settings.from_env()
    chosen = Options(**options)
    # Later a mistake could only be logged, since no call may fail because of us.
    profile = profile_for(chosen.model, route=chosen.route, models_file=settings.models_file)
    Look(chosen.style or profile.style, chosen.ink or profile.ink)
    if service is None:
        store = open_store(settings)
        compact = Compactor(store, settings).compact
        rewriter = Rewriter(compact, store=store, settings=settings, options=chosen)
    else:
        remote = partial(_remotely, Client(service) if isinstance(service, str) else service)
        rewriter = Rewriter(remote, store=None, settings=settings, options=chosen)
    hook = _Hook(rewriter, on_call)

    sdk: Any = client
    provider = getattr(getattr(sdk, "_provider_runtime", None), "name", None)
    if hasattr(sdk, "aws_region") or provider == "bedrock":
        raise InvalidInputError(
            "Bedrock requests are signed and cannot be rewritten in transit; "
            'call snapcompact.compact(request, route="bedrock-invoke") before sending'
        )
    if hasattr(getattr(sdk, "_api_client", None), "_httpx_client"):
        _wrap_genai(sdk._api_client, hook)
    else:
        sdk._client = _in_front_of(getattr(sdk, "_client", None), hook)
    return client


def _remotely(service: Client, request: dict[str, Any], options: Options) -> Any:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    return service.compact(request, **given)


def _wrap_genai(api: Any, hook: "_Hook") -> None:
    api._httpx_client = _in_front_of(api._httpx_client, hook)
    if api._async_httpx_client is None:  # Vertex with a client certificate
        return
    api._async_httpx_client = _in_front_of(api._async_httpx_client, hook)
    # Unless it was given an httpx client, this SDK prefers aiohttp where that is installed.
    if api._use_aiohttp():
        api._http_options.httpx_async_client = api._async_httpx_client


@dataclass(frozen=True)
class _Hook:
    rewriter: Rewriter
    on_call: Callable[[Outcome], None] | None

    async def answer(self, request: httpx2.Request, send: Send, run: RunStep) -> httpx2.Response:
        if (endpoint := recognise(request.method, request.url)) is None:
            return await send(request)
        if isinstance(request.stream, httpx2.SyncByteStream):
            request.read()
        else:
            await request.aread()
        exchange = Exchange(self.rewriter, endpoint, request, send=send, run=run)
        return await exchange.answer(self._finish)

    def _finish(self, exchange: Exchange) -> None:
        outcome = exchange.finish()
        if error := outcome.error:
            # Only our own messages are known not to quote the transcript.
            cause = error if isinstance(error, SnapcompactError) else type(error).__name__
            logger.warning("compaction failed, and the call went on: %s", cause)
        if self.on_call and not outcome.endpoint.counts_tokens:
            try:
                self.on_call(outcome)
            except Exception:  # The SDK would take it for a lost connection, and pay again.
                logger.exception("on_call failed")


@dataclass(frozen=True)
class _Transport(httpx2.BaseTransport):
    inner: httpx2.Client
    hook: _Hook

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        options = _send_options(request)

        async def send(outgoing: httpx2.Request) -> httpx2.Response:
            return as_async(unread(self.inner.send(outgoing, **options)))

        async def run(step: Step, _: object) -> Attempt | None:
            return step(request.content)

        return as_blocking(complete(self.hook.answer(request, send, run)))

    def close(self) -> None:
        self.inner.close()


@dataclass(frozen=True)
class _AsyncTransport(httpx2.AsyncBaseTransport):
    inner: httpx2.AsyncClient
    hook: _Hook

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        options = _send_options(request)

        async def send(outgoing: httpx2.Request) -> httpx2.Response:
            return unread(await self.inner.send(outgoing, **options))

        async def run(step: Step, _: object) -> Attempt | None:
            return await anyio.to_thread.run_sync(step, request.content)

        return await self.hook.answer(request, send, run)

    async def aclose(self) -> None:
        await self.inner.aclose()


def _send_options(request: httpx2.Request) -> dict[str, Any]:
    """The outer client follows redirects, and the inner one's `auth` must not go along."""
    origin = request.url.scheme, request.url.netloc
    is_elsewhere = request.extensions.setdefault("snapcompact.origin", origin) != origin
    return {"stream": True, "follow_redirects": False} | ({"auth": None} if is_elsewhere else {})


def _in_front_of(inner: Any, hook: _Hook) -> httpx2.Client | httpx2.AsyncClient:
    """`inner` keeps its pool, proxies and hooks, and stays as it is for whoever shares it."""
    if not isinstance(inner, httpx2.Client | httpx2.AsyncClient):
        raise InvalidInputError(
            "wrap takes a client of the anthropic, openai or google-genai SDK that sends through "
            "httpx2; upgrade the SDK, or point its base URL at `snapcompact serve`"
        )
    if isinstance(inner._transport, _Transport | _AsyncTransport):
        inner = inner._transport.inner  # Wrapping again replaces the options.
    kept = ("headers", "params", "cookies", "timeout", "base_url", "follow_redirects")
    same = {name: getattr(inner, name) for name in kept}
    if isinstance(inner, httpx2.Client):
        return httpx2.Client(transport=_Transport(inner, hook), trust_env=False, **same)
    return httpx2.AsyncClient(transport=_AsyncTransport(inner, hook), trust_env=False, **same)
