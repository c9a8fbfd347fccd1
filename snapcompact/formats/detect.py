"""Tells the four APIs apart."""

from collections.abc import Sequence
from typing import Any

from snapcompact.apis import APIS, Api
from snapcompact.errors import InvalidInputError
from snapcompact.formats.adapter import Adapter
from snapcompact.formats.anthropic import Anthropic
from snapcompact.formats.codec import Json
from snapcompact.formats.gemini import Gemini
from snapcompact.formats.openai_chat import OpenAIChat
from snapcompact.formats.openai_responses import OpenAIResponses

_ADAPTERS: dict[str, Adapter] = {
    adapter.api: adapter for adapter in (Anthropic(), OpenAIChat(), OpenAIResponses(), Gemini())
}
_RESPONSES_FIELDS = ("input", "previous_response_id", "conversation")
_ANTHROPIC_FIELDS = (
    "anthropic_version",
    "context_management",
    "output_config",
    "stop_sequences",
    "system",
)
_CHAT_FIELDS = (
    "frequency_penalty",
    "functions",
    "max_completion_tokens",
    "n",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stream_options",
)
_CHAT_BLOCKS = ("image_url", "video_url", "audio_url", "input_audio", "file", "refusal")


def adapter_for(api: str) -> Adapter:
    if api not in APIS:
        raise InvalidInputError(
            f"unknown api {api!r:.40}; use one of {', '.join(APIS)}", field="api"
        )
    return _ADAPTERS[api]


def detect_api(body: Json, *, prefer: Api | None = None) -> Api:
    """Goes by the body's shape. Plain `messages` suit two APIs; then `prefer` decides."""
    if "contents" in body:
        return "gemini"
    if "messages" not in body:
        if any(field in body for field in _RESPONSES_FIELDS):
            return "openai-responses"
        raise InvalidInputError(
            "the request has no `messages`, `input` or `contents`; send a vendor's request body",
            field="request",
        )
    if found := _by_messages(_items(body["messages"])):
        return found
    for tool in _items(body.get("tools")):
        if _get(tool, "function") or _get(tool, "input_schema"):
            return "openai-chat" if _get(tool, "function") else "anthropic"
    if any(field in body for field in _ANTHROPIC_FIELDS):
        return "anthropic"
    if any(field in body for field in _CHAT_FIELDS):
        return "openai-chat"
    model = str(body.get("model"))
    is_claude = prefer == "anthropic" if prefer else "claude" in model
    # Only gateways put the vendor before the name, and they speak Chat.
    return "anthropic" if is_claude and "anthropic/claude" not in model else "openai-chat"


def detect_call_api(tool_call: Any) -> Api:
    kind = _get(tool_call, "type")
    if kind == "tool_use":
        return "anthropic"
    if kind == "function_call":
        return "openai-responses"
    return "openai-chat" if _get(tool_call, "function") else "gemini"


def _by_messages(messages: Sequence[Any]) -> Api | None:
    if messages and _get(messages[0], "role") == "system":
        return "openai-chat"
    for message in messages:
        if not isinstance(message, dict):
            message = getattr(message, "__dict__", {})
        if message.get("role") in ("tool", "developer") or message.get("tool_calls"):
            return "openai-chat"
        for block in _items(message.get("content")):
            if (kind := _get(block, "type")) != "text":
                return "openai-chat" if kind in _CHAT_BLOCKS else "anthropic"
    return None


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (list, tuple)) else ()


def _get(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
