import json

import pytest

from snapcompact.errors import InvalidInputError
from snapcompact.formats.files import read_input
from snapcompact.formats.logs.common import LOG_END, LOG_START, NO_RESULT
from tests.logs.samples import (
    GEMINI_HEADER,
    LOGS,
    PIXEL,
    claude,
    codex_says,
    gemini,
    gemini_call,
    jsonl,
    pi,
    result,
    text,
    use,
)


def read(records):
    return read_input(jsonl(records))


def said(records):
    """The conversation's text, in order, without the marks of the log's start and end."""
    body = read(records)
    turns = body.get("messages") or body.get("input") or body["contents"]
    parts = [part for turn in turns for part in turn.get("content") or turn.get("parts", [])]
    return [p["text"] for p in parts if "text" in p and p["text"] not in (LOG_START, LOG_END)]


def test_claude_code_joins_a_split_reply_and_its_forked_results():
    body = read(LOGS["claude-code"])
    assert body["model"] == "claude-fable-5"
    assert [message["content"] for message in body["messages"]] == [
        [text("List é")],
        [use("a"), use("b")],
        [result("a", "first"), result("b", [text("second")], is_error=True), text("and hurry")],
        [text("Done.")],
        [text(LOG_END)],
    ]


def test_claude_code_follows_the_live_branch_and_skips_sub_agents():
    records = [
        claude("user", "0", None, "first try"),
        claude("user", "1", None, "ask"),
        claude("assistant", "2", "1", [text("answer")]),
        claude("user", "3", "2", "undone"),
        claude("assistant", "4", "3", [text("undone too")]),
        claude("user", "5", "2", "redone"),
        claude("user", "6", None, "sub-agent's task", isSidechain=True),
    ]
    assert said(records) == ["ask", "answer", "redone"]
    assert said(records[-1:]) == ["sub-agent's task"]


@pytest.mark.parametrize("link", ["2", "never written"])
def test_claude_code_keeps_the_turns_before_its_own_compaction(link):
    records = [
        claude("user", "1", None, "ask"),
        claude("assistant", "2", "1", [text("answer")]),
        {"type": "system", "uuid": "3", "parentUuid": None, "logicalParentUuid": link},
        claude("user", "4", "3", "summary", isCompactSummary=True),
        claude("user", "5", "4", "go on"),
    ]
    assert said(records) == ["ask", "answer", "go on"]
    assert said(records[2:]) == ["summary", "go on"]


def test_claude_code_takes_a_queued_prompt_once():
    attachment = {"type": "queued_command", "prompt": "and hurry"}
    queued = {"type": "attachment", "uuid": "q", "parentUuid": "7", "attachment": attachment}
    records = [*LOGS["claude-code"][:-1], queued, claude("assistant", "8", "q", [text("Done.")])]
    assert said(records) == ["List é", "and hurry", "Done."]


def test_claude_code_pairs_unanswered_calls_and_orphan_results():
    records = [
        claude("user", "1", "cut off", [result("gone", "orphan")]),
        claude("assistant", "2", "1", [use("a")]),
    ]
    contents = [message["content"] for message in read(records)["messages"]]
    assert contents[0] == [text(LOG_START)]
    assert contents[1][0]["id"] == "gone"
    assert contents[2:] == [
        [result("gone", "orphan")],
        [use("a")],
        [result("a", NO_RESULT, is_error=True)],
    ]


def test_codex_skips_events_and_reasoning_and_answers_an_aborted_call():
    body = read(LOGS["codex"])
    assert (body["model"], body["instructions"]) == ("gpt-5.5", "Be brief.")
    assert said(LOGS["codex"]) == ["List é", "Stop", "Stopped."]
    assert [item["output"] for item in body["input"] if "output" in item] == ["first", NO_RESULT]
    assert not any("id" in item or item["type"] == "reasoning" for item in body["input"])


def test_codex_undoes_rolled_back_turns_and_reads_past_compaction():
    rollback = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    compacted = {"type": "compacted", "payload": {"message": "summary"}}
    aborted = codex_says("user", "<turn_aborted>")
    after = [compacted, codex_says("user", "Again")]
    assert said([*LOGS["codex"], aborted, rollback, *after]) == ["List é", "Again"]
    assert said(after) == ["summary", "Again"]


def test_gemini_cli_takes_the_last_writing_of_a_message():
    body = read(LOGS["gemini-cli"])
    assert body["model"] == "gemini-3.8-flash"
    assert [[next(iter(part)) for part in turn["parts"]] for turn in body["contents"]] == [
        ["text"],
        ["functionCall"],
        ["functionResponse"],
        ["text"],
        ["text"],
    ]


def test_gemini_cli_single_object_equals_its_journal():
    _, ask, _, _, call, _, done = LOGS["gemini-cli"]
    saved = json.dumps(GEMINI_HEADER | {"messages": [ask, call, done]}, indent=2)
    assert read_input(saved.encode()) == read(LOGS["gemini-cli"])


def test_gemini_cli_rewinds_patches_and_keeps_compressed_turns():
    records = [
        *LOGS["gemini-cli"],
        gemini("user", "5", "undone"),
        {"$rewindTo": "5"},
        {"$patch": {"id": "4", "content": "Finished."}},
        {"$set": {"messages": [gemini("user", "6", "after compression")]}},
    ]
    assert said(records) == ["List é", "Finished.", "after compression"]


def test_gemini_cli_reports_a_cancelled_call_and_keeps_a_result_image():
    image = {"inlineData": {"mimeType": "image/png", "data": PIXEL}}
    shown = gemini_call("a", "read")
    shown["result"].append(image)
    cancelled = gemini_call("b", "", result=None, status="cancelled")
    records = [GEMINI_HEADER, gemini("gemini", "1", "", toolCalls=[shown, cancelled])]
    _, _, responses, media, _ = read(records)["contents"]
    assert [part["functionResponse"]["response"] for part in responses["parts"]] == [
        {"output": "read"},
        {"error": NO_RESULT},
    ]
    assert media["parts"] == [image]


def test_pi_writes_the_format_of_its_last_model_with_failures_and_images():
    answer = read(LOGS["pi-anthropic"])["messages"][2]["content"][0]
    failure, _, image = answer["content"]
    assert (failure["text"], image["source"]["data"]) == ("Error:", PIXEL)
    output = read(LOGS["pi-openai"])["input"][2]
    assert output["call_id"] == "call_1"
    assert [part.get("text") or part["image_url"] for part in output["output"]] == [
        "Error:",
        "denied",
        f"data:image/png;base64,{PIXEL}",
    ]


def test_pi_follows_the_live_branch_past_compaction_and_aborted_turns():
    records = [
        *LOGS["pi-anthropic"],
        pi("user", "5", "4", "undone"),
        {"type": "compaction", "id": "6", "parentId": "4", "summary": "summary"},
        pi("assistant", "7", "6", [], stopReason="aborted"),
        pi("bashExecution", "8", "7", None, command="pwd", output="/repo", exitCode=0),
        pi("user", "9", "8", "redone"),
    ]
    assert said(records) == ["Look at é", "It failed.", "redone"]
    assert read(records)["messages"][-1]["content"][0] == result("user_shell", "/repo")


def test_a_log_without_messages_is_refused():
    with pytest.raises(InvalidInputError, match="Gemini CLI log holds no messages"):
        read([GEMINI_HEADER])
