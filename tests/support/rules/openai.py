"""History rules of OpenAI's Chat Completions and Responses APIs."""

from .media import parts

_CHAT_PARTS = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
    "function": set(),
}
_OUTPUT_PARTS = {"output_text", "refusal"}
_CLIENT_CALLS = {
    f"{tool}_call"
    for tool in ("function", "custom_tool", "computer", "shell", "local_shell", "apply_patch")
}


def chat_violations(body, model):
    awaited = []
    for index, message in enumerate(body["messages"]):
        role, content = message.get("role"), message.get("content")
        if role not in _CHAT_PARTS:
            yield f"messages[{index}].role: invalid value {role!r}"
            continue
        for part in parts(content):
            if part.get("type") not in _CHAT_PARTS[role]:
                yield f"messages[{index}]: {part.get('type')!r} is not allowed for role {role!r}"
        if content == [] or message.get("tool_calls") == []:
            yield f"messages[{index}]: empty array. Expected an array with minimum length 1."
        stands_alone = ("tool_calls", "function_call", "refusal", "audio")
        if content is None and role != "function" and not any(map(message.get, stands_alone)):
            yield f"messages[{index}].content: expected a string, got null."
        if role != "tool":
            yield from _unanswered(awaited)
            awaited = [call["id"] for call in message.get("tool_calls") or []]
        elif message.get("tool_call_id") in awaited:
            awaited.remove(message["tool_call_id"])
        else:
            yield (
                f"messages[{index}]: messages with role 'tool' must be a response to a "
                "preceeding message with 'tool_calls'."
            )
    yield from _unanswered(awaited)


def _unanswered(call_ids):
    if call_ids:
        yield (
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These did not have response messages: {', '.join(call_ids)}"
        )


def responses_violations(body, model):
    items = parts(body["input"])
    held_by_server = body.get("previous_response_id") or body.get("conversation")
    held_by_server = held_by_server or any(item.get("type") == "item_reference" for item in items)
    called, answered = {}, set()
    for index, item in enumerate(items):
        kind = item.get("type", "message")
        if kind == "message":
            yield from _message(index, item)
        elif kind == "reasoning":
            if index + 1 == len(items) or not _is_model_output(items[index + 1]):
                yield (
                    f"Item '{item.get('id')}' of type 'reasoning' was provided without its "
                    "required following item."
                )
        elif kind.endswith("_call"):
            called[item.get("call_id")] = kind
        elif kind.endswith("_call_output"):
            call_id = item.get("call_id") or item.get("id")
            answered.add(call_id)
            if call_id not in called and not held_by_server:
                yield f"No tool call found for {kind} with call_id {call_id}."
            for part in parts(item.get("output")):
                if kind == "function_call_output" and not part["type"].startswith("input_"):
                    yield f"input[{index}].output: invalid value {part['type']!r}"
        # Such an item is tied to the reasoning it came with; `histories` and the stand-in say
        # which by giving both the same id after the prefix.
        reasoning_id = "rs_" + (item.get("id") or "").partition("_")[2]
        tied = reasoning_id.startswith("rs_tied") and kind != "reasoning"
        if tied and (index == 0 or items[index - 1].get("id") != reasoning_id):
            yield (
                f"Item '{item['id']}' of type '{kind}' was provided without its required "
                f"'reasoning' item: '{reasoning_id}'."
            )
    for call_id, kind in called.items():
        if kind in _CLIENT_CALLS and call_id not in answered:
            yield f"No tool output found for {kind} {call_id}."


def _is_model_output(item):
    kind = item.get("type", "message")
    return item.get("role") == "assistant" if kind == "message" else not kind.endswith("_output")


def _message(index, item):
    role = item.get("role")
    if role not in ("user", "assistant", "system", "developer"):
        yield f"input[{index}].role: invalid value {role!r}"
    for part in parts(item.get("content")):
        kind = part.get("type", "")
        allowed = kind in _OUTPUT_PARTS if role == "assistant" else kind.startswith("input_")
        if not allowed or (kind == "input_image" and role != "user"):
            yield f"input[{index}].content: {kind!r} is not allowed for role {role!r}"
