"""A loopback server that stands in for all four APIs. No model is behind it: replies are scripted.

    with StandIn(window_tokens=20_000) as vendor:
        vendor.script = lambda request: Reply(calls=[("read", {"path": "a.py"})], thinking="hm")
        anthropic.Anthropic(base_url=vendor.url, api_key="key").messages.create(...)
        vendor.requests[-1].body

It refuses, in the vendor's own error shape, whatever breaks the SDK's types, the rules in
`tests.support.rules` or its context window. OpenAI's base URL is `vendor.url + "/v1"`.
"""

from .replies import Raw, Reply, error
from .sdk_types import type_errors
from .server import Request, StandIn

__all__ = ["Raw", "Reply", "Request", "StandIn", "error", "type_errors"]
