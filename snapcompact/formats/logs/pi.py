"""pi: `~/.pi/agent/sessions/<project>/*.jsonl`, a list (first format) or a tree of entries."""

import json
from typing import Any

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import (
    FAILED,
    blocks_of,
    branch,
    fields,
    no_conversation,
    string,
)
from snapcompact.formats.logs.messages_body import MessagesBody
from snapcompact.formats.logs.responses_body import responses_body


def recognises(record: Json) -> bool:
    match record:
        case {"type": "session", "id": str(), "cwd": str()}:
            return True
        case {"type": "message", "message": {"role": str(), "timestamp": int()}}:
            return True
    return False


def read(records: list[Json]) -> Json:
    """A Messages body if the last model was reached through Anthropic's API, else Responses."""
    body = MessagesBody()
    model = api = ""
    for entry in _live_entries(records):
        match fields(entry.get("message")) if entry.get("type") == "message" else entry:
            case {"role": "assistant", "content": content} as message:
                if blocks := _blocks(content):
                    body.add_assistant(blocks)
                    model, api = string(message.get("model")), string(message.get("api"))
            case {"role": "toolResult"} as message:
                result = {
                    "type": "tool_result",
                    "tool_use_id": _call_id(message.get("toolCallId")),
                    "content": _blocks(message.get("content")),
                    "is_error": message.get("isError"),
                }
                body.add_user([result])
            case {"role": "bashExecution"} as run if not run.get("excludeFromContext"):
                _add_shell_run(body, run)
            case {"role": str(), "content": content} | {
                "type": "custom_message",
                "content": content,
            }:
                body.add_user(_blocks(content))
            case {"type": "branch_summary", "summary": str(summary)}:
                body.add_user(f"[Summary of an abandoned branch]\n{summary}")
            case {"type": "compaction", "summary": str(summary)} if not body.messages:
                body.add_user(f"[Summary of earlier turns]\n{summary}")
    if not body.messages:
        raise no_conversation("pi")
    if not api or api.startswith(("anthropic", "bedrock")):
        return body.finish(model)
    items = [
        _item(m["role"], block) for m in body.finish(model)["messages"] for block in m["content"]
    ]
    return responses_body(model, items)


def _live_entries(records: list[Json]) -> list[Json]:
    entries = [record for record in records if record.get("type") != "session"]
    positions: dict[str, int] = {}
    parents = []
    for position, entry in enumerate(entries):
        is_root = entry.get("parentId", "") is None
        parents.append(
            -1 if is_root else positions.get(string(entry.get("parentId")), position - 1)
        )
        if entry_id := string(entry.get("id")):
            positions[entry_id] = position
    return [entries[position] for position in sorted(branch(parents, len(entries) - 1))]


def _call_id(logged: Any) -> str:
    """pi joins OpenAI's call id and item id with a bar."""
    return string(logged).partition("|")[0]


def _blocks(content: Any) -> list[Json]:
    blocks: list[Json] = []
    for block in blocks_of(content):
        match block:
            case {"type": "text", "text": str(text)}:
                blocks.append({"type": "text", "text": text})
            case {"type": "image", "data": str(data), "mimeType": str(media_type)}:
                source = {"type": "base64", "media_type": media_type, "data": data}
                blocks.append({"type": "image", "source": source})
            case {"type": "toolCall"}:
                call = {"name": block.get("name"), "input": block.get("arguments")}
                blocks.append({"type": "tool_use", "id": _call_id(block.get("id"))} | call)
    return blocks


def _add_shell_run(body: MessagesBody, run: Json) -> None:
    """A command that the user ran with `!`: as a call, so that its output is not their words."""
    call = {"id": "user_shell", "name": "user_shell", "input": {"command": run.get("command")}}
    body.add_assistant([{"type": "tool_use"} | call])
    failed = run.get("exitCode") or run.get("cancelled")
    result = {"tool_use_id": "user_shell", "content": run.get("output"), "is_error": failed}
    body.add_user([{"type": "tool_result"} | result])


def _item(role: str, block: Json) -> Json:
    match block["type"]:
        case "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False, separators=(",", ":"))
            call = {"call_id": block["id"], "name": block["name"], "arguments": arguments}
            return {"type": "function_call"} | call
        case "tool_result":
            # Responses has no flag for failure.
            failure = blocks_of(FAILED) if block.get("is_error") else []
            parts = [_part("user", part) for part in failure + blocks_of(block["content"])]
            is_text = all("text" in part for part in parts)
            output = "\n".join(part["text"] for part in parts) if is_text else parts
            return {
                "type": "function_call_output",
                "call_id": block["tool_use_id"],
                "output": output,
            }
    return {"type": "message", "role": role, "content": [_part(role, block)]}


def _part(role: str, block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "input_text" if role == "user" else "output_text", "text": block["text"]}
    url = "data:{media_type};base64,{data}".format_map(block["source"])
    return {"type": "input_image", "image_url": url, "detail": "auto"}
