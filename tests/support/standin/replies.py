"""Scripted replies and errors, spelled as each API spells them."""

import base64
import json
import threading
from dataclasses import dataclass, field

from tests.support.rules import thinking_signature


@dataclass
class Reply:
    text: str | None = None
    calls: list[tuple[str, dict]] = field(default_factory=list)
    thinking: str | None = None
    # Default: the stand-in's own count. The two cache figures are parts of it.
    input_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 7
    # The answer stops after its first event (before it, when not streaming) until this is set.
    hold: threading.Event | None = None


@dataclass
class Raw:
    """Any HTTP answer at all."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_answer(payload, status=200):
    return Raw(status, json.dumps(payload).encode(), {"content-type": "application/json"})


def error(api, message, *, status=400, code=None):
    if api == "anthropic":
        kind = "request_too_large" if status == 413 else "invalid_request_error"
        return json_answer({"type": "error", "error": {"type": kind, "message": message}}, status)
    if api == "gemini":
        detail = {"code": status, "message": message, "status": "INVALID_ARGUMENT"}
    else:
        detail = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return json_answer({"error": detail}, status)


def too_long(api, tokens, window):
    message = {
        "anthropic": f"prompt is too long: {tokens} tokens > {window} maximum",
        "openai-chat": f"This model's maximum context length is {window} tokens. However, your "
        f"messages resulted in {tokens} tokens. Please reduce the length of the messages.",
        "openai-responses": "Your input exceeds the context window of this model. Please adjust "
        "your input and try again.",
        "gemini": f"The input token count ({tokens}) exceeds the maximum number of tokens "
        f"allowed ({window}).",
    }[api]
    return error(api, message, code="context_length_exceeded")


def _events(*payloads):
    return [f"event: {p['type']}\ndata: {json.dumps(p)}\n\n".encode() for p in payloads]


def failed_response_events(detail):
    """A streamed Responses call reports an overflow inside a 200."""
    response = {"id": "resp_failed", "object": "response", "output": [], "error": None}
    return _events(
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "response.in_progress", "response": response | {"status": "in_progress"}},
        {"type": "error", "error": detail},
        {"type": "response.failed", "response": response | {"status": "failed", "error": detail}},
    )


def _anthropic(reply, request, serial):
    content, deltas = [], []
    if reply.thinking is not None:
        signature = thinking_signature(request.body)
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
        thought = {"type": "thinking_delta", "thinking": reply.thinking}
        signed = {"type": "signature_delta", "signature": signature}
        deltas.append(({"thinking": "", "signature": ""}, [thought, signed]))
    if reply.text:
        content.append({"type": "text", "text": reply.text})
        deltas.append(({"text": ""}, [{"type": "text_delta", "text": reply.text}]))
    for k, (name, given) in enumerate(reply.calls):
        content.append(
            {"type": "tool_use", "id": f"toolu_{serial}_{k}", "name": name, "input": given}
        )
        typed = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        deltas.append(({"input": {}}, [typed]))
    usage = {
        "input_tokens": reply.input_tokens - reply.cache_read_tokens - reply.cache_write_tokens,
        "cache_read_input_tokens": reply.cache_read_tokens,
        "cache_creation_input_tokens": reply.cache_write_tokens,
        "output_tokens": reply.output_tokens,
    }
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": request.model}
    if not request.stream:
        return {**head, "content": content, **stop, "usage": usage}
    opening = {**head, "content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (block, (blank, changes)) in enumerate(zip(content, deltas, strict=True)):
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | blank}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in changes]
        events.append({"type": "content_block_stop", "index": index})
    closing = {
        "type": "message_delta",
        "delta": stop,
        "usage": {"output_tokens": reply.output_tokens},
    }
    return _events(*events, closing, {"type": "message_stop"})


def _chat(reply, request, serial):
    calls = [
        {
            "id": f"call_{serial}_{k}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for k, (name, given) in enumerate(reply.calls)
    ]
    usage = {
        "prompt_tokens": reply.input_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cache_read_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    head = {"id": f"chatcmpl-{serial}", "created": 1, "model": request.model}
    message = {"role": "assistant", "content": reply.text}
    finish = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not request.stream:
        choice = {**finish, "message": message | ({"tool_calls": calls} if calls else {})}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [message, *({"tool_calls": [{"index": k, **c}]} for k, c in enumerate(calls))]
    chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    chunks.append({"choices": [{**finish, "delta": {}}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        chunks = [*(chunk | {"usage": None} for chunk in chunks), {"choices": [], "usage": usage}]
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return [f"data: {line}\n\n".encode() for line in [*lines, "[DONE]"]]


def _responses(reply, request, serial):
    output = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"role": "assistant", "status": "completed", "content": content}
        output.append({"type": "message", "id": f"msg_{serial}", **message})
    for k, (name, given) in enumerate(reply.calls):
        call = {"call_id": f"call_{serial}_{k}", "name": name, "arguments": json.dumps(given)}
        output.append({"type": "function_call", "id": f"fc_{serial}_{k}", **call})
    if reply.thinking is not None:
        output[0]["id"] = f"{output[0]['id'].partition('_')[0]}_tied{serial}"
        reasoning = {"id": f"rs_tied{serial}", "summary": [], "encrypted_content": f"r{serial}"}
        output.insert(0, {"type": "reasoning", **reasoning})
    usage = {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {
            "cached_tokens": reply.cache_read_tokens,
            "cache_write_tokens": reply.cache_write_tokens,
        },
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    head = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": request.model}
    response = {**head, "status": "completed", "output": output, "usage": usage}
    if not request.stream:
        return response
    opening = {**head, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": opening}]
    for index, item in enumerate(output):
        for stage in ("added", "done"):
            kind = f"response.output_item.{stage}"
            events.append({"type": kind, "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": response})
    return _events(*(event | {"sequence_number": n} for n, event in enumerate(events)))


def _gemini(reply, request, serial):
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in reply.calls]
    if calls:
        calls[0]["thoughtSignature"] = base64.b64encode(b"signature %d" % serial).decode()
    parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    parts += ([{"text": reply.text}] if reply.text else []) + calls
    usage = {
        "promptTokenCount": reply.input_tokens,
        "cachedContentTokenCount": reply.cache_read_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }

    def answer(some_parts, **finish):
        candidate = {"content": {"role": "model", "parts": some_parts}, "index": 0, **finish}
        counted = usage if finish else {"promptTokenCount": reply.input_tokens}
        return {"candidates": [candidate], "usageMetadata": counted, "modelVersion": request.model}

    if not request.stream:
        return answer(parts, finishReason="STOP")
    chunks = [*(answer([part]) for part in parts[:-1]), answer(parts[-1:], finishReason="STOP")]
    return [f"data: {json.dumps(chunk)}\r\n\r\n".encode() for chunk in chunks]


# Each gives a JSON payload, or a list of server-sent events when the request streams.
SPELLINGS = {
    "anthropic": _anthropic,
    "openai-chat": _chat,
    "openai-responses": _responses,
    "gemini": _gemini,
}
