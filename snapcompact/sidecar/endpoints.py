"""Recognises the HTTP requests that carry a conversation."""

import re
from dataclasses import dataclass

import httpx2

from snapcompact.apis import Api

_MODEL = r"(?P<model>[^/:]+)"
_GEMINI_METHOD = r":(?:generateContent|streamGenerateContent|(?P<count>countTokens))"
_PATHS: list[tuple[Api, re.Pattern[str]]] = [
    ("anthropic", re.compile(r"/v1/messages(?P<count>/count_tokens)?$")),
    ("openai-responses", re.compile(r"/responses(?P<count>/input_tokens)?$")),
    ("openai-chat", re.compile(r"/chat/completions$")),
    # /v1internal serves Gemini CLI's Google login.
    ("gemini", re.compile(rf"/(?:models/{_MODEL}|v1internal){_GEMINI_METHOD}$")),
    # Claude on Vertex.
    (
        "anthropic",
        re.compile(
            rf"/anthropic/models/(?:(?P<count>count-tokens)|{_MODEL}):(?:r|streamR)awPredict$"
        ),
    ),
]
_ROUTES_BY_HOST = {
    ".azure.com": "azure",
    "aiplatform.googleapis.com": "vertex",
    "openrouter.ai": "openrouter",
    "api.groq.com": "groq",
}


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    api: Api
    host: str
    route: str | None
    model: str | None  # when the path names it
    counts_tokens: bool


def recognise(method: str, url: httpx2.URL) -> Endpoint | None:
    if method != "POST":
        return None
    path, host = url.path, url.host
    for api, pattern in _PATHS:
        if found := pattern.search(path):
            named = found.groupdict()
            return Endpoint(
                api=api,
                host=host,
                route=next((r for end, r in _ROUTES_BY_HOST.items() if host.endswith(end)), None),
                model=named.get("model"),
                counts_tokens=bool(named.get("count")),
            )
    return None
