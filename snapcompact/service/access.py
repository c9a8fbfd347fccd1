"""Who may call: holders of a key or, when no key is set, local programs but not web pages."""

import hmac
import ipaddress
from collections.abc import Mapping

from starlette.requests import HTTPConnection
from starlette.types import Scope

from snapcompact.errors import UnauthorizedError
from snapcompact.service.problems import ForbiddenError

KEY_HEADER = "X-Snapcompact-Key"
# On these routes Authorization is the vendor's credential, so it is never read as ours.
PROXY_PREFIXES = ("/anthropic/", "/openai/", "/gemini/")
# These hold nobody's data.
PUBLIC_PATHS = {"/", "/inspector.css", "/inspector.js", "/healthz", "/openapi.json"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _own_path(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def proxy_prefix(scope: Scope) -> str | None:
    path = _own_path(scope)
    return next((prefix for prefix in PROXY_PREFIXES if path.startswith(prefix)), None)


def authorize(connection: HTTPConnection, tenants_by_key: Mapping[str, str]) -> str | None:
    """The caller's tenant, or None on a public path."""
    if _own_path(connection.scope) in PUBLIC_PATHS:
        return None
    if not tenants_by_key:
        _require_local_program(connection)
        return ""
    offered = connection.headers.get(KEY_HEADER)
    if offered is None and not proxy_prefix(connection.scope):
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = token if scheme.lower() == "bearer" else None
    for key, tenant in tenants_by_key.items():
        if hmac.compare_digest((offered or "").strip().encode("latin-1"), key.encode()):
            return tenant
    raise UnauthorizedError(f"missing or wrong API key; send it in the {KEY_HEADER} header")


def _require_local_program(connection: HTTPConnection) -> None:
    headers = connection.headers
    host = headers.get("host", "")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    # Host gives away a page whose own domain has been pointed at 127.0.0.1 (DNS rebinding).
    if not is_loopback(name) or (connection.client and not is_loopback(connection.client.host)):
        raise ForbiddenError(
            "without a key this service answers only on localhost; set SNAPCOMPACT_API_KEY"
        )
    # Browsers send no Origin with <img> and the like, but they do send Sec-Fetch-Site.
    own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    if not own_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ForbiddenError("other web pages may not call this service; open its own page at /")
