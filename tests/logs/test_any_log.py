"""Whatever a log holds, its reader gives a request that the vendor accepts, or a refusal."""

import contextlib
import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapcompact.errors import InvalidInputError
from snapcompact.formats.files import read_input
from tests.logs.samples import LOGS, jsonl
from tests.support.needs import corpus_file, corpus_names
from tests.support.rules import violations

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.sampled_from(["", "1", "a", "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("type"), inner),
    max_leaves=3,
)


def problems(body):
    if "messages" in body:
        return violations("anthropic", {"model": "claude-fable-5"} | body)
    if "input" in body:
        return violations("openai-responses", {"model": "gpt-5.5"} | body)
    return violations("gemini", body, model="gemini-3.8-flash")


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.parametrize("agent", LOGS)
@settings(max_examples=100)
@given(data=st.data())
def test_lost_repeated_and_shuffled_records_still_give_a_valid_request(agent, data):
    records = data.draw(st.lists(st.sampled_from(LOGS[agent]), min_size=1, max_size=14))
    with contextlib.suppress(InvalidInputError):
        body = read_input(jsonl(records))
        assert isinstance(body, str) or problems(body) == []


@pytest.mark.parametrize("agent", LOGS)
@settings(max_examples=100)
@given(data=st.data())
def test_fields_of_the_wrong_type_never_crash_a_reader(agent, data):
    records = copy.deepcopy(LOGS[agent])
    places = list(slots(records))
    for index, junk in data.draw(st.dictionaries(st.integers(0, len(places) - 1), JUNK)).items():
        holder, key = places[index]
        holder[key] = junk
    with contextlib.suppress(InvalidInputError):
        assert read_input(jsonl(records))


@given(st.sampled_from(list(LOGS)), st.integers(0, 900), st.binary(max_size=9), st.booleans())
def test_damaged_bytes_never_crash_a_reader(agent, position, damage, strict_json):
    log = jsonl(LOGS[agent])
    with contextlib.suppress(InvalidInputError):
        assert read_input(log[:position] + damage + log[position + 1 :], strict_json=strict_json)


@pytest.mark.parametrize("name", corpus_names("claude-code/*", "codex/*", "gemini-cli/*", "pi/*"))
def test_a_real_log_gives_a_valid_request(name):
    assert problems(read_input(corpus_file(name).read_bytes())) == []


@pytest.mark.parametrize("name", corpus_names("claude-code/*"))
def test_a_real_claude_code_log_loses_no_tool_result(name):
    data = corpus_file(name).read_bytes()
    logged = [json.loads(line).get("message", {}) for line in data.splitlines()]

    def results(messages):
        blocks = [b for m in messages if isinstance(m.get("content"), list) for b in m["content"]]
        return {b["tool_use_id"]: b["content"] for b in blocks if b["type"] == "tool_result"}

    assert results(logged).items() <= results(read_input(data)["messages"]).items()


@pytest.mark.parametrize("name", corpus_names("anthropic/*", "gemini/*", "openai-*/*"))
def test_a_real_request_comes_back_as_it_is(name):
    data = corpus_file(name).read_bytes()
    assert read_input(data) == json.loads(data)
