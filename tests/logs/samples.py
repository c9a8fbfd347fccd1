"""Made-up logs of each agent, and the records to make more from."""

import json

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4"
    "2mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def text(words):
    return {"type": "text", "text": words}


def claude(role, uuid, parent, content, *, reply=None, **extra):
    message = {"role": role, "content": content}
    if role == "assistant":
        message |= {"id": reply or f"msg_{uuid}", "model": "claude-fable-5"}
    record = {"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s"}
    return record | {"message": message} | extra


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls"}}


def result(call_id, content, **extra):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content} | extra


def codex(kind, **payload):
    return {"type": "response_item", "payload": {"type": kind} | payload}


def codex_says(role, words):
    kind = "output_text" if role == "assistant" else "input_text"
    return codex("message", role=role, content=[{"type": kind, "text": words}])


def gemini(kind, message_id, content, **extra):
    return {"id": message_id, "type": kind, "content": content} | extra


def gemini_call(call_id, output, **extra):
    response = {"functionResponse": {"id": call_id, "name": "ls", "response": {"output": output}}}
    return {"id": call_id, "name": "ls", "args": {}, "result": [response]} | extra


def pi(role, entry_id, parent, content, **extra):
    message = {"role": role, "content": content, "timestamp": 1} | extra
    return {"type": "message", "id": entry_id, "parentId": parent, "message": message}


def pi_round(api, model):
    call = {"type": "toolCall", "id": "call_1|fc_1", "name": "read", "arguments": {"path": "a"}}
    image = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
    return [
        {"type": "session", "id": "s", "cwd": "/repo"},
        pi("user", "1", None, [text("Look at é")]),
        pi("assistant", "2", "1", [call], api=api, model=model),
        pi("toolResult", "3", "2", [text("denied"), image], toolCallId="call_1|fc_1", isError=True),
        pi("assistant", "4", "3", [text("It failed.")], api=api, model=model),
    ]


GEMINI_HEADER = {"sessionId": "s", "projectHash": "p"}

LOGS = {
    "claude-code": [
        {"type": "file-history-snapshot", "snapshot": {}},
        claude("user", "1", None, "List é"),
        claude("assistant", "2", "1", [{"type": "thinking", "thinking": "hm"}], reply="m"),
        claude("assistant", "3", "2", [use("a")], reply="m"),
        claude("assistant", "4", "3", [use("b")], reply="m"),
        {"type": "progress", "uuid": "5", "parentUuid": "4", "data": {"output": "half"}},
        claude("user", "6", "3", [result("a", "first")]),
        {"type": "queue-operation", "operation": "enqueue", "content": "and hurry"},
        {"type": "queue-operation", "operation": "remove"},
        claude("user", "7", "5", [result("b", [text("second")], is_error=True)]),
        claude("assistant", "8", "7", [text("Done.")]),
    ],
    "codex": [
        {"type": "session_meta", "payload": {"base_instructions": {"text": "Be brief."}}},
        {"type": "turn_context", "payload": {"model": "gpt-5.5"}},
        codex_says("user", "List é"),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "List é"}},
        codex("reasoning", id="rs_1", summary=[]),
        codex("function_call", id="fc_1", call_id="a", name="ls", arguments="{}"),
        codex("custom_tool_call", call_id="b", name="apply_patch", input="*** Begin"),
        codex("function_call_output", call_id="a", output="first"),
        codex_says("user", "Stop"),
        codex_says("assistant", "Stopped."),
    ],
    "gemini-cli": [
        GEMINI_HEADER,
        gemini("user", "1", [{"text": "List é"}]),
        gemini("gemini", "2", "", model="gemini-3.8-flash"),
        {"$set": {"lastUpdated": "now"}},
        gemini("gemini", "2", "", model="gemini-3.8-flash", toolCalls=[gemini_call("a", "first")]),
        gemini("info", "3", "Update available"),
        gemini("gemini", "4", "Done."),
    ],
    "pi-anthropic": pi_round("anthropic-messages", "claude-fable-5"),
    "pi-openai": pi_round("openai-responses", "gpt-5.5"),
}
