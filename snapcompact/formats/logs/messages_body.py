"""Builds a Messages body that obeys Anthropic's history rules, whatever state a log is in."""

import re
from typing import Any

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import (
    FAILED,
    LOG_END,
    LOG_START,
    NO_RESULT,
    UNKNOWN_TOOL,
    blocks_of,
    fields,
    string,
)

_MAX_TOKENS = 8192  # Required by the API, and in no log.
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")
# Thinking is signed against a system prompt and tools that the log does not hold, and a tool
# reference names a definition that it does not hold either.
_UNSENDABLE = ("thinking", "redacted_thinking", "tool_reference")


class MessagesBody:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self._replies: dict[str, int] = {}
        self._open_calls: dict[str, Json] = {}
        self._call_ids: set[str] = set()
        self._tools: dict[str, None] = {}

    def add_user(self, content: Any) -> None:
        for block in _sendable(content):
            if block["type"] == "tool_result":
                self._add_result(block)
            else:
                self.messages[self._last("user")]["content"].append(block)

    def add_assistant(self, content: Any, *, reply_id: str = "") -> None:
        """Pieces with one `reply_id` form one message, even with results logged between them."""
        blocks = _sendable(content)
        if not blocks:
            return
        if not self.messages:
            self.add_user(LOG_START)
        position = self._replies.get(reply_id) or self._last("assistant")
        if reply_id:
            self._replies[reply_id] = position
        for block in blocks:
            is_call = block["type"] == "tool_use"
            self.messages[position]["content"].append(
                self._open_call(block, position) if is_call else block
            )

    def finish(self, model: str) -> Json:
        if self.messages[-1]["role"] == "assistant":
            self.add_user(LOG_END)
        for message in self.messages:
            message["content"].sort(key=lambda block: block["type"] != "tool_result")
        body: Json = {"model": model} if model else {}
        if self._tools:
            body["tools"] = [{"name": n, "input_schema": {"type": "object"}} for n in self._tools]
        return body | {"max_tokens": _MAX_TOKENS, "messages": self.messages}

    def _last(self, role: str) -> int:
        if not self.messages or self.messages[-1]["role"] != role:
            self.messages.append({"role": role, "content": []})
        return len(self.messages) - 1

    def _open_call(self, block: Json, position: int) -> Json:
        """Gives the call a legal, unique id, and a failed result until its own turns up."""
        logged_id = string(block.get("id"))
        call_id = _NOT_IN_NAMES.sub("_", logged_id) or "call"
        while call_id in self._call_ids:
            call_id += f"_{len(self._call_ids)}"
        self._call_ids.add(call_id)
        name = _NOT_IN_NAMES.sub("_", string(block.get("name"))) or UNKNOWN_TOOL
        self._tools[name] = None

        result = {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": NO_RESULT,
            "is_error": True,
        }
        self._open_calls[logged_id] = result
        if position + 1 == len(self.messages):
            self._last("user")
        self.messages[position + 1]["content"].append(result)
        return {
            "type": "tool_use",
            "id": call_id,
            "name": name,
            "input": fields(block.get("input")),
        }

    def _add_result(self, block: Json) -> None:
        logged_id = string(block.get("tool_use_id"))
        if logged_id not in self._open_calls:
            self.add_assistant([{"type": "tool_use", "id": logged_id}])
        result = self._open_calls.pop(logged_id)
        failed = bool(block.get("is_error"))
        content = block.get("content")
        if not isinstance(content, str):
            content = _sendable(content)
            # A failed result may hold nothing but text, so this one says in words that it failed.
            if failed and any(part["type"] != "text" for part in content):
                content, failed = [*blocks_of(FAILED), *content], False
        # A failed result must not be empty.
        result["content"] = content or ("[No output.]" if failed else "")
        if not failed:
            del result["is_error"]


def _sendable(content: Any) -> list[Json]:
    return [
        {key: value for key, value in block.items() if key != "cache_control"}
        for block in blocks_of(content)
        if (kind := string(block.get("type")))
        and kind not in _UNSENDABLE
        and (kind != "text" or string(block.get("text")).strip())
    ]
