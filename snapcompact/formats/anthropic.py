"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from typing import Any

import pybase64

from snapcompact.formats.adapter import Adapter, blocks_of, result_parts, string, unknown
from snapcompact.formats.codec import Json, plain
from snapcompact.formats.flatten import readable
from snapcompact.formats.transcript import (
    Attachment,
    Call,
    Data,
    Part,
    Prose,
    Result,
    Thinking,
    Turn,
)

_THINKING = ("thinking", "redacted_thinking")
# Each of these changes how the server reads what follows, or which tools are loaded.
_ANCHORS = {
    "compaction",
    "container_upload",
    "fallback",
    "mcp_tool_listing",
    "tool_addition",
    "tool_reference",
    "tool_removal",
    "tool_search_tool_result",
}
# Claude Code's first system block can change on every turn, and the model never sees it.
_BILLING_LINE = "x-anthropic-billing-header:"


class Anthropic(Adapter):
    api = "anthropic"
    history_key = "messages"
    preamble_keys = ("system", "tools", "output_config")
    system_needs_assistant_next = True

    def preamble(self, body: Json) -> str:
        system = plain(body.get("system"))
        if isinstance(system, list):
            system = [block for block in system if _BILLING_LINE not in str(block)[:200]]
        return super().preamble({**body, "system": system})

    def held_by_server(self, body: Json, history: Sequence[Any]) -> str | None:
        thread = body.get("thread")
        starts_here = isinstance(thread, dict) and thread.get("type") == "create"
        return "thread" if thread and not starts_here else None

    def needs_opening_thinking(self, body: Json) -> bool:
        thinking = body.get("thinking")
        return isinstance(thinking, dict) and thinking.get("type") == "enabled"

    def without_thinking(self, message: Json) -> Json | None:
        content = [block for block in message["content"] if block["type"] not in _THINKING]
        return {**message, "content": content} if content else None

    def image_block(self, png: bytes, detail: str | None) -> Json:
        data = pybase64.b64encode_as_string(png)
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {"type": "image", "source": source}

    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        content = list(message["content"])
        others = [
            block
            for block in blocks_of(content[slot].get("content"))
            if block["type"] in _ANCHORS or isinstance(_part(block), Attachment)
        ]
        content[slot] = {**content[slot], "content": [self.text_block(text), *images, *others]}
        return {**message, "content": content}, []

    def tool_definition(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json:
        result = {"type": "tool_result", "tool_use_id": tool_call["id"], "content": text}
        return {**result, "is_error": True} if failed else result

    def _read(self, message: Json) -> Turn:
        role = message["role"]
        if role not in ("user", "assistant", "system"):
            raise KeyError(role)
        turn = Turn(role, [])
        for slot, block in enumerate(blocks_of(message.get("content"))):
            kinds = [block["type"]]
            if block["type"] == "tool_result":
                inner = blocks_of(block.get("content"))
                kinds = [child["type"] for child in inner]
                turn.parts += result_parts(_result(block, slot), map(_part, inner))
            else:
                turn.parts.append(_part(block))
            if role != "system" and not _ANCHORS.isdisjoint(kinds):
                turn.stay = "anchored"
        if role == "system":
            if message.get("output_config"):
                turn.parts.append(unknown("output_config", message["output_config"]))
            is_text = all(isinstance(part, Prose) for part in turn.parts)
            is_spent = is_text and message.get("clear_at") == "next_user_message"
            turn.stay = None if is_spent else "floating"
        return turn

    def _read_call(self, tool_call: Json) -> Part:
        return _part(tool_call)


def _result(block: Json, slot: int | None) -> Result:
    status = block.get("status")
    failed = bool(block.get("is_error")) or status == "failed"
    return Result(string(block["tool_use_id"]), "", failed, status == "running", slot=slot)


def _part(block: Json) -> Part:
    kind = string(block["type"])
    if kind == "text":
        return Prose(string(block["text"]))
    if kind in _THINKING:
        sealed = block.get("signature") or block.get("data")
        return Thinking(string(block.get("thinking")), len(string(sealed)))
    if kind in ("image", "document"):
        return _source(kind, block)
    if kind.endswith("tool_use"):
        return Call(string(block["id"]), string(block["name"]), block.get("input", {}))
    if kind.endswith("_tool_result"):
        result, content = _result(block, None), block.get("content", "")
        result.text, result.sealed_chars = readable(content)
        if isinstance(content, dict):
            result.failed = "error_code" in content or bool(content.get("return_code"))
        return result
    return unknown(kind, block)


def _source(kind: str, block: Json) -> Part:
    source = block["source"]
    if source.get("type") in ("text", "content"):
        return Data(kind, "\n".join(_document_texts(block)))
    media_type = string(source.get("media_type")) or kind
    reference = string(source.get("url") or source.get("file_id"))
    return Attachment(media_type, string(source.get("data")), reference, block=block)


def _document_texts(block: Json) -> Iterator[str]:
    source = block["source"]
    yield from (string(block[key]) for key in ("title", "context") if block.get(key))
    for child in blocks_of(source.get("data") or source.get("content")):
        yield string(child["text"]) if child["type"] == "text" else f"[{child['type']}]"
