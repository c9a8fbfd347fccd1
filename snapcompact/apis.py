"""The request formats that snapcompact reads and writes."""

from typing import Literal, get_args

Api = Literal["anthropic", "openai-chat", "openai-responses", "gemini"]
APIS: tuple[Api, ...] = get_args(Api)
