"""The parts of the sidecar whose corners a conversation does not reach."""

import io
import json

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapcompact.errors import StoreError
from snapcompact.settings import Settings
from snapcompact.sidecar import recognise
from snapcompact.sidecar.fitting import Fitting, model_named_in
from snapcompact.sidecar.fixes import Fix, Fixes
from snapcompact.sidecar.refusals import Refusal, read_refusal
from snapcompact.sidecar.splicing import Opening
from snapcompact.store import open_store
from tests.support.histories import filler
from tests.support.standin.replies import failed_response_events


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("//x.openai.azure.com/openai/deployments/d/chat/completions", ("openai-chat", "azure")),
        ("//openrouter.ai/api/v1/messages", ("anthropic", "openrouter")),
        (
            "//eu-aiplatform.googleapis.com/v1/publishers/anthropic/models/m:streamRawPredict",
            ("anthropic", "vertex"),
        ),
        ("//host/backend-api/codex/responses", ("openai-responses", None)),
        ("//host/v1/responses/compact", None),
        ("//host/v1/messages/batches", None),
        ("//host/v1/threads/t/messages", None),
        ("//host/v1beta/models/m:embedContent", None),
        ("//host/v1internal:loadCodeAssist", None),
    ],
)
def test_which_requests_carry_a_history(url, expected):
    endpoint = recognise("POST", httpx2.URL(url))
    assert (endpoint and (endpoint.api, endpoint.route)) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            r"prompt is too long: 205000 tokens \u003e 200000 maximum",
            Refusal("too_long", 205000, 200000),
        ),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
            Refusal("too_long", 190000, 168000),
        ),
        (
            "maximum context length is 8192 tokens. However, you requested "
            "9000 tokens (8000 in the messages, 1000 in the completion)",
            Refusal("too_long", 9000, 7192),
        ),
        ("Input is too long for requested model.", Refusal("too_long")),
        (
            "Too many images in request: 60, maximum allowed: 50",
            Refusal("too_many_images", limit=50),
        ),
        ("At most 1 image(s) may be provided in one request", Refusal("too_many_images", limit=1)),
        (
            "exceed max allowed size for many-image requests: 2000",
            Refusal("too_many_images", limit=20),
        ),
        ("Request payload size exceeds the limit: 20971520 bytes", Refusal("too_large")),
        (
            "messages.1.content.0: Invalid `signature` in `thinking` block",
            Refusal("stale_thinking"),
        ),
        ("At most 0 image(s) may be provided in one request", Refusal("other")),
        ("Your credit balance is too low", Refusal("other")),
    ],
)
def test_refusals(message, expected):
    assert read_refusal(400, message.encode()) == expected


def test_the_model_is_found_before_or_after_the_history():
    history = [{"input": {"model": "nested"}, "text": '"model": "quoted"'}]
    tools = [{"properties": {"model": {"type": "string"}}}]
    for body in ({"model": "own", "messages": history}, {"messages": history, "model": "own"}):
        assert model_named_in(json.dumps(body | {"tools": tools}).encode()) == "own"


def test_a_measured_body_vouches_only_for_its_own_continuation():
    fitting, body = Fitting(), filler(1, 100_000).encode()
    assert not fitting.fits(body, 60_000, scope="a")
    fitting.note_spare(body, 20_000, scope="a")
    assert fitting.fits(body + b"x" * 10_000, 60_000, scope="a")
    assert not fitting.fits(body + b"x" * 20_001, 60_000, scope="a")
    assert not fitting.fits(body[:50_000] + b"x" * 50_000, 60_000, scope="a")
    assert not fitting.fits(body, 60_000, scope="b")


@given(size=st.integers(1, 300), fails=st.booleans(), line_end=st.sampled_from([b"\n", b"\r\n"]))
def test_an_opening_loses_no_byte_however_it_is_split(size, fails, line_end):
    events = failed_response_events({"code": "context_length_exceeded"})
    if not fails:  # Once output has begun, a failure is the caller's to see.
        events.insert(2, b'data: {"type": "response.output_text.delta"}\n\n')
    events = [event.replace(b"\n", line_end) for event in events]
    stream, opening, passed = io.BytesIO(b"".join(events)), Opening(), b""
    while not opening.is_over:
        passed += opening.passed(stream.read(size))
    assert passed + opening.held + stream.read() == stream.getvalue()
    assert (opening.failed, passed) == (fails, b"".join(events[:2]))
    assert not fails or b"context_length_exceeded" in opening.held


def test_a_fix_outlasts_a_store_that_stops_writing_and_then_reading(monkeypatch):
    def fail(*_):
        raise StoreError("full")

    store, older, newer = open_store(Settings()), Fix(budget_tokens=9), Fix(budget_tokens=5)
    writer, reader = Fixes(store), Fixes(store)
    writer.remember("key", older)
    assert reader.recall("key") == older
    monkeypatch.setattr(store, "delete", fail)
    writer.remember("key", newer)
    assert writer.recall("key") == newer
    monkeypatch.setattr(store, "get", fail)
    assert reader.recall("key") == older
