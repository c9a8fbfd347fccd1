"""The real SDKs against the stand-in, whose replies are scripted: no model reads anything here."""

import json
import sys
import threading

import pytest
from typer.testing import CliRunner

from snapcompact.calibration.reader import Prompt, Reader, ReaderError, run_all
from snapcompact.calibration.vendors import Usage
from snapcompact.cli.asking import agree_to_cost
from snapcompact.cli.calibrate import app
from snapcompact.errors import InvalidInputError, TooLargeError
from snapcompact.models import profile_for
from tests.support.standin import Raw, Reply, StandIn, error

ROUTES = [
    ("claude-fable-5", "anthropic", ""),
    ("gpt-5.5", "openai-responses", "/v1"),
    ("gpt-5.5", "openai-chat", "/v1"),
    ("gemini-3.5-flash", "gemini", ""),
]
SMALL = "--style large --pages 2 --values 8 --page-size 896x448"


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with StandIn() as standin:
        yield standin


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def reader_for(vendor, tmp_path, model="claude-fable-5", api=None, path="", **options):
    options = {"max_cost_usd": 1, "cache_dir": tmp_path / "cache"} | options
    return Reader(profile_for(model), api=api, base_url=vendor.url + path, **options)


@pytest.mark.parametrize(("model", "api", "path"), ROUTES)
def test_a_calibration_is_scored_and_its_rerun_is_free(vendor, tmp_path, model, api, path):
    run(f"export --out tasks --key key.json --model {model} {SMALL}")
    pages = json.loads((tmp_path / "key.json").read_text())["pages"].values()
    right = {id_: value for page in pages for id_, (_, value) in page["answers"].items()}
    vendor.script = lambda request: Reply(f"```json\n{json.dumps(right)}\n```", thinking="{}")
    command = f"--model {model} --api {api} --base-url {vendor.url}{path} {SMALL}"

    assert "Expected cost: $" in run(command).output
    results = json.loads((tmp_path / "calibration" / "results.json").read_text())
    assert results["looks"][0]["values"] == {"exact": 16, "wrong": 0, "abstained": 0}
    assert results["usage"]["output_tokens"] == 14
    assert [request.api for request in vendor.requests] == [api] * 4
    if api == "gemini":
        assert b"MEDIA_RESOLUTION_HIGH" in vendor.requests[-1].raw

    assert "no call is needed" in run(command).output
    assert len(vendor.requests) == 4


@pytest.mark.parametrize(("page_tokens", "agrees"), [(32 * 16 + 3, True), (256, False)])
def test_the_bill_for_a_page_is_checked(vendor, tmp_path, page_tokens, agrees):
    vendor.script = lambda r: Reply("{}", input_tokens=20 + page_tokens * (b"image/png" in r.raw))
    output = run(f"--model claude-fable-5 --base-url {vendor.url} {SMALL}").output
    assert ("differs from the profile" not in output) == agrees
    assert "18 questions got no answer" in output


def test_nothing_is_sent_when_the_estimate_is_over_the_cap(vendor):
    with pytest.raises(TooLargeError, match="over the cap"):
        run(f"--model claude-fable-5 --base-url {vendor.url} --max-cost 0.01 {SMALL}")
    assert not vendor.requests


def test_a_missing_sdk_is_named_before_the_cost_is_agreed(vendor, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(InvalidInputError, match=r"snapcompact\[anthropic\]"):
        agree_to_cost(reader_for(vendor, tmp_path), [Usage(1)], yes=True)
    assert not capsys.readouterr().out
    assert not (tmp_path / "cache").exists()


def test_ctrl_c_is_acknowledged_before_the_calls_under_way_end():
    second_began, acknowledged, finished = threading.Event(), threading.Event(), []

    def work(job):
        if job == "first":
            return second_began.wait(10)
        second_began.set()
        return finished.append(acknowledged.wait(10))

    def press_ctrl_c(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_all(work, ["first", "second"], press_ctrl_c, on_interrupt=acknowledged.set)
    assert finished == [True]


def test_spending_stops_at_the_cap_when_the_model_thinks_longer_than_assumed(vendor, tmp_path):
    vendor.script = lambda request: Reply("ok", output_tokens=18_000)
    reader = reader_for(vendor, tmp_path)
    reader.ask(Prompt("one"))
    with pytest.raises(TooLargeError, match="cap"):
        reader.ask(Prompt("two"))
    assert reader.ask(Prompt("one")).text == "ok"
    assert len(vendor.requests) == 1


def test_an_interrupted_run_resumes(vendor, tmp_path):
    reader, prompts = reader_for(vendor, tmp_path), [Prompt("one"), Prompt("two")]
    vendor.script = lambda r: error(r.api, "no credit") if b"two" in r.raw else Reply("ok")
    with pytest.raises(ReaderError, match="no credit"):
        run_all(reader.ask, prompts, lambda done, total: None)
    vendor.script = lambda request: Reply("later")
    assert [reader.ask(prompt).text for prompt in prompts] == ["ok", "later"]


USAGES = {
    "anthropic": {
        "content": [],
        "usage": {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 50}
        | {"output_tokens_details": {"thinking_tokens": 40}},
    },
    "openai-chat": {
        "choices": [{"message": {"content": None}}],
        "usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 30}}
        | {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 40}},
    },
    "openai-responses": {
        "output": [],
        "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 30}}
        | {"output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 40}},
    },
    "gemini": {
        "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 30}
        | {"candidatesTokenCount": 10, "thoughtsTokenCount": 40}
    },
}


@pytest.mark.parametrize(("model", "api", "path"), ROUTES)
def test_usage_counts_thinking_once(vendor, tmp_path, model, api, path):
    body = json.dumps(USAGES[api]).encode()
    vendor.script = lambda request: Raw(200, body, {"content-type": "application/json"})
    reply = reader_for(vendor, tmp_path, model, api, path).ask(Prompt("hello"))
    assert (reply.text, reply.usage) == ("", Usage(100, 30, 50, 40))


@pytest.mark.parametrize(("model", "api", "path"), ROUTES)
def test_another_server_gets_only_the_key_named_for_it(
    vendor, tmp_path, monkeypatch, model, api, path
):
    for name in "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY":
        monkeypatch.setenv(name, "vendor-key")
    monkeypatch.setenv("HOST_KEY", "host-key")
    reader_for(vendor, tmp_path, model, api, path).ask(Prompt("one"))
    reader_for(vendor, tmp_path, model, api, path, key_env="HOST_KEY").ask(Prompt("two"))
    without, named = (str(request.headers) for request in vendor.requests)
    assert "vendor-key" not in without + named
    assert "host-key" in named


def test_a_url_ending_in_v1_is_asked_as_openai_chat(vendor, tmp_path):
    reader = reader_for(vendor, tmp_path, "anthropic/claude-fable-5", path="/api/v1")
    assert reader.ask(Prompt("hello")).text == "ok"
    assert vendor.requests[0].api == "openai-chat"
