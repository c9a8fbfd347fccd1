"""Turn after turn, the request fits and its prefix stays."""

import hashlib
import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest

import snapcompact
from snapcompact.formats import dumps
from tests.compaction.talk import (
    TASK,
    compact,
    drawn_text,
    is_prefix,
    loop,
    omitted,
    pages_in,
    replay,
    request,
    request_ends,
    rounds,
    say,
    thinking,
    tool_round,
)
from tests.support import rules
from tests.support.histories import filler
from tests.support.loops import FULL_LOOPS
from tests.support.needs import ROOT, corpus_file, corpus_names

# Every turn of every long conversation takes a minute: FULL_LOOPS=1 asks for that.
DERIVED = corpus_names("*/derived-*.json")
CALLERS = pytest.mark.parametrize("as_harness", [True, False], ids=["harness", "resender"])


def check_replay(api, body, as_harness, budget):
    """Returns the share of turns that kept the prefix, and a hash of every request."""
    previous, kept, sealed, every = None, [], {}, hashlib.sha256()
    for result in replay(api, body, as_harness=as_harness, budget_tokens=budget):
        assert result.report.tokens_after <= budget
        kept += [is_prefix(previous, result.request)] if previous else []
        previous = result.request
        every.update(dumps(previous))
        if kept and not kept[-1]:
            assert rules.violations(api, previous) == []
            numbers = sorted({page for turn in result.report.turns for page in turn.pages})
            for number, page in zip(numbers, pages_in(api, previous), strict=True):
                assert sealed.setdefault(number, page) == page
    assert sealed
    return sum(kept) / len(kept), every.hexdigest()


def in_second_process(tmp_path, *arguments):
    script = (
        "import json, sys; from tests.compaction.test_prefix import check_replay;"
        "print(check_replay(*json.load(sys.stdin))[1])"
    )
    env = os.environ | {"SNAPCOMPACT_DATA_DIR": str(tmp_path / "empty")}
    command, given = [sys.executable, "-c", script], json.dumps(arguments)
    return subprocess.check_output(command, input=given, env=env, cwd=ROOT, text=True).strip()


@CALLERS
@pytest.mark.parametrize("name", DERIVED if FULL_LOOPS else DERIVED[:1])
def test_replay_of_real_conversations(name, as_harness, tmp_path):
    api, body = name.partition("/")[0], json.loads(corpus_file(name).read_bytes())
    share, digest = check_replay(api, body, as_harness, 60_000)
    turns = len(request_ends(rules.history(body)))
    print(f"{name}: prefix kept on {share:.1%} of {turns} turns")
    assert share >= 0.9
    if FULL_LOOPS:
        assert in_second_process(tmp_path, api, body, as_harness, 60_000) == digest


def test_both_callers_and_a_second_process_give_the_same_bytes(tmp_path):
    arguments = ("gemini", loop(40, "gemini", 1500))
    share, digest = check_replay(*arguments, True, 12_000)
    assert share >= 0.9
    assert in_second_process(tmp_path, *arguments, False, 12_000) == digest


def test_without_a_budget_the_cut_holds_still_for_many_turns():
    sent = [compact(loop(count, chars=1500)).request for count in range(60, 84)]
    assert 1 <= sum(not is_prefix(*pair) for pair in pairwise(sent)) <= 3


def test_moving_markers_and_a_changing_billing_line_move_no_cut():
    def archive_message(billing, marked):
        body = loop(40, system=[{"type": "text", "text": f"x-anthropic-billing-header: {billing}"}])
        body["messages"][marked]["content"][0]["cache_control"] = {"type": "ephemeral"}
        return compact(body, budget_tokens=9000).request["messages"][0]

    assert archive_message("a", 2) == archive_message(filler(1, 3000), 6)


@CALLERS
def test_thinking_made_since_the_rewrite_stays_and_older_thinking_goes(as_harness):
    history, sent = [say("anthropic", TASK)], []
    for n in range(24):
        result = compact(request(history, model="claude-fable-5-1"), budget_tokens=9000)
        sent.append(result.request)
        call, answer = tool_round("anthropic", n, filler(n, 30_000 if n == 12 else 2000))
        signed = thinking(f"Step {n}.") | {"signature": rules.thinking_signature(result.request)}
        call["content"].insert(0, signed)
        history = [*(result.request["messages"] if as_harness else history), call, answer]
    stable = [later for earlier, later in pairwise(sent) if is_prefix(earlier, later)]
    assert 17 <= len(stable) < 23
    assert all(body["messages"][-2]["content"][0]["type"] == "thinking" for body in stable)


def thoughtful_loop(count, **fields):
    body = loop(count, **fields)
    for message in body["messages"][1::2]:
        message["content"].insert(0, thinking("Step."))
    return rules.bind_thinking(body)


def test_a_history_that_arrives_late_loses_all_its_thinking_retrievably():
    result = compact(thoughtful_loop(30, model="claude-fable-5-1"), budget_tokens=20_000)
    assert "thinking" not in str(result.request["messages"][1:])
    assert omitted(result.report, "thinking") == list(range(2, 61, 2))
    assert all(item.retrievable for item in result.report.omitted)
    assert snapcompact.open_archive(result.archive).turn(60, thinking=True).text.startswith("Step.")


@pytest.mark.parametrize(("asked", "left"), [(True, 0), (4, 1), (False, 3)])
def test_strip_thinking(asked, left):
    result = compact(thoughtful_loop(3), budget_tokens=50_000, strip_thinking=asked)
    assert str(result.request).count("Step.") == left


@pytest.mark.parametrize("budget", [9000, 16_000, None])
def test_an_open_loop_with_manual_thinking_still_starts_with_thinking(budget):
    body = loop(30, model="claude-sonnet-4-5", thinking={"type": "enabled", "budget_tokens": 1024})
    body["messages"][1]["content"].insert(0, thinking())
    assert compact(body, budget_tokens=budget).report.pages


@pytest.mark.parametrize("api", rules.APIS)
def test_a_result_drawn_in_place_is_later_archived_from_its_source(api):
    log = filler(1, 90_000) + "\nneedle in the middle\n" + filler(2, 30_000)
    first = compact(request([say(api, TASK), *tool_round(api, 99, log)], api), budget_tokens=25_000)
    grown = request([*rules.history(first.request), *rounds(30, api)], api)
    archive = snapcompact.open_archive(compact(grown, budget_tokens=25_000).archive)
    assert archive.turn(3).text == log
    assert "file_0" in archive.turn(4).text
    assert "needle in the middle" in drawn_text(archive)
