"""Citations and other fields beside a turn's content."""

import pytest

import snapcompact
from tests.compaction.talk import TASK, drawn_text, request, rounds, say, tool_round, user_text

URL, ANSWER = "https://example.com/where it was found", "It is 42. "
SOURCE = {"url": URL, "title": "", "encrypted_index": "UNREADABLE"}


def answer(kind, **fields):
    return {"role": "assistant", "content": [{"type": kind, "text": ANSWER, **fields}]}


def with_call_field(api, **fields):
    call, result = tool_round(api, 99, ANSWER)
    return [{**call, **fields}, result]


MCP = [
    {"type": "mcp_tool_use", "id": "m", "name": "ask", "server_name": URL, "input": {}},
    {"type": "mcp_tool_result", "tool_use_id": "m", "content": ANSWER},
]
CHAT_ANSWER = say("openai-chat", ANSWER, "assistant")
GATEWAY = {"source": SOURCE, "reasoning_content": "UNREADABLE", "thought_signature": "UNREADABLE"}
CASES = [
    ("anthropic", [answer("text", citations=[SOURCE])]),
    ("anthropic", [{"role": "assistant", "content": MCP}]),
    ("openai-responses", [answer("output_text", annotations=[SOURCE])]),
    ("openai-responses", with_call_field("openai-responses", namespace=URL)),
    ("openai-chat", [{**CHAT_ANSWER, "annotations": [{"url_citation": SOURCE}]}]),
    ("openai-chat", [{**CHAT_ANSWER, "provider_specific_fields": GATEWAY}]),
    ("gemini", [{"role": "model", "parts": [{"text": ANSWER, "partMetadata": SOURCE}]}]),
]


@pytest.mark.parametrize(("api", "turns"), CASES, ids=range(len(CASES)))
def test_metadata_is_drawn_and_found_but_never_quoted(api, turns):
    history = [say(api, TASK), *turns, say(api, "Go on."), *rounds(20, api)]
    result = snapcompact.compact(request(history, api), api=api)
    archive = snapcompact.open_archive(result.archive)
    drawn = drawn_text(archive)
    assert "example.com/where" in drawn
    assert "UNREADABLE" not in drawn
    assert '"title"' not in drawn
    assert [match.turn for match in archive.search(URL).matches] == [2]
    assert "example.com" not in user_text(result.request)
    turn = archive.turn(1 + len(turns))
    assert ANSWER in [turn.text[part.offset :][: part.chars] for part in turn.parts]


def test_empty_fields_draw_nothing_and_no_field_costs_tokens():
    def rendered(**fields):
        history = [say("openai-chat", TASK), {**CHAT_ANSWER, **fields}]
        return snapcompact.render(request(history, "openai-chat"))

    bare, empty = rendered(), rendered(annotations=[], extra={"a": None, "b": [{}]})
    assert empty.pages[0].png == bare.pages[0].png
    assert rendered(trace="word " * 999).report.tokens_before == bare.report.tokens_before


def test_metadata_does_not_keep_a_message_that_held_only_thinking():
    thought = {"role": "assistant", "content": None, "reasoning_content": "Hm.", "trace": "t1"}
    prompt = say("openai-chat", TASK)
    body = request([prompt, thought, prompt], "openai-chat")
    assert snapcompact.compact(body, strip_thinking=True).request["messages"] == [prompt, prompt]


def test_a_reminder_with_an_id_is_still_kept_only_once():
    api, history = "openai-chat", [say("openai-chat", TASK)]
    for number in range(12):
        reminder = {**say(api, "Be brief.", "developer"), "id": f"m{number}"}
        history += [reminder, *rounds(1, api, first=number)]
    result = snapcompact.compact(request([*history, *rounds(20, api, first=12)], api))
    assert [m["id"] for m in result.request["messages"] if "id" in m] == ["m11"]
