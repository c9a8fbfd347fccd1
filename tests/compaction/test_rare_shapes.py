"""Legal requests that few agents send, from the SDKs' types and the vendors' reported refusals."""

import base64
import random

import pytest

import snapcompact
from snapcompact.compaction import OverBudgetError
from snapcompact.errors import InvalidInputError
from tests.compaction.talk import (
    TASK,
    compact,
    drawn_text,
    image,
    is_prefix,
    loop,
    omitted,
    pages_in,
    replay,
    request,
    rounds,
    say,
    tool_round,
)
from tests.support import rules
from tests.support.histories import filler, png_base64

PROMPT = say("anthropic", TASK)
LOG = filler(1, 120_000)
FILE = b"%PDF /Type /Page " + random.Random(0).randbytes(90_000)
FILE_BASE64 = base64.b64encode(FILE).decode()


def drawn(result):
    return drawn_text(snapcompact.open_archive(result.archive))


def server_call(name, number=1):
    return {"type": "server_tool_use", "id": f"srvtoolu_{number}", "name": name, "input": {}}


@pytest.mark.parametrize("failure", [{"is_error": True}, {"status": "failed"}])
def test_the_pages_of_a_failed_result_stand_beside_it(failure):
    call, answer = tool_round("anthropic", 99, LOG)
    answer["content"][0] |= failure
    other_call, other_answer = tool_round("anthropic", 98, "ok")
    call["content"] += other_call["content"]
    first = compact(request([PROMPT, call, answer, other_answer]), budget_tokens=25_000)
    *_, failed, _, pages = first.request["messages"]
    assert failed["content"][0].items() >= failure.items()
    assert len(pages["content"]) - 1 == first.report.pages > 0

    later = compact(request([*first.request["messages"], *rounds(30)]), budget_tokens=25_000)
    assert snapcompact.open_archive(later.archive).turn(3).text == LOG


def test_a_result_drawn_in_place_keeps_its_browser_state():
    state = {"type": "browser_state", "tabs": []}
    body = request([PROMPT, *tool_round("anthropic", 1, [{"type": "text", "text": LOG}, state])])
    sent = compact(body, budget_tokens=25_000).request
    assert sent["messages"][-1]["content"][0]["content"][-1] == state


def test_tool_references_are_never_drawn_in_place():
    found = [{"type": "tool_reference", "tool_name": filler(n, 60)} for n in range(200)]
    with pytest.raises(OverBudgetError):
        compact(request([PROMPT, *tool_round("anthropic", 1, found)]), budget_tokens=4000)


def searched(number, url):
    found = [{"type": "web_search_result", "url": url, "title": "T", "encrypted_content": "AAAA"}]
    result = {"tool_use_id": f"srvtoolu_{number}", "content": found}
    return [server_call("web_search", number), {"type": "web_search_tool_result", **result}]


def citing(url):
    place = {"type": "web_search_result_location", "url": url, "encrypted_index": "AAAA"}
    return {"type": "text", "text": "So it says.", "citations": [place]}


@pytest.mark.parametrize("budget", [None, 9000])
def test_a_citation_does_not_outlive_its_source(budget):
    old, new = "https://example.com/old", "https://example.com/new"
    answer = say("anthropic", [*searched(2, new), citing(old), citing(new)], "assistant")
    opening = [PROMPT, say("anthropic", searched(1, old), "assistant"), PROMPT]
    body = request([*opening, *rounds(12), answer, PROMPT])
    result = compact(body, budget_tokens=budget, keep_recent_tokens=500)
    plain = {"type": "text", "text": "So it says."}
    assert result.request["messages"][-2]["content"][2:] == [plain, citing(new)]
    assert omitted(result.report, "citations") == [28]
    assert snapcompact.open_archive(result.archive).message(28) == answer


def program(api, results):
    """A program that calls the caller's tools, and has not finished."""
    messages = []
    for n, text in enumerate(results):
        call, answer = tool_round(api, 100 + n, text)
        if api == "anthropic":
            caller = {"type": "code_execution_20250825", "tool_id": "srvtoolu_1"}
            call["content"][0]["caller"] = caller
            call["content"][:0] = [] if n else [server_call("code_execution")]
        else:
            call["caller"] = {"type": "program", "caller_id": "program_1"}
            messages += [] if n else [{"type": "program", "call_id": "program_1", "code": "run()"}]
        messages += [call, answer]
    return messages


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
def test_a_running_program_keeps_its_calls_and_gets_its_results_as_they_are(api):
    running = program(api, [filler(2, 3000), filler(3, 3000), LOG])
    result = compact(request([say(api, TASK), *rounds(12, api), *running], api))
    assert rules.history(result.request)[1:] == running


def test_a_finished_program_is_archived_whole():
    done = {"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": {}}
    steps = program("anthropic", [filler(n, 3000) for n in range(4)])
    messages = [PROMPT, *rounds(8), *steps, say("anthropic", [done], "assistant"), PROMPT]
    body = request([*messages, *rounds(20, first=20)])
    sent = [r.request for r in replay("anthropic", body, as_harness=False, budget_tokens=9000)]
    assert not any(rules.violations("anthropic", each) for each in sent)
    assert "srvtoolu_1" not in str(sent[-1])
    assert is_prefix(sent[12], sent[13])


@pytest.mark.parametrize("keep", [0, 1500, 9000])
def test_an_approval_stays_or_goes_with_the_call_that_it_allowed(keep):
    api, tool = "openai-responses", {"name": "pay", "arguments": "{}", "server_label": "bank"}
    approved = [
        {"type": "mcp_approval_request", "id": "mcpr_1", **tool},
        {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True},
        {"type": "mcp_call", "approval_request_id": "mcpr_1", "output": filler(1, 5000), **tool},
    ]
    items = [
        say(api, TASK),
        *rounds(20, api),
        *approved,
        say(api, "Next."),
        *rounds(1, api, first=30),
    ]
    sent = compact(request(items, api), keep_recent_tokens=keep).request["input"]
    assert [item for item in sent if item in approved] in ([], approved)


@pytest.mark.parametrize("side", ["functionCall", "functionResponse"])
def test_gemini_ids_on_one_side_only(side):
    body = loop(12, "gemini")
    for n, content in enumerate(body["contents"]):
        content["parts"][0].get(side, {})["id"] = f"id_{n}"
    result = compact(body)
    assert result.report.warnings == []
    assert "UNANSWERED" not in drawn(result)


def test_gemini_results_out_of_order_follow_their_ids():
    call, answer = tool_round("gemini", 1, "ok")
    call["parts"] = [{"functionCall": {"name": "read", "id": name}} for name in "ab"]
    answer["parts"] = [{"functionResponse": {"name": "read", "id": name}} for name in "ba"]
    layout = snapcompact.render(request([say("gemini", TASK), call, answer], "gemini")).layout
    assert "#3 result of #2b" in "".join(row.text for row in layout.rows(0))


def test_gemini_takes_one_part_for_a_list():
    body = loop(12, "gemini")
    single = [content | {"parts": content["parts"][0]} for content in body["contents"]]
    sent = snapcompact.compact(body | {"contents": single}).request
    assert pages_in("gemini", {"contents": sent["contents"][:1]}) == pages_in(
        "gemini", compact(body).request
    )


def fetched(document):
    page = {"type": "web_fetch_result", "url": "https://example.com", "content": document}
    result = {"type": "web_fetch_tool_result", "tool_use_id": "srvtoolu_1", "content": page}
    return say("anthropic", [server_call("web_fetch"), result], "assistant")


def output(kind, content):
    link = {"call_id": "call_99", "name": "look", "arguments": "{}"}
    return [{"type": kind, **link}, {"type": f"{kind}_output", "output": content, **link}]


PDF = {"type": "base64", "media_type": "application/pdf", "data": FILE_BASE64}
PICTURED = {"type": "content", "content": [image(FILE_BASE64)]}
CLIP = f"data:video/mp4;base64,{FILE_BASE64}"
SOUND = {"type": "input_audio", "audio_url": f"data:audio/wav;base64,{FILE_BASE64}"}
FRAMES = {"frames": [{"image_url": f"data:image/png;base64,{FILE_BASE64}"}]}
HOLDERS = {
    "fetched PDF": ("anthropic", [fetched({"type": "document", "source": PDF})]),
    "image in a document": ("anthropic", [say("", [{"type": "document", "source": PICTURED}])]),
    "bare file": ("openai-chat", [say("", [{"type": "file", "file": {"file_data": FILE_BASE64}}])]),
    "video": ("openai-chat", [say("", [{"type": "video_url", "video_url": {"url": CLIP}}])]),
    "tool's audio": ("openai-responses", output("function_call", [SOUND])),
    "video frames": ("openai-responses", output("video_read_call", FRAMES)),
}


@pytest.mark.parametrize(("api", "holder"), HOLDERS.values(), ids=HOLDERS)
def test_a_file_is_never_counted_or_drawn_as_text(api, holder):
    messages = [say(api, TASK), *holder, say(api, "Go on."), *rounds(20, api)]
    result, turn = snapcompact.compact(request(messages, api)), len(holder) + 1
    assert result.report.turns[turn - 1].tokens < 6000
    assert result.report.source_chars < len(FILE_BASE64)
    assert snapcompact.open_archive(result.archive).attachment(turn).data == FILE
    assert FILE_BASE64 in str(result.request) or turn in omitted(result.report, "attachment")


@pytest.mark.parametrize("api", ["gemini", "openai-responses"])
def test_a_request_that_names_no_model_is_drawn_for_its_vendor(api):
    body = loop(20, api)
    del body["model"]
    report = snapcompact.compact(body).report
    assert (report.style, report.model) == ("large", "gemini" if api == "gemini" else "gpt")
    assert "give `model`" in report.warnings[0]


def test_a_refusal_past_the_window_does_not_ask_for_a_larger_budget():
    body = request([say("anthropic", "word " * 400_000)], model="claude-haiku-4-5")
    with pytest.raises(OverBudgetError, match="more than the model's window, so shorten"):
        snapcompact.compact(body)


def test_the_name_of_a_chat_participant_is_drawn():
    body = loop(20, "openai-chat")
    body["messages"][0]["name"] = "reviewer_two"
    assert "reviewer_two" in drawn(compact(body))


def test_the_sdks_stand_ins_for_parameters_pass_through():
    import openai
    import pydantic

    class Verdict(pydantic.BaseModel):
        passed: bool

    body = loop(20, "openai-chat", response_format=Verdict, tools=openai.omit)
    sent = snapcompact.compact(body).request
    assert (sent["response_format"], sent["tools"]) == (Verdict, openai.omit)
    assert len(sent["messages"]) < len(body["messages"])


@pytest.mark.parametrize(
    "option",
    [
        {"budget_tokens": True},
        {"budget_tokens": "9000"},
        {"route": ["azure"]},
        {"repeat": "no"},
        {"recall_tool": None},
        {"strip_thinking": "all"},
    ],
    ids=str,
)
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(InvalidInputError, match=f"`{next(iter(option))}` must be"):
        snapcompact.compact(loop(1), **option)


def test_a_malformed_message_is_named_with_its_cause():
    with pytest.raises(InvalidInputError, match=r"`messages\[1\]`.* `type` is missing"):
        snapcompact.compact(request([PROMPT, say("anthropic", [{"text": "secret"}])]))


def test_a_wide_image_counts_as_soon_as_it_comes():
    shots = [say("anthropic", [image(png_base64(2400 if n == 25 else 64, 48))]) for n in range(40)]
    messages = [m for shot in shots for m in (shot, say("anthropic", "Seen.", "assistant"))]
    options = {"as_harness": False, "budget_tokens": 90_000}
    for result in replay("anthropic", request(messages[:-1]), **options):
        assert rules.violations("anthropic", result.request) == []
