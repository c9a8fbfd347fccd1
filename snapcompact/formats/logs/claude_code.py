"""Claude Code: `~/.claude/projects/<project>/<session>.jsonl`, a tree of records."""

from collections import deque

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import branch, fields, no_conversation, objects, string
from snapcompact.formats.logs.messages_body import MessagesBody

# Our own field, on the reply that the prompts came before.
_DELIVERED = "snapcompact:delivered_prompts"


def recognises(record: Json) -> bool:
    match record:
        case {"type": "user" | "assistant", "uuid": str(), "message": {"role": _}}:
            return True
    return False


def read(records: list[Json]) -> Json:
    body, model = MessagesBody(), ""
    for record in _live_records(records):
        for prompt in record.get(_DELIVERED, ()):
            body.add_user(prompt)
        match record:
            case {"isCompactSummary": True} if body.messages:
                pass  # The turns that it summarises have been read in full.
            case {"type": "user", "message": {"content": content}}:
                body.add_user(content)
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                pass  # The program's own notices, such as API errors; no model wrote them.
            case {"type": "assistant", "message": {"content": content} as message}:
                body.add_assistant(content, reply_id=_reply_id(record))
                model = string(message.get("model")) or model
            case {"attachment": {"type": "queued_command", "prompt": prompt}}:
                body.add_user(prompt)
    if not body.messages:
        raise no_conversation("Claude Code")
    return body.finish(model)


def _live_records(records: list[Json]) -> list[Json]:
    """The records on the branch that ends at the newest message, in the order written."""
    # A sub-agent's own file holds nothing but its side chain.
    if any(recognises(record) and not _is_sub_agent(record) for record in records):
        records = [record for record in records if not _is_sub_agent(record)]
    _note_delivered_prompts(records)
    nodes, parents = _tree(records)
    leaf = next((i for i in reversed(range(len(nodes))) if _is_said(nodes[i])), -1)
    live = set(branch(parents, leaf))
    if len(live) == len(nodes):
        return nodes

    # Parallel calls fork the tree: parts of a reply, and their results, hang beside the branch.
    reply_ids = {_reply_id(nodes[i]) for i in live} - {""}
    call_ids: set[str] = set()
    for position, node in enumerate(nodes):
        blocks = objects(fields(node.get("message")).get("content"))
        if _reply_id(node) in reply_ids:
            live.add(position)
        if position in live:
            call_ids.update(string(b.get("id")) for b in blocks if b.get("type") == "tool_use")
        elif any(string(block.get("tool_use_id")) in call_ids for block in blocks):
            live.add(position)
    return [nodes[position] for position in sorted(live)]


def _tree(records: list[Json]) -> tuple[list[Json], list[int]]:
    nodes: list[Json] = []
    parents: list[int] = []
    positions: dict[str, int] = {}
    for record in records:
        uuid = string(record.get("uuid"))
        if uuid in positions:
            nodes[positions[uuid]] = nodes[positions[uuid]] | record
        elif uuid:
            # Links to records that were never written are common, above all at a compaction
            # boundary. Such a record continues from the one before it.
            previous = len(nodes) - 1
            link = string(record.get("parentUuid") or record.get("logicalParentUuid"))
            starts_over = bool(nodes) and _replaces_first_prompt(record, nodes[previous])
            parents.append(-1 if starts_over else positions.get(link, previous))
            positions[uuid] = len(nodes)
            nodes.append(record)
    return nodes, parents


def _replaces_first_prompt(record: Json, previous: Json) -> bool:
    match record:
        case {"type": "user", "parentUuid": None} if not record.get("isCompactSummary"):
            return record.get("sessionId") == previous.get("sessionId")
    return False


def _note_delivered_prompts(records: list[Json]) -> None:
    """Older versions log a prompt typed mid-turn only as it enters and leaves the queue."""
    has_attachments = any(_is_queued_prompt(record) for record in records)
    queue: deque[str] = deque()
    delivered: list[str] = []
    for record in records:
        match record.get("type"), record.get("operation"):
            case "queue-operation", "enqueue":
                queue.append(string(record.get("content")))
            case "queue-operation", "popAll":
                queue.clear()
            case "queue-operation", str(operation) if queue:
                prompt = queue.popleft()
                if operation == "remove" and not has_attachments:
                    delivered.append(prompt)
            case "assistant", _ if delivered:
                record[_DELIVERED], delivered = delivered, []


def _is_sub_agent(record: Json) -> bool:
    return bool(record.get("isSidechain") or record.get("parent_tool_use_id"))


def _is_queued_prompt(record: Json) -> bool:
    return "attachment" in record and fields(record["attachment"]).get("type") == "queued_command"


def _is_said(record: Json) -> bool:
    return recognises(record) or _is_queued_prompt(record)


def _reply_id(record: Json) -> str:
    return string(fields(record.get("message")).get("id"))
