"""Codex: `~/.codex/sessions/<date>/rollout-*.jsonl`, Responses items among events."""

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import fields, no_conversation, objects, string
from snapcompact.formats.logs.responses_body import responses_body

# Reasoning is tied to the account that made it, and an item sent with its id needs its reasoning.
_SKIPPED_ITEMS = ("reasoning", "ghost_snapshot", "compaction", "compaction_summary")
_LOCAL_FIELDS = ("id", "internal_chat_message_metadata_passthrough", "end_turn")


def recognises(record: Json) -> bool:
    match record:
        case {"type": "session_meta" | "response_item", "payload": dict()}:
            return True
    return False


def read(records: list[Json]) -> Json:
    items: list[Json] = []
    prompts: list[int] = []
    model = instructions = ""
    for record in records:
        match record.get("type"), fields(record.get("payload")):
            case "response_item", {"type": str()} as item:
                if _is_prompt(item):
                    prompts.append(len(items))
                items += _sendable(item)
            case "compacted", summary if not prompts:
                # A summary is needed only when the turns that it replaced are in another file.
                text = {"type": "input_text", "text": summary.get("message")}
                fallback = [{"type": "message", "role": "user", "content": [text]}]
                for item in objects(summary.get("replacement_history")) or fallback:
                    items += _sendable(item)
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(count)}:
                if count > 0 and prompts:
                    del items[prompts[-count:][0] :], prompts[-count:]
            case "turn_context", {"model": str(model)}:
                pass
            case "session_meta", (
                {"base_instructions": {"text": str(instructions)}}
                | {"instructions": str(instructions)}
            ):
                pass
    if not items:
        raise no_conversation("Codex")
    return responses_body(model, items, instructions=instructions)


def _is_prompt(item: Json) -> bool:
    """Codex also sends its own context as user messages; a rollback does not count those."""
    own = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>")
    parts = objects(item.get("content"))
    return item.get("role") == "user" and not any(
        string(part.get("text")).lstrip().startswith(own) for part in parts
    )


def _sendable(logged: Json) -> list[Json]:
    kind = string(logged.get("type"))
    item = {k: v for k, v in logged.items() if k not in _LOCAL_FIELDS and v is not None}
    match item:
        case {"type": "message", "role": "user" | "assistant" | "developer" | "system"}:
            parts = objects(item.get("content"))
            item["content"] = [part for part in parts if part.get("text", "no text")]
            return [item] if item["content"] else []
        case {"output": {"content": str(output)}}:
            item["output"] = output
    return [] if kind in ("", "message", *_SKIPPED_ITEMS) else [item]
