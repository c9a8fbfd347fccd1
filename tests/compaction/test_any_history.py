"""Whenever the independent checker accepts a request, it accepts what we make of it."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import snapcompact
from snapcompact.compaction import OverBudgetError
from tests.compaction.talk import request_ends, with_history
from tests.support import rules
from tests.support.histories import histories
from tests.support.loops import FULL_LOOPS
from tests.support.needs import corpus_file, corpus_names
from tests.support.standin import type_errors

BODIES = corpus_names(*(f"{api}/*.json" for api in rules.APIS))
CONVERSATIONS = itertools.count()

options = st.fixed_dictionaries(
    {"budget_tokens": st.sampled_from([1000, 3000, 8000, 20_000, None])},
    optional={
        "keep_recent_tokens": st.sampled_from([0, 500, 5000]),
        "max_images": st.sampled_from([2, 5]),
        "max_request_bytes": st.just(300_000),
        "recall_tool": st.booleans(),
    },
)


def checked(api, body, **options):
    """The answer, or None after a refusal that names a size over the limit."""
    try:
        result = snapcompact.compact(body, api=api, **options)
    except OverBudgetError as error:
        if error.field == "budget_tokens":
            assert error.smallest_tokens > options["budget_tokens"]
            enough = {"budget_tokens": error.smallest_tokens, "dry_run": True}
            try:
                snapcompact.compact(body, api=api, **options | enough)
            except OverBudgetError as another:
                assert another.field != "budget_tokens"
        return None
    limits = {key: options.get(key) for key in ("max_images", "max_request_bytes")}
    assert rules.violations(api, result.request, **limits) == []
    report = result.report
    assert report.tokens_after <= (options["budget_tokens"] or report.tokens_after)
    return result


@pytest.mark.parametrize("api", rules.APIS)
@settings(max_examples=15)
@given(data=st.data(), options=options)
def test_generated_histories(api, data, options):
    body = data.draw(histories(api, huge_chars=60_000))
    body = rules.bind_thinking(body) if api == "anthropic" else body
    assert rules.violations(api, body) == []
    if result := checked(api, body, **options):
        assert len(type_errors(api, result.request)) <= len(type_errors(api, body))
        numbers = [turn.turn for turn in result.report.turns]
        assert numbers == list(range(1, len(rules.history(body)) + 1))
        # Our own measure of the answer is the figure that we reported.
        again = snapcompact.compact(result.request, api=api, budget_tokens=10**6, dry_run=True)
        assert again.report.tokens_before <= result.report.tokens_after


@pytest.mark.parametrize("api", rules.APIS)
@settings(max_examples=6)
@given(data=st.data(), options=options)
def test_generated_histories_held_by_a_harness(api, data, options):
    body = data.draw(histories(api, huge_chars=60_000))
    messages, held, sent = rules.history(body), [], 0
    for end in request_ends(messages):
        if rules.violations(api, with_history(api, body, messages[:end])):
            continue
        result = checked(api, with_history(api, body, [*held, *messages[sent:end]]), **options)
        if not result:
            return
        held, sent = rules.history(result.request), end
        assert [turn.turn for turn in result.report.turns] == list(range(1, end + 1))


@settings(max_examples=10)
@given(data=st.data(), options=options, as_harness=st.booleans())
def test_thinking_bound_to_what_we_sent_is_accepted_on_every_later_turn(data, options, as_harness):
    body = data.draw(histories("anthropic", model="claude-fable-5-1", huge_chars=60_000))
    # A conversation of its own, since the store remembers when each prefix was first sent.
    opening = {"role": "user", "content": f"Conversation {next(CONVERSATIONS)}."}
    messages, history, sent, done = body["messages"], [opening], None, 0
    for end in request_ends(messages):
        new = messages[done:end]
        if sent:
            signed = rules.bind_thinking(sent | {"messages": [*sent["messages"], *new]})
            new = signed["messages"][-len(new) :]
        history = [*(sent["messages"] if sent and as_harness else history), *new]
        if not (result := checked("anthropic", body | {"messages": history}, **options)):
            return
        sent, done = result.request, end


@pytest.mark.parametrize("name", BODIES)
def test_corpus_bodies_at_many_budgets(name):
    api, body = name.partition("/")[0], json.loads(corpus_file(name).read_bytes())
    assert rules.violations(api, body) == []
    if "deepseek" in body["model"]:
        body["model"] = "gpt-5.5"
    is_long = "derived" in name
    many = (None, 150_000, 100_000, 60_000, 40_000, 25_000, 12_000)
    for budget in (
        (many if FULL_LOOPS else many[3::3]) if is_long else (None, 20_000, 8000, 4000, 2000, 1000)
    ):
        result = checked(api, body, budget_tokens=budget)
        assert not is_long or result.report.applied


@pytest.mark.parametrize("name", [name for name in BODIES if "derived" not in name])
def test_the_smallest_budget_that_a_refusal_names_is_enough(name):
    body = json.loads(corpus_file(name).read_bytes()) | {"model": "gpt-5.5"}
    try:
        assert not snapcompact.compact(body, budget_tokens=1).report.applied
    except OverBudgetError as error:
        smallest = error.smallest_tokens
        assert snapcompact.compact(body, budget_tokens=smallest).report.tokens_after <= smallest
