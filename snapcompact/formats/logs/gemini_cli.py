"""Gemini CLI: `~/.gemini/tmp/<project>/chats/session-*`, one object or a journal of changes."""

from typing import Any

from snapcompact.formats.codec import Json
from snapcompact.formats.logs.common import (
    LOG_END,
    LOG_START,
    NO_RESULT,
    UNKNOWN_TOOL,
    fields,
    no_conversation,
    objects,
    string,
)


def recognises(record: Json) -> bool:
    match record:
        case {"sessionId": str(), "projectHash": str()}:
            return True
        case {"type": "gemini", "id": str(), "content": _}:
            return True
    return False


def read(records: list[Json]) -> Json:
    messages = _replay_journal(records)
    contents: list[Json] = []
    model = ""
    all_parts = [_parts(message.get("content")) for message in messages]
    # Newer versions log results in the user message that follows, too or instead.
    for message, parts, later in zip(messages, all_parts, [*all_parts[1:], []], strict=False):
        said = [p for p in parts if "functionCall" not in p and "functionResponse" not in p]
        if message["type"] == "user":
            _add(contents, "user", said)
            continue
        model = string(message.get("model")) or model
        _add(contents, "model", said)
        calls = objects(message.get("toolCalls")) or objects([p.get("functionCall") for p in parts])
        if calls:
            _add(contents, "model", [{"functionCall": _call(call)} for call in calls])
            results = [_result(call, later) for call in calls]
            _add(contents, "user", [response for response, _ in results])
            _add(contents, "user", [part for _, media in results for part in media])
    if not contents:
        raise no_conversation("Gemini CLI")
    if contents[0]["role"] == "model":
        contents.insert(0, {"role": "user", "parts": [{"text": LOG_START}]})
    # Logs hold no thought signatures, which Gemini wants on every call since the last prompt.
    if contents[-1]["role"] == "model" or not any("text" in p for p in contents[-1]["parts"]):
        _add(contents, "user", [{"text": LOG_END}])
    return ({"model": model} if model else {}) | {"contents": contents}


def _replay_journal(records: list[Json]) -> list[Json]:
    """A message logged again replaces itself. Snapshots only add: one follows each compression,
    and lacks the turns before it."""
    messages: dict[str, Json] = {}

    def put(message: Json) -> None:
        messages[string(message.get("id")) or f"#{len(messages)}"] = message

    for record in records:
        match record:
            case {"messages": list(snapshot)} | {"$set": {"messages": list(snapshot)}}:
                for message in objects(snapshot):
                    put(message)
            case {"$rewindTo": str(first_undone)}:
                while first_undone in messages:
                    messages.popitem()
            case {"$patch": dict(patch)}:
                for update in [patch, *objects(patch.get("updates"))]:
                    _patch(messages.get(string(update.get("id")), {}), update)
            case {"type": str()}:
                put(record)
    return [message for message in messages.values() if message.get("type") in ("user", "gemini")]


def _patch(message: Json, update: Json) -> None:
    if "content" in update:
        message["content"] = update["content"]
    changes = {string(call.get("id")): call for call in objects(update.get("toolCalls"))}
    for call in objects(message.get("toolCalls")):
        call.update(changes.get(string(call.get("id")), {}))


def _parts(content: Any) -> list[Json]:
    """Content may be a string, a part, or a list of either. Thoughts and blanks are left out."""
    listed = content if isinstance(content, list) else [content]
    parts = objects([{"text": part} if isinstance(part, str) else part for part in listed])
    return [
        part
        for part in parts
        if part and not part.get("thought") and string(part.get("text", "no text")).strip()
    ]


def _identity(call: Json) -> Json:
    name = {"name": string(call.get("name")) or UNKNOWN_TOOL}
    return name | {"id": call["id"]} if string(call.get("id")) else name


def _call(call: Json) -> Json:
    return _identity(call) | {"args": fields(call.get("args"))}


def _result(call: Json, later: list[Json]) -> tuple[Json, list[Json]]:
    """The call's response part, and the images or documents that came with it."""
    own = _parts(call.get("result"))
    responses = objects([part.get("functionResponse") for part in own]) or [
        response
        for response in objects([part.get("functionResponse") for part in later])
        if _identity(response) == _identity(call)
    ]
    texts = "\n".join(part["text"] for part in own if "text" in part)
    failed = call.get("status") in ("error", "cancelled")
    match responses:
        case [{"response": dict()} as logged, *_]:
            response = {key: logged[key] for key in ("response", "parts") if key in logged}
            if texts:
                response["response"] = response["response"] | {"text": texts}
        case _ if texts and not failed:
            response = {"response": {"output": texts}}
        case _:
            response = {"response": {"error": texts or NO_RESULT}}
    media = [part for part in own if "inlineData" in part or "fileData" in part]
    return {"functionResponse": _identity(call) | response}, media


def _add(contents: list[Json], role: str, parts: list[Json]) -> None:
    if not parts:
        return
    if contents and role == contents[-1]["role"] == "model":
        contents[-1]["parts"] += parts
    else:
        contents.append({"role": role, "parts": parts})
