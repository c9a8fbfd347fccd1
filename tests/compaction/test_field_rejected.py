"""Failures seen in the field, 1 of 3: the next call is rejected."""

import json

import pytest

import snapcompact
from snapcompact.errors import CannotCompactError
from snapcompact.formats import dumps
from snapcompact.formats.markers import markers_in
from tests.compaction.talk import (
    TASK,
    compact,
    drawn_text,
    image,
    loop,
    omitted,
    pages_in,
    request,
    rounds,
    say,
    thinking,
    tool_round,
    user_text,
)
from tests.support import rules
from tests.support.histories import filler, png_base64

PROMPT = say("anthropic", TASK)


@pytest.mark.parametrize("keep", [0, 1500, 4000])
def test_orphan_tool_result(keep):
    messages = [PROMPT]
    for n in range(0, 16, 2):
        (call, answer), (other_call, other_answer) = rounds(1, first=n), rounds(1, first=n + 1)
        call["content"] += other_call["content"]
        answer["content"] += [*other_answer["content"], {"type": "text", "text": "Go on."}]
        messages += [call, answer]
    once = compact(request(messages), keep_recent_tokens=keep)
    twice = compact(
        request([*once.request["messages"], *rounds(6, first=20)]), keep_recent_tokens=0
    )
    assert (once.report.volumes, twice.report.volumes) == (1, 2)


def test_unanswered_call():
    early, late = (tool_round("anthropic", n, "")[0] for n in (90, 91))
    body = request([PROMPT, early, say("anthropic", "Stop."), *rounds(12)])
    assert "#2 call read UNANSWERED" in drawn_text(snapcompact.open_archive(compact(body).archive))

    report = snapcompact.compact(request([PROMPT, *rounds(12), late])).report
    assert report.applied
    assert report.warnings == ["a tool call has no result (turn 26); the vendor may reject that"]


@pytest.mark.parametrize(
    ("api", "signed"),
    [
        (
            "anthropic",
            {
                "role": "assistant",
                "content": [thinking(), {"type": "redacted_thinking", "data": "AAAA"}],
                "x": 1,
            },
        ),
        (
            "openai-responses",
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "AAAA", "x": 1},
        ),
        ("gemini", {"role": "model", "parts": [{"text": "", "thoughtSignature": "c2ln", "x": 1}]}),
    ],
)
def test_signed_reasoning_altered(api, signed):
    tail = [signed, say(api, "Done.", "assistant"), say(api, "Thanks. And now?")]
    body = request([say(api, TASK), *rounds(12, api), *tail], api)
    result = compact(body, keep_recent_tokens=2000)
    assert result.report.applied
    assert rules.history(result.request)[-3:] == tail


def test_refusal_over_replayed_reasoning():
    body = loop(12)
    body["messages"][1]["content"].insert(0, thinking("my private musings"))
    result = compact(body, recall_tool=True)
    archive = snapcompact.open_archive(result.archive)
    shown = user_text(result.request) + drawn_text(archive) + archive.recall({"turn": 2})
    assert not any(word in shown.lower() for word in ("musings", "think", "reasoning"))
    assert omitted(result.report, "thinking") == [2]
    assert "my private musings" in archive.turn(2, thinking=True).text


def test_too_many_bytes():
    body = loop(40)
    body["messages"].append(say("anthropic", [image(png_base64(1900, 1000))]))
    assert len(dumps(compact(body).request)) > 150_000
    result = compact(body, max_request_bytes=150_000)
    assert len(json.dumps(result.request)) < 150_000
    assert omitted(result.report, "pages")


@pytest.mark.parametrize("options", [{"max_images": 5}, {"max_images": 10}, {"route": "bedrock"}])
def test_too_many_images(options):
    body = loop(90, model="claude-haiku-4-5")
    body["messages"].append(say("anthropic", [image(png_base64())] * 2))
    result = compact(body, **options)
    assert result.report.pages > 0
    result.request["messages"].append(say("anthropic", [image(png_base64())]))
    assert rules.violations("anthropic", result.request, **options) == []


def test_image_too_wide():
    body = loop(100, model="claude-haiku-4-5")
    assert len(pages_in("anthropic", compact(body).request)) > 20
    body["messages"].append(say("anthropic", [image(png_base64(2400, 100))]))
    result = compact(body)
    assert 1 < len(pages_in("anthropic", result.request)) <= 20
    assert result.report.warnings == [
        "an image is over 2000 px, so the request is held to 20 images"
    ]


def test_split_or_lone_surrogate():
    paste = "x" * 1999 + "👍" + "\ud83d" + filler(1, 5000) + "\ud83d"
    result = compact(request([say("anthropic", paste), *rounds(12), PROMPT]))
    assert "x👍\n[..." in user_text(result.request)
    json.dumps(result.request, ensure_ascii=False).encode()
    assert snapcompact.open_archive(result.archive).turn(1).text == paste


def test_split_data_url():
    paste = f"{filler(1, 1900)} data:image/png;base64,{'QUJD' * 900} {filler(2, 3000)}"
    result = compact(request([say("anthropic", paste), *rounds(12), PROMPT]))
    archive = snapcompact.open_archive(result.archive)
    for shown in (user_text(result.request), drawn_text(archive)):
        assert "QUJD" not in shown
        assert "[image/png, 3622 characters" in shown
    assert omitted(result.report, "base64") == [1]
    assert archive.turn(1).text == paste


@pytest.mark.parametrize(
    ("places", "expected"), [((-1, -3, -5, -7), 4), ((2, 4, -1), 2), ((2,), 1)]
)
def test_cache_markers(places, expected):
    body, hour = loop(20), {"type": "ephemeral", "ttl": "1h"}
    for place in places:
        body["messages"][place]["content"][-1]["cache_control"] = hour
    messages = compact(body, keep_recent_tokens=5000).request["messages"]
    assert list(markers_in(messages)) == [("cache_control", hour)] * expected
    assert ("cache_control" in messages[0]["content"][-1]) == (expected < 4)


def test_our_marker_gives_way_to_those_that_a_harness_adds_later():
    held = compact(loop(20), keep_recent_tokens=5000).request
    assert held["messages"][0]["content"][-1]["cache_control"] == {"type": "ephemeral"}
    for message in held["messages"][-4:]:
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}
    assert rules.violations("anthropic", held)
    assert (
        "cache_control"
        not in compact(held, budget_tokens=50_000).request["messages"][0]["content"][-1]
    )


def test_the_archive_keeps_a_longer_lifetime_than_the_tail():
    body = loop(20)
    body["messages"][2]["content"][-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    body["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    held = compact(body).request
    assert held["messages"][0]["content"][-1]["cache_control"]["ttl"] == "1h"
    assert compact(held, budget_tokens=50_000).request is held


def test_no_vision():
    body = loop(12, "openai-chat")
    with pytest.raises(CannotCompactError, match="deepseek-chat takes no images"):
        compact(body, model="deepseek-chat")
    assert compact(compact(body).request, model="deepseek-chat").request == body
