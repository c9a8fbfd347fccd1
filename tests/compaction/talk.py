"""Small conversations in each API's form, and ways to look at what comes back."""

import copy
import json

import snapcompact
from snapcompact.formats.markers import without_markers
from tests.support import rules
from tests.support.histories import filler

MODELS = {
    "anthropic": "claude-fable-5",
    "openai-chat": "gpt-5.5",
    "openai-responses": "gpt-5.5",
    "gemini": "gemini-3.8-flash",
}
HISTORY_KEYS = {"openai-responses": "input", "gemini": "contents"}
TASK = "Fix the parser, and never touch setup.py."


def say(api, text, role="user"):
    if api == "gemini":
        return {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
    return {"role": role, "content": text}


def tool_round(api, number, result, name="read", **arguments):
    call_id, arguments = f"call_{number}", arguments or {"path": f"src/file_{number}.py"}
    if api == "anthropic":
        call = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    if api == "gemini":
        call = {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "c2ln"}
        answer = {"functionResponse": {"name": name, "response": {"output": result}}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]
    function = {"name": name, "arguments": json.dumps(arguments)}
    if api == "openai-responses":
        return [
            {"type": "function_call", "call_id": call_id, **function},
            {"type": "function_call_output", "call_id": call_id, "output": result},
        ]
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def rounds(count, api="anthropic", chars=3000, first=0):
    numbers = range(first, first + count)
    return [message for n in numbers for message in tool_round(api, n, filler(n, chars))]


def request(messages, api="anthropic", **fields):
    limit = {"max_tokens": 1024} if api == "anthropic" else {}
    return {"model": MODELS[api], **limit, HISTORY_KEYS.get(api, "messages"): messages, **fields}


def loop(count, api="anthropic", chars=3000, **fields):
    """One prompt, then an unbroken tool loop."""
    return request([say(api, TASK), *rounds(count, api, chars)], api, **fields)


def with_history(api, body, messages):
    return {**body, HISTORY_KEYS.get(api, "messages"): messages}


def image(data):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def thinking(text="Let me see."):
    return {"type": "thinking", "thinking": text, "signature": "c2lnbmVk"}


def compact(body, **options):
    """Also checks what must hold for every answer."""
    untouched = copy.deepcopy(body)
    result = snapcompact.compact(body, **options)
    assert body == untouched
    report = result.report
    limits = {
        key: options.get(key) for key in ("model", "route", "max_images", "max_request_bytes")
    }
    if not options.get("dry_run"):
        assert rules.violations(report.api, result.request, **limits) == []
    assert report.tokens_after <= (options.get("budget_tokens") or report.tokens_after)
    assert report.applied or result.request is body
    return result


def blocks_of(message):
    content = message.get("content") or message.get("parts") or []
    return [{"text": content}] if isinstance(content, str) else content


def user_text(body):
    """All that a model would take for the user's own text."""
    messages = [message for message in rules.history(body) if message.get("role") == "user"]
    return "\n".join(b["text"] for message in messages for b in blocks_of(message) if "text" in b)


def pages_in(api, body):
    return [found.data for found in rules.images(api, body)]


def drawn_text(archive):
    """What the pages of an archive say, row after row."""
    layouts = (archive.layout(number + 1) for number in range(archive.summary().pages))
    return "".join(row.text for layout, index in layouts for row in layout.rows(index))


def omitted(report, what):
    return [turn for item in report.omitted if item.what == what for turn in item.turns]


def is_prefix(earlier, later):
    earlier, later = without_markers(rules.history(earlier)), without_markers(rules.history(later))
    return later[: len(earlier)] == earlier


def request_ends(messages):
    """The lengths at which an agent would have called the model."""

    def is_model(item):
        kind = item.get("type", "message")
        is_item = kind != "message" and not kind.endswith("_output")
        return is_item or item.get("role") in ("assistant", "model")

    spoken = list(map(is_model, messages))
    ends = [i for i in range(1, len(messages)) if spoken[i] and not spoken[i - 1]]
    return [*ends, len(messages)]


def replay(api, body, *, as_harness, step=1, **options):
    """Yields each turn's answer, for a caller that stores our output or resends its own."""
    messages, held, sent = rules.history(body), [], 0
    for end in request_ends(messages)[::-step][::-1]:
        history = [*held, *messages[sent:end]] if as_harness else messages[:end]
        result = snapcompact.compact(with_history(api, body, history), **options)
        held, sent = rules.history(result.request), end
        yield result
