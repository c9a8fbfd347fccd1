"""Each vendor's request rules, written from its documentation and SDK and apart from the product.

    violations("anthropic", body)                       # [] when the vendor would accept it
    violations("openai-chat", body, route="azure")      # a route's lower limits
    violations("gemini", body, model="gemini-3.8-flash", max_images=5)

Messages follow the vendors' own wording where it is known, since the stand-in sends them back.
"""

from . import anthropic, gemini, openai
from .binding import bind_thinking, thinking_signature
from .limits import limit_violations
from .media import images
from .tokens import count_tokens

__all__ = [
    "APIS",
    "bind_thinking",
    "count_tokens",
    "history",
    "images",
    "thinking_signature",
    "violations",
]

_HISTORY_RULES = {
    "anthropic": anthropic.violations,
    "openai-chat": openai.chat_violations,
    "openai-responses": openai.responses_violations,
    "gemini": gemini.violations,
}
APIS = tuple(_HISTORY_RULES)


def history(body):
    return body.get("messages") or body.get("input") or body.get("contents") or []


def violations(api, body, *, model=None, route=None, max_images=None, max_request_bytes=None):
    model = model or body.get("model", "")
    if not history(body):
        return ["the history must not be empty"]
    return [
        *_HISTORY_RULES[api](body, model),
        *limit_violations(api, body, model, route, max_images, max_request_bytes),
    ]
