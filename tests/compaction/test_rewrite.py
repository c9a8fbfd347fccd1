"""What comes back unchanged, what survives, and what happens on a change of model."""

import gc
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import snapcompact
from snapcompact.compaction import OverBudgetError
from snapcompact.errors import InvalidInputError
from snapcompact.formats import adapter_for, dumps
from snapcompact.formats.media import decoded
from tests.compaction.talk import (
    TASK,
    blocks_of,
    compact,
    image,
    loop,
    omitted,
    pages_in,
    request,
    rounds,
    say,
    tool_round,
    user_text,
    with_history,
)
from tests.support import rules
from tests.support.histories import filler, png_base64


@pytest.mark.parametrize("api", rules.APIS)
def test_everything_but_the_old_turns_comes_back_unchanged(api):
    body = loop(20, api, temperature=0.5, not_invented_yet={"a": [1, 2**70]})
    result = snapcompact.compact(body, keep_recent_tokens=3000)
    archive, *tail = rules.history(result.request)
    assert with_history(api, result.request, []) == with_history(api, body, [])
    assert tail == rules.history(body)[-len(tail) :]
    assert 3000 <= sum(turn.tokens for turn in result.report.turns if turn.fate == "kept") <= 6000
    assert "Files read: src/file_" in blocks_of(archive)[-1]["text"]
    assert result.cost.images == result.report.pages
    assert sum(segment.tokens for segment in result.segments) == result.report.tokens_after
    assert json.loads(dumps(result.to_dict()))["report"]["pages"] == result.report.pages


def test_a_request_that_fits_is_left_alone():
    body = loop(20)
    exact = compact(body, budget_tokens=10**6).report.tokens_before
    assert compact(body, budget_tokens=exact).request is body
    assert compact(body, budget_tokens=exact - 1).report.applied


@pytest.mark.parametrize("messages", [[], [{"role": "system", "content": "Be brief."}]])
def test_a_request_with_no_turns_is_left_alone(messages):
    body = request(messages, "openai-chat")
    assert snapcompact.compact(body).request is body


def test_a_cut_prefers_a_prompt():
    prompt = say("anthropic", "Next task.")
    body = request([say("anthropic", TASK), *rounds(12), prompt, *rounds(4, first=12)])
    assert compact(body, keep_recent_tokens=3500).request["messages"][1] == prompt


@pytest.mark.parametrize(
    ("api", "state"),
    [
        ("anthropic", {"role": "system", "content": "Answer in French."}),
        (
            "anthropic",
            {"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]},
        ),
        ("openai-chat", {"role": "developer", "content": "Answer in French."}),
        ("openai-responses", {"type": "compaction", "encrypted_content": "AAAA"}),
        ("openai-responses", {"type": "additional_tools", "role": "developer", "tools": []}),
        ("openai-responses", {"type": "not_invented_yet", "setting": 1}),
    ],
)
def test_items_that_carry_state_survive_two_compactions(api, state):
    messages = [say(api, TASK), *rounds(10, api), state, *rounds(10, api, first=10)]
    once = compact(request(messages, api), keep_recent_tokens=0)
    grown = [*rules.history(once.request), *rounds(10, api, first=20)]
    twice = compact(request(grown, api), keep_recent_tokens=0)
    assert rules.history(twice.request).count(state) == 1
    assert len(rules.history(twice.request)) <= 7
    assert [(turn.turn, turn.fate) for turn in twice.report.turns][20:22] == [
        (21, "drawn"),
        (22, "kept"),
    ]
    restored = compact(twice.request, model="deepseek-chat", api=api).request
    assert rules.history(restored) == [*messages, *rounds(10, api, first=20)]


@pytest.mark.parametrize(
    ("api", "field"),
    [
        ("openai-responses", {"previous_response_id": "resp_1"}),
        ("openai-responses", {"conversation": "conv_1"}),
        ("anthropic", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
    ],
)
def test_history_on_the_vendors_server_is_reported_and_left_alone(api, field):
    report = snapcompact.compact(loop(20, api, **field), budget_tokens=2000).report
    assert not report.applied
    assert next(iter(field)) in report.reason


def test_a_system_message_from_a_later_volume_follows_the_archive():
    rule = say("anthropic", "Answer in French.", "system")
    messages = [say("anthropic", TASK), *rounds(20), rule, *rounds(20, first=20)]
    assert compact(request(messages), budget_tokens=9000).request["messages"][1] == rule


def test_running_reminders_do_not_pile_up():
    messages = [say("anthropic", TASK)]
    for n in range(20):
        once = {**say("anthropic", filler(n, 50), "system"), "clear_at": "next_user_message"}
        messages += [*rounds(1, first=n), say("anthropic", f"{20 - n} steps left.", "system"), once]
    sent = compact(request(messages), keep_recent_tokens=0).request["messages"]
    assert sent[1:] == [say("anthropic", "2 steps left.", "system"), *messages[-4:]]


def test_a_latest_request_that_cannot_fit_is_refused_whole():
    body = request([say("anthropic", TASK), *rounds(5), say("anthropic", filler(1, 30_000))])
    with pytest.raises(OverBudgetError, match="newest turns") as caught:
        compact(body, budget_tokens=4000)
    assert "parser" not in str(caught.value)
    fitted = compact(body, budget_tokens=caught.value.smallest_tokens).request
    assert fitted["messages"][-1] == body["messages"][-1]


def test_the_latest_requests_screenshot_outlasts_newer_pages():
    task = say("anthropic", [{"type": "text", "text": TASK}, image(png_base64(500, 500))])
    result = compact(request([task, *rounds(50)]), budget_tokens=5000)
    assert omitted(result.report, "pages")
    assert png_base64(500, 500) in pages_in("anthropic", result.request)


def test_too_many_images_in_the_latest_request_name_the_limit():
    with pytest.raises(OverBudgetError, match="6 images") as caught:
        compact(request([say("anthropic", [image(png_base64())] * 6)]), max_images=5)
    assert caught.value.field == "max_images"


def test_a_huge_call_in_the_last_round_is_archived_with_it():
    write = tool_round("anthropic", 1, "ok", "write", path="big.txt", content=filler(1, 60_000))
    result = compact(request([say("anthropic", TASK), *write]), budget_tokens=8000)
    assert len(result.request["messages"]) == 1
    assert "Files changed: big.txt" in user_text(result.request)
    assert not compact(result.request).report.applied


def test_the_users_oldest_words_go_last_and_are_named():
    messages = [say("anthropic", filler(n, 300), ("user", "assistant")[n % 2]) for n in range(301)]
    result = compact(request(messages), budget_tokens=6000)
    assert messages[280]["content"] in user_text(result.request)
    assert omitted(result.report, "user's words")[:2] == [1, 3]
    assert "Some of the user's words are left out" in user_text(result.request)


def test_the_cycle_collector_runs_again_after_a_very_long_history_is_refused():
    with pytest.raises(InvalidInputError):
        snapcompact.compact(request([say("anthropic", TASK)] * 3000 + [None]))
    assert gc.isenabled()


def test_a_cut_seals_one_volume_where_the_limits_have_room_for_it():
    assert compact(loop(150), dry_run=True).report.volumes == 1
    assert compact(loop(150), dry_run=True, max_images=8).report.volumes > 1


@pytest.mark.parametrize(
    "options", [{"budget_tokens": 12_000}, {"max_images": 5}, {"route": "bedrock"}]
)
@pytest.mark.parametrize("is_one_result", [False, True])
def test_no_fold_refers_to_a_page_that_is_not_shown(options, is_one_result):
    logs = [f"{filler(n, 2500)}\n{filler(0, 600)}" for n in range(150)]
    results = ["\n".join(logs)] if is_one_result else logs
    steps = [m for n, log in enumerate(results) for m in tool_round("anthropic", n, log)]
    body = request([say("anthropic", TASK), *steps], model="claude-haiku-4-5")
    result = compact(body, **{"budget_tokens": 60_000} | options)
    archive = snapcompact.open_archive(result.archive)
    shown = {page for turn in result.report.turns for page in turn.pages}
    assert 0 < len(shown) < archive.summary().pages
    for page in shown:
        layout, index = archive.layout(page)
        assert not layout.look.fold or shown >= set(range(page - index, page))


def test_ids_take_a_bounded_share_of_a_volume():
    hashes = " ".join(f"{n * 0x9E3779B97F4A7C15 % 2**64:016x}" for n in range(1, 2000))
    body = request(
        [say("anthropic", TASK), *tool_round("anthropic", 1, hashes), say("anthropic", "?")]
    )
    result = compact(body, keep_recent_tokens=0)
    (ids,) = (
        line for line in user_text(result.request).split("\n") if line.startswith("Exact ids")
    )
    assert 5 < ids.count(",") < result.report.image_tokens / 100


def test_pages_larger_than_their_estimate_are_planned_again(monkeypatch):
    monkeypatch.setattr(
        "snapcompact.renderer.Layout.estimated_bytes",
        property(lambda self: [20_000] * len(self.sizes)),
    )
    body = loop(61, model="claude-haiku-4-5", chars=3001)
    assert compact(body, max_request_bytes=500_000).report.pages > 0


def test_after_a_model_switch_the_archive_is_drawn_for_the_new_model():
    dense = compact(loop(30), keep_recent_tokens=0)
    switched = compact(dense.request, model="claude-haiku-4-5", keep_recent_tokens=0)
    fresh = compact(loop(30), model="claude-haiku-4-5", keep_recent_tokens=0)
    assert pages_in("anthropic", switched.request) == pages_in("anthropic", fresh.request)
    assert compact(dense.request, model="claude-haiku-4-5", budget_tokens=90_000).request == loop(
        30
    )


def test_an_archive_that_a_harness_moved_to_another_api_is_drawn_again():
    blocks = compact(loop(20), keep_recent_tokens=0).request["messages"][0]["content"]
    gemini = adapter_for("gemini")
    parts = [
        {"text": b["text"]}
        if "text" in b
        else gemini.image_block(decoded(b["source"]["data"]), None)
        for b in blocks
    ]
    moved = request([{"role": "user", "parts": parts}, say("gemini", "Go on.")], "gemini")
    result = compact(moved, budget_tokens=50_000)
    assert {found.header[1] for found in rules.images("gemini", result.request)} == {1536}
    assert snapcompact.open_archive(result.archive).turn(3).text == filler(0, 3000)


def test_a_prompt_that_a_harness_appends_to_our_message_is_kept():
    message = compact(loop(20), keep_recent_tokens=0).request["messages"][0]
    message["content"].append({"type": "text", "text": "One more thing."})
    result = compact(request([message, *rounds(10, first=50)]), keep_recent_tokens=0)
    assert result.report.volumes == 2
    assert "One more thing." in user_text(result.request)


def test_the_sdks_own_objects():
    from anthropic.types import ToolUseBlock
    from google.genai.types import Content, GenerateContentConfig, Part, Tool
    from openai.types.chat import ChatCompletionMessage
    from openai.types.responses import ResponseFunctionToolCall

    as_object = {
        "anthropic": lambda m: {**m, "content": [ToolUseBlock(**m["content"][0])]},
        "openai-chat": lambda m: ChatCompletionMessage(**m),
        "openai-responses": lambda m: ResponseFunctionToolCall(**m),
        "gemini": Content.model_validate,
    }
    for api, convert in as_object.items():
        body = loop(12, api)
        mixed = [convert(m) if i % 2 else m for i, m in enumerate(rules.history(body))]
        result = snapcompact.compact(with_history(api, body, mixed))
        assert rules.violations(api, result.request) == []
        assert pages_in(api, result.request) == pages_in(api, compact(body).request)

    shot = Part.from_bytes(data=decoded(png_base64()), mime_type="image/png")
    config = GenerateContentConfig(
        system_instruction="Be brief.", tools=[Tool(**result.recall_tool)]
    )
    body = request(["Look.", shot, *mixed], "gemini", config=config)
    contents = snapcompact.compact(body).request["contents"]
    assert Content.model_validate(contents[0]).parts[-2].inline_data.data == shot.inline_data.data


ODD = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "user", "text", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "role"]), inner)
    ),
    max_leaves=3,
)


@given(api=st.sampled_from(rules.APIS), odd=ODD, data=st.data())
def test_a_wrong_type_anywhere_is_named_or_passed_through(api, odd, data):
    body = holder = loop(3, api, chars=2000, tools=[{}], system="x")
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (
            isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5))
        ):
            break
        holder = holder[key]
    holder[key] = odd
    for call in (
        lambda: snapcompact.compact(body, api=api),
        lambda: snapcompact.render(body, api=api),
    ):
        try:
            assert dumps(call().to_dict())
        except InvalidInputError as error:
            assert "\n" not in str(error)
