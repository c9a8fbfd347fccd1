"""The checker itself: it accepts real requests, and each of its rules can fail."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import histories, png_base64
from tests.support.needs import corpus_file, corpus_names
from tests.support.rules import APIS, bind_thinking, violations
from tests.support.standin import type_errors


@pytest.mark.parametrize("name", corpus_names(*(f"{api}/*.json" for api in APIS)))
def test_real_requests_pass(name):
    assert violations(name.partition("/")[0], json.loads(corpus_file(name).read_bytes())) == []


@pytest.mark.parametrize("api", APIS)
@settings(max_examples=15)
@given(data=st.data())
def test_generated_histories_pass_the_rules_and_the_sdk_types(api, data):
    body = data.draw(histories(api, huge_chars=20_000))
    assert violations(api, body) == []
    for message in body.get("messages", []):
        message.pop("reasoning_content", None)  # other hosts' addition to Chat
    assert type_errors(api, body) == []


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def image(width_px=8):
    source = {"type": "base64", "media_type": "image/png", "data": png_base64(width_px, 8)}
    return {"type": "image", "source": source}


def marked(ttl):
    return {**TEXT, "cache_control": {"type": "ephemeral", "ttl": ttl}}


TEXT = {"type": "text", "text": "hi"}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "s"}
CALL = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
FAILED = {**RESULT, "is_error": True}
REFERENCE = {"type": "tool_reference", "tool_name": "read"}
ASK = {"role": "user", "content": "hi"}
GEMINI_ASK = {"role": "user", "parts": [{"text": "hi"}]}
GEMINI_CALL = {"role": "model", "parts": [{"functionCall": {"name": "read"}}]}
GEMINI_RESULT = {"role": "user", "parts": [{"function_response": {"name": "read"}}]}
BROKEN = [
    ("anthropic", [user(RESULT)], "unexpected `tool_use_id`"),
    ("anthropic", [ASK, assistant(CALL), ASK], "without `tool_result`"),
    ("anthropic", [ASK, assistant(CALL), user(TEXT, RESULT)], "must come first"),
    ("anthropic", [ASK, assistant(CALL), user(FAILED | {"content": [image()]})], "type `text`"),
    ("anthropic", [ASK, assistant(CALL), user(RESULT | {"content": [TEXT, REFERENCE]})], "mixed"),
    ("anthropic", [ASK, assistant(TEXT | {"citations": [{"url": "u"}]}), ASK], "citation index"),
    ("anthropic", [ASK, assistant(CALL | {"caller": {"tool_id": "b"}}), user(RESULT)], "`caller`"),
    ("anthropic", [user({"type": "text", "text": " "})], "non-whitespace"),
    ("anthropic", [ASK, assistant(TEXT)], "must end with a user"),
    ("anthropic", [ASK, assistant(image()), ASK], "only be in `user`"),
    ("anthropic", [ASK, {"role": "system", "content": "x"}, ASK], "`system` message must"),
    ("anthropic", [user(*[marked("5m")] * 5)], "maximum of 4"),
    ("anthropic", [user(marked("5m"), marked("1h"))], "must not come after"),
    ("anthropic", [user(*[image()] * 601)], "Too much media"),
    ("anthropic", [user(*[image()] * 20, image(2001))], "many-image"),
    ("anthropic", [{"role": "user", "content": "\ud83d"}], "not valid JSON"),
    ("openai-chat", [ASK, {"role": "tool", "tool_call_id": "a", "content": ""}], "preceeding"),
    ("openai-chat", [{"role": "assistant", "tool_calls": [{"id": "a"}]}, ASK], "be followed"),
    ("openai-responses", [{"type": "function_call_output", "call_id": "a"}], "No tool call"),
    ("openai-responses", [{"type": "function_call", "call_id": "a"}], "No tool output"),
    ("openai-responses", [{"type": "reasoning", "id": "rs_1"}, ASK], "following item"),
    ("openai-responses", [ASK, {**assistant(), "id": "msg_tied1"}], "required 'reasoning'"),
    ("gemini", [GEMINI_CALL, GEMINI_RESULT], "immediately after a user turn"),
    ("gemini", [GEMINI_ASK, GEMINI_CALL, GEMINI_ASK], "number of function response"),
    ("gemini", [GEMINI_ASK, GEMINI_CALL, GEMINI_RESULT], "thought_signature"),
]


@pytest.mark.parametrize(("api", "items", "complaint"), BROKEN, ids=[case[2] for case in BROKEN])
def test_each_rule_can_fail(api, items, complaint):
    key = {"gemini": "contents", "openai-responses": "input"}.get(api, "messages")
    model = "claude-fable-5" if api == "anthropic" else "other"
    assert complaint in " ".join(violations(api, {"model": model, key: items}))


@pytest.mark.parametrize(
    ("dropped", "prompt", "valid"),
    [
        ([], "hi", True),
        ([1], "hi", True),
        ([5], "hi", True),
        ([3], "hi", False),
        ([], "changed", False),
        ([1, 3, 5], "changed", True),
    ],
)
def test_thinking_is_bound_to_its_prefix(dropped, prompt, valid):
    turns = json.loads(json.dumps([ASK, assistant(THOUGHT, TEXT)] * 3 + [ASK]))
    body = bind_thinking({"model": "claude-fable-5-1", "messages": turns})
    body["messages"][0]["content"] = prompt
    for index in dropped:
        del body["messages"][index]["content"][0]
    assert (violations("anthropic", body) == []) == valid


@pytest.mark.parametrize("api", APIS)
def test_sdk_types_refuse_an_unknown_key(api):
    item = GEMINI_ASK if api == "gemini" else ASK
    assert type_errors(api, {"messages": [item]}) == []
    assert type_errors(api, {"messages": [item | {"colour": "red"}]})
