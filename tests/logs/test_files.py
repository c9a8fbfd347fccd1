import gzip
import json
import tracemalloc

import pytest

from snapcompact.errors import InvalidInputError
from snapcompact.formats.files import read_input
from tests.logs.samples import LOGS, codex_says, jsonl

REQUEST = {"model": "claude-fable-5", "messages": [{"role": "user", "content": "secret é"}]}
SAVINGS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last newline": bytes.rstrip,
    "one array": lambda data: b"[" + b",\n".join(data.splitlines()) + b"]",
    "cut-off last line": lambda data: data + b'{"type":"user","text":"\xe4\xb8',
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("agent", LOGS)
def test_a_log_reads_the_same_however_it_was_saved(agent, saving):
    clean = read_input(jsonl(LOGS[agent]))
    assert isinstance(clean, dict)
    assert read_input(SAVINGS[saving](jsonl(LOGS[agent]))) == clean


@pytest.mark.parametrize("saving", ["bom", "crlf"])
def test_text_and_requests_read_the_same_however_they_were_saved(saving):
    assert read_input(SAVINGS[saving](b"10%\r100%\ndone\n")) == "10%\r100%\ndone\n"
    assert read_input(SAVINGS[saving](json.dumps(REQUEST, indent=1).encode())) == REQUEST


def test_a_last_line_may_be_cut_at_any_byte():
    log = jsonl(LOGS["claude-code"])
    last = json.dumps({"a": [1.5, True, None, {"b": "é}\n"}], "c": {}}).encode()
    for length in range(len(last)):
        assert read_input(log + last[:length]) == read_input(log)


def test_a_cut_off_last_line_is_named():
    notes = []
    read_input(jsonl(LOGS["codex"]), warn=notes.append)
    read_input(jsonl(LOGS["codex"]) + b'{"type": "resp', warn=notes.append)
    assert notes == ["the log's last line is cut short, and is left out"]


def test_other_jsonl_is_not_parsed_to_its_end():
    data = b"{}\n" * 300_000
    tracemalloc.start()
    try:
        read_input(data)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(data)
    finally:
        tracemalloc.stop()


def test_a_log_is_read_past_the_records_that_identify_it():
    log = jsonl([*LOGS["codex"], *[{"type": "event_msg"}] * 6000, codex_says("user", "Last")])
    assert read_input(log)["input"][-1]["content"][0]["text"] == "Last"


def test_a_delivered_prompt_survives_its_reply_being_logged_again():
    log = LOGS["claude-code"]
    assert read_input(jsonl([*log, log[-1]])) == read_input(jsonl(log))


def test_carriage_returns_alone_end_lines():
    assert read_input(b"one\rtwo\r") == "one\ntwo\n"


def test_a_stray_byte_survives_in_text_and_in_a_log():
    assert read_input(b"caf\xe9\n") == "caf\udce9\n"
    log = jsonl(LOGS["claude-code"]).replace("é".encode(), b"\xe9")
    assert read_input(log)["messages"][0]["content"][0]["text"] == "List \udce9"


def test_a_bare_list_of_messages_is_a_request():
    messages = REQUEST["messages"]
    assert read_input(json.dumps(messages).encode()) == {"messages": messages}


@pytest.mark.parametrize(
    "text",
    [
        '{"messages": ["hello"], "input": 3}',
        '{"level": "info"}\n{"type": "user", "message": "signed in"}\n',
        "[12:00:01] started\n",
        '{"level": "error"}\nTraceback (most recent call last):\n{"level": "info"}\n',
    ],
)
def test_a_file_that_is_no_conversation_is_text(text):
    assert read_input(text.encode(), strict_json=True) == text


@pytest.mark.parametrize(
    "text", [json.dumps(REQUEST)[:-5], json.dumps(REQUEST) + "}", '{"a":' * 100_000]
)
def test_malformed_json_is_text_unless_json_is_needed(text):
    notes = []
    assert read_input(text.encode(), warn=notes.append) == text
    assert "read as plain text" in notes[0]
    with pytest.raises(InvalidInputError, match=r"malformed JSON: .* line 1") as refusal:
        read_input(text.encode(), strict_json=True)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        ("from PowerShell".encode("utf-16"), "UTF-16; save it as UTF-8"),
        ("no byte order mark".encode("utf-16-le"), "not UTF-8"),
        (gzip.compress(bytes(range(256)) * 9), "binary"),
        (jsonl(LOGS["codex"]).replace(b'"rs_1"', b'"rs'), "damaged: .* line 5"),
        (jsonl(LOGS["codex"])[:-2] + b",}\n", "damaged: .* line 10"),
    ],
)
def test_a_refusal_names_the_cause(data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_input(data)
