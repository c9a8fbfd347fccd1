"""Where a proxied request goes, and which headers travel with it."""

import re
from collections.abc import Iterable
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import unquote_to_bytes

import httpx2
from starlette.requests import Request

from snapcompact.errors import InvalidInputError, SnapcompactError
from snapcompact.service.access import KEY_HEADER
from snapcompact.settings import Settings

VENDORS = ("anthropic", "openai", "gemini")
# A model may think for an hour, so only the caller decides when to stop waiting.
TIMEOUT = httpx2.Timeout(None, connect=15)

RawHeaders = list[tuple[bytes, bytes]]
# RFC 9110, section 7.6.1.
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_NOT_FORWARDED = _HOP_BY_HOP | {b"host", b"expect", KEY_HEADER.lower().encode()}
_NOT_RETURNED = _HOP_BY_HOP | {b"date"}  # The server adds its own date.
_VERSION = re.compile(rb"v\d\w*(?=/)")


class UpstreamError(SnapcompactError):
    status = 502
    title = "Bad gateway"


class Upstreams:
    def __init__(self, settings: Settings) -> None:
        self._bases = base_urls(settings)
        # Made on first use, so that what it cannot use does not stop the rest of the service.
        self._client: httpx2.AsyncClient | None = None

    def url(self, vendor: str, raw_path: bytes, query: bytes) -> httpx2.URL:
        """Scheme, host and base path are the setting's, whatever the request says."""
        base = self._bases[vendor]
        _, prefix, rest = raw_path.partition(b"/%s/" % vendor.encode())
        if not prefix or b".." in unquote_to_bytes(rest).replace(b"\\", b"/").split(b"/"):
            raise InvalidInputError(f"after /{vendor}/ give the vendor's own path, without '..'")
        base_path = base.raw_path.rstrip(b"/")
        # Gateways are usually named with the /v1 that SDKs send anyway.
        if version := _VERSION.match(rest):
            base_path = base_path.removesuffix(b"/" + version[0])
        try:
            return base.copy_with(raw_path=base_path + b"/" + rest + (query and b"?" + query))
        except (httpx2.InvalidURL, UnicodeDecodeError):
            raise InvalidInputError("the URL is malformed; percent-encode it") from None

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        self._client = self._client or _open_client()
        try:
            return await _send(self._client, request)
        except httpx2.TransportError as error:
            raise UpstreamError(
                f"no answer from {request.url.host} ({type(error).__name__}); "
                "retry, or check the SNAPCOMPACT_UPSTREAM_ setting and the network"
            ) from None

    def returned(self, vendor: str, response: httpx2.Response, request: Request) -> RawHeaders:
        named = ((name.lower(), value) for name, value in response.headers.raw)
        return [
            (name, self._via_proxy(vendor, value, request) if name == b"location" else value)
            for name, value in _without(named, _NOT_RETURNED)
        ]

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _via_proxy(self, vendor: str, target: bytes, request: Request) -> bytes:
        """A caller follows a redirect with all its headers, our key among them."""
        base = self._bases[vendor]
        folder = base.raw_path.rstrip(b"/") + b"/"
        for start in (b"%s://%s%s" % (base.raw_scheme, base.netloc, folder), folder):
            if target.startswith(start) and not target.startswith(b"//"):
                return f"{request.base_url}{vendor}/".encode() + target.removeprefix(start)
        return target


async def _send(client: httpx2.AsyncClient, request: httpx2.Request) -> httpx2.Response:
    """An upstream may close an idle connection just as it is reused. That gets one more try."""
    is_reused = True

    async def trace(event: str, _: object) -> None:
        nonlocal is_reused
        is_reused = is_reused and ".connect_tcp." not in event

    request.extensions["trace"] = trace
    try:
        return await client.send(request, stream=True)
    except (httpx2.NetworkError, httpx2.RemoteProtocolError):
        if not (is_reused and isinstance(request.stream, httpx2.ByteStream)):
            raise
    return await client.send(request, stream=True)


def _open_client() -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            timeout=TIMEOUT,
            follow_redirects=False,
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=60),
            # One caller's cookies must not be kept, let alone reach another's request.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
    except ImportError:
        raise UpstreamError("ALL_PROXY or HTTPS_PROXY is a SOCKS proxy; install socksio") from None
    except (OSError, ValueError, httpx2.InvalidURL) as error:
        # Its message could quote a proxy's password.
        raise UpstreamError(
            f"cannot use the network settings ({type(error).__name__}); "
            "check HTTPS_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE"
        ) from None


def base_urls(settings: Settings) -> dict[str, httpx2.URL]:
    return {vendor: _base_url(settings, vendor) for vendor in VENDORS}


def _base_url(settings: Settings, vendor: str) -> httpx2.URL:
    try:
        url = httpx2.URL(getattr(settings, f"upstream_{vendor}"))
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query:
        name = f"SNAPCOMPACT_UPSTREAM_{vendor.upper()}"
        raise InvalidInputError(f"{name}: give an http(s) URL without a query", field=name)
    return url


def forwarded(headers: RawHeaders) -> RawHeaders:
    return _without(headers, _NOT_FORWARDED)


def _without(headers: Iterable[tuple[bytes, bytes]], names: frozenset[bytes]) -> RawHeaders:
    headers = list(headers)
    for name, value in headers:
        if name == b"connection":
            names |= set(value.lower().replace(b" ", b"").split(b","))
    return [(name, value) for name, value in headers if name not in names]
