"""Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from typing import Any

import pybase64

from snapcompact.formats.adapter import Adapter, blocks_of, caller_of, result_parts, string, unknown
from snapcompact.formats.codec import Json, plain
from snapcompact.formats.flatten import readable
from snapcompact.formats.metadata import metadata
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

    def without_lost_citations(self, messages: Sequence[Json]) -> Sequence[Json]:
        # A citation of a search that is gone is a 400. Any other counts sources from the start
        # of the request, so that it would now name the wrong one.
        found_urls: set[str] = set()
        cleaned = []
        for message in messages:
            blocks, is_changed = [], False
            for block in blocks_of(message.get("content")):
                if block["type"] == "web_search_tool_result":
                    found_urls.update(_urls(block.get("content")))
                elif block["type"] == "text" and not found_urls >= _urls(block.get("citations")):
                    block = {key: value for key, value in block.items() if key != "citations"}
                    is_changed = True
                blocks.append(block)
            cleaned.append({**message, "content": blocks} if is_changed else message)
        return cleaned

    def image_block(self, png: bytes, detail: str | None) -> Json:
        data = pybase64.b64encode_as_string(png)
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {"type": "image", "source": source}

    def with_result(
        self, message: Json, slot: int, text: str, images: list[Json]
    ) -> tuple[Json, list[Json]]:
        content = list(message["content"])
        result = content[slot]
        others = [
            block
            for block in blocks_of(result.get("content"))
            if block["type"] == "browser_state" or isinstance(_part(block), Attachment)
        ]
        # A failed result may hold only text, so its pages follow the round's results.
        inside, after = ([], images) if _has_failed(result) else (images, [])
        content[slot] = {**result, "content": [self.text_block(text), *inside, *others]}
        return {**message, "content": content}, after

    def tool_definition(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def tool_result(self, tool_call: Json, text: str, *, failed: bool) -> Json:
        result = {"type": "tool_result", "tool_use_id": tool_call["id"], "content": text}
        return {**result, "is_error": True} if failed else result

    def _read(self, message: Json) -> Turn:
        role = message["role"]
        if role not in ("user", "assistant", "system"):
            raise KeyError("role")
        turn = Turn(role, [])
        for slot, block in enumerate(blocks_of(message.get("content"))):
            if block["type"] == "tool_result":
                inner = blocks_of(block.get("content"))
                is_anchor = any(child["type"] in _ANCHORS for child in inner)
                # Tool references may not be mixed with the text and pages that would replace them.
                result = _result(block, None if is_anchor else slot)
                turn.parts += result_parts(result, (p for child in inner for p in _parts(child)))
            else:
                is_anchor = block["type"] in _ANCHORS
                turn.parts += _parts(block)
            if is_anchor:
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


def _urls(sources: Any) -> set[str]:
    items = sources if isinstance(sources, list | tuple) else ()
    return {str(item.get("url")) for item in items if isinstance(item, dict)}


def _has_failed(result: Json) -> bool:
    return bool(result.get("is_error")) or result.get("status") == "failed"


def _result(block: Json, slot: int | None) -> Result:
    is_running = block.get("status") == "running"
    return Result(string(block["tool_use_id"]), "", _has_failed(block), is_running, slot=slot)


def _parts(block: Json) -> list[Part]:
    """The block, then its metadata or its attachments: a document's images, or a fetched PDF."""
    inner: Sequence[Json] = ()
    if block["type"] == "document":
        inner = blocks_of(block["source"].get("content"))
    elif block["type"] == "web_fetch_tool_result" and block["content"].get("content"):
        inner = [block["content"]["content"]]
    elif "citations" in block or "server_name" in block:
        part = _part(block)
        keys = ("citations", "server_name") if isinstance(part, Prose | Call) else ()
        return [part, *metadata(block, keys)]
    else:
        return [_part(block)]
    return [_part(block), *(part for part in map(_part, inner) if isinstance(part, Attachment))]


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
        call_id, name = string(block["id"]), string(block["name"])
        return Call(call_id, name, block.get("input", {}), caller_id=caller_of(block, "tool_id"))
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
