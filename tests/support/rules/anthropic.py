"""History rules of Anthropic's Messages API."""

import re
from typing import NamedTuple

from .binding import THINKING, blocks, stale_thinking
from .media import parts

_ASSISTANT_ONLY = {*THINKING, "tool_use", "server_tool_use", "mcp_tool_use"}
_USER_ONLY = {"tool_result", "image", "document"}


class Turn(NamedTuple):
    index: int
    role: str
    blocks: list

    def of_type(self, kind):
        return [block for block in self.blocks if block.get("type") == kind]


def claude_version(model):
    found = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def binds_thinking(model):
    return claude_version(model) >= (5, 1)


def violations(body, model):
    turns = _merged(body["messages"])
    yield from _content(body["messages"])
    yield from _order(turns, model)
    yield from _tool_pairs(turns)
    yield from _sources(turns)
    yield from _cache_markers(body)
    thinking = body.get("thinking") or {}
    if thinking.get("type") == "enabled":
        yield from _manual_thinking(turns)
    on_mismatch = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior")
    if binds_thinking(model) and on_mismatch != "drop_block":
        yield from stale_thinking(body)


def _merged(messages):
    """The API joins neighbours of the same role."""
    turns = []
    for index, message in enumerate(messages):
        if not turns or turns[-1].role != message["role"]:
            turns.append(Turn(index, message["role"], []))
        turns[-1].blocks.extend(blocks(message.get("content")))
    return turns


def _content(messages):
    for index, message in enumerate(messages):
        role = message["role"]
        if role not in ("user", "assistant", "system"):
            yield f"messages.{index}.role: unexpected role {role!r}"
        if not message.get("content") and role != "system":
            yield f"messages.{index}: all messages must have non-empty content"
        for block in blocks(message.get("content")):
            kind = block.get("type")
            if kind in _ASSISTANT_ONLY and role != "assistant":
                yield f"messages.{index}: `{kind}` blocks can only be in `assistant` messages"
            if kind in _USER_ONLY and role != "user":
                yield f"messages.{index}: `{kind}` blocks can only be in `user` messages"
            if kind == "thinking" and not block.get("signature"):
                yield f"messages.{index}: Invalid `signature` in `thinking` block"
            if kind in THINKING and block.get("cache_control"):
                yield f"messages.{index}: cache_control cannot be set on `{kind}` blocks"
            inner = parts(block.get("content")) if kind == "tool_result" else [block]
            if any(part.get("type") == "text" and not part["text"].strip() for part in inner):
                yield f"messages.{index}: text content blocks must contain non-whitespace text"
            if kind == "tool_result" and "status" in block and "is_error" in block:
                yield f"messages.{index}: `status` and `is_error` cannot be sent together"
            kinds = {part.get("type") for part in inner}
            if (block.get("is_error") or block.get("status") == "failed") and kinds - {"text"}:
                yield f"messages.{index}: all content must be type `text` if `is_error` is true"
            if "tool_reference" in kinds and len(kinds) > 1:
                yield f"messages.{index}: Tool definitions cannot be mixed with other content"


def _order(turns, model):
    first, last = turns[0], turns[-1]
    if first.role != "user" and not first.of_type("compaction"):
        yield 'messages: first message must use the "user" role'
    paused = last.of_type("server_tool_use") or last.of_type("compaction")
    if last.role == "assistant" and claude_version(model) >= (4, 6) and not paused:
        yield "This model does not support prefill. The conversation must end with a user message."
    for before, turn, after in zip(turns, turns[1:], [*turns[2:], None], strict=False):
        if turn.role == "system" and (before.role != "user" or (after and after.role == "user")):
            yield (
                f"messages.{turn.index}: a `system` message must follow a `user` message "
                "and precede an `assistant` message or the end"
            )


def _tool_pairs(turns):
    used, awaited, running, server_calls = set(), set(), set(), set()
    for turn in turns:
        results = turn.of_type("tool_result")
        if turn.blocks[: len(results)] != results:
            yield f"messages.{turn.index}: `tool_result` blocks must come first in their message"
        for result in results:
            call_id = result["tool_use_id"]
            if call_id not in awaited and call_id not in running:
                yield (
                    f"messages.{turn.index}: unexpected `tool_use_id` found in `tool_result` "
                    f"blocks: {call_id}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message."
                )
            awaited.discard(call_id)
            (running.add if result.get("status") == "running" else running.discard)(call_id)
        if awaited:
            yield _unanswered(turn.index - 1, awaited)
        awaited = set()
        for block in turn.blocks:
            kind = block.get("type", "")
            if kind == "tool_use":
                if block["id"] in used:
                    yield f"messages.{turn.index}: `tool_use` ids must be unique"
                used.add(block["id"])
                awaited.add(block["id"])
            elif kind.endswith("_tool_use"):
                server_calls.add(block["id"])
            elif kind.endswith("_tool_result") and block["tool_use_id"] not in server_calls:
                yield f"messages.{turn.index}: `{kind}` block has no corresponding call"
    if awaited:
        yield _unanswered(turns[-1].index, awaited)


def _sources(turns):
    """What a citation or a program's call points at must come before it."""
    seen = set()
    for turn in turns:
        for block in turn.blocks:
            seen.add(block.get("id"))
            if block.get("type") == "web_search_tool_result":
                seen.update(found["url"] for found in parts(block["content"]))
            if any(
                cited.get("url") not in seen
                for cited in parts(block.get("citations"))
                if "url" in cited
            ):
                yield f"messages.{turn.index}: Could not find search result for citation index"
            if (program := (block.get("caller") or {}).get("tool_id")) and program not in seen:
                yield f"messages.{turn.index}: the `caller` of a `tool_use` block was not found"


def _unanswered(index, call_ids):
    return (
        f"messages.{index}: `tool_use` ids were found without `tool_result` blocks "
        f"immediately after: {', '.join(sorted(call_ids))}"
    )


def _manual_thinking(turns):
    """An open tool loop is one assistant turn, and must begin with thinking."""
    opening = None
    for turn in turns:
        if turn.role == "user" and not turn.of_type("tool_result"):
            opening = None
        elif turn.role == "assistant":
            opening = opening or turn
    if opening and opening.blocks and opening.blocks[0].get("type") not in THINKING:
        yield (
            f"messages.{opening.index}.content.0.type: Expected `thinking` or "
            "`redacted_thinking`. When `thinking` is enabled, a final `assistant` message must "
            "start with a thinking block."
        )


def _cache_markers(body):
    holders = [*parts(body.get("tools")), *parts(body.get("system"))]
    for message in body["messages"]:
        for block in parts(message.get("content")):
            holders += [*parts(block.get("content")), block]
    markers = [
        holder["cache_control"] for holder in [*holders, body] if holder.get("cache_control")
    ]
    if len(markers) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {len(markers)}."
    lifetimes = [marker.get("ttl", "5m") for marker in markers]
    if lifetimes != sorted(lifetimes):  # "1h" sorts before "5m"
        yield "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
