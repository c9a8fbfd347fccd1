import gzip
import json
import tracemalloc
import zlib
from dataclasses import fields

import pytest
import zstandard

import snapcompact
from snapcompact.compaction import Options
from snapcompact.errors import TooLargeError
from snapcompact.service.bodies import Bodies
from snapcompact.service.schemas import CompactBody
from tests.service.samples import JSON, TEXT, compact, conversation, refusal, service
from tests.support.rules import violations
from tests.support.servers import wait_until

COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}


def test_the_answer_is_the_librarys(http):
    answer = compact(http)
    assert answer["report"]["applied"]
    assert violations("anthropic", answer["request"]) == []
    assert answer == snapcompact.compact(conversation(), keep_recent_tokens=100).to_dict()


def test_every_option_is_a_field_with_the_same_default():
    assert CompactBody().options() == Options()
    extra = set(CompactBody.model_fields) - {field.name for field in fields(Options)}
    assert extra == {"text", "request", "output"}


@pytest.mark.parametrize(
    ("body", "image_type"),
    [
        ({"text": TEXT, "style": None}, "image"),
        ({"text": TEXT, "api": "openai-chat"}, "image_url"),
        ({"request": conversation(), "output": "blocks"}, "image"),
    ],
)
def test_blocks(http, body, image_type):
    answer = http.post("/compact", json=body).json()
    assert [block["type"] for block in answer["blocks"][:2]] == ["text", image_type]
    assert answer["report"]["tokens_after"] < answer["report"]["tokens_before"]


def test_a_request_under_budget_comes_back_exactly(http):
    request = conversation(rounds=1, result="half \ud83d") | {"seed": 10**30}
    body = json.dumps({"request": request, "budget_tokens": 100_000}).encode("utf-8-sig")
    answer = http.post("/compact", content=body, headers=JSON).json()
    assert (answer["request"], answer["report"]["applied"]) == (request, False)


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ('{"text": "SECRET', 400, None),
        ("", 400, None),
        ('["SECRET"]', 400, None),
        ("[" * 100_000, 400, None),
        ('{"request": {"messages": ' + "[" * 300 + "]" * 300 + "}}", 400, None),
        ({}, 400, "text"),
        ({"text": ["SECRET"]}, 400, "text"),
        ({"text": " "}, 400, "text"),
        ({"request": "SECRET"}, 400, "request"),
        ({"text": "SECRET", "request": {}}, 400, "request"),
        ({"text": "SECRET", "output": "request"}, 400, "output"),
        ({"text": "SECRET", "budget_token": 5}, 400, "budget_token"),
        ({"text": "SECRET", "budget_tokens": "SECRET"}, 400, "budget_tokens"),
        ({"text": "SECRET", "style": "fancy"}, 400, "style"),
        ({"text": "SECRET", "style": "\ud83d"}, 400, "style"),
        ({"text": "SECRET", "\ud83d": 1}, 400, "body"),
        ({"text": "SECRET", "strip_thinking": "yes"}, 400, "strip_thinking"),
        ({"request": conversation(result="SECRET"), "budget_tokens": 5}, 422, "budget_tokens"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_names_the_field_and_quotes_nothing(http, body, status, field):
    content = body if isinstance(body, str) else json.dumps(body)
    response = http.post("/compact", content=content, headers=JSON)
    assert refusal(response, status).get("field") == field
    assert "SECRET" not in response.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_saved_on_windows_gives_the_same_answer(http, encoding):
    asked = {"request": conversation(result=f"é {TEXT}"), "keep_recent_tokens": 100}
    saved = json.dumps(asked, indent=1, ensure_ascii=False).replace("\n", "\r\n\r\n")
    answer = http.post("/compact", content=saved.encode(encoding), headers=JSON)
    assert answer.json() == compact(http, asked["request"])


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_compressed_bodies(http, encoding):
    packed = COMPRESSORS[encoding](json.dumps({"text": TEXT}).encode())
    headers = JSON | {"Content-Encoding": encoding}
    plain = http.post("/compact", json={"text": TEXT})
    assert http.post("/compact", content=packed, headers=headers).content == plain.content
    for damaged in (packed[:-200], b"not compressed"):
        refusal(http.post("/compact", content=damaged, headers=headers), 400)


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_decompression_stops_at_the_limit(encoding):
    packed = COMPRESSORS[encoding](bytes(30_000_000), 1)
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            Bodies(100_000).decompress(packed, encoding)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_limits():
    body = json.dumps({"text": TEXT * 20}).encode()
    with service(max_body_bytes=len(body) - 1, max_pages=1) as http:
        for content, headers in [
            (body, JSON),
            ([body[:9], body[9:]], JSON),
            (gzip.compress(body), JSON | {"Content-Encoding": "gzip"}),
        ] * 9:
            problem = refusal(http.post("/compact", content=content, headers=headers), 413)
            assert "SNAPCOMPACT_MAX_BODY_BYTES" in problem["detail"]
        large = {"text": TEXT * 10, "style": "large", "fold": False}
        assert "pages" in refusal(http.post("/compact", json=large), 413)["detail"]
        refusal(http.post("/compact", content="x", headers=JSON | {"Content-Encoding": "br"}), 415)


def test_status_routes(http):
    wait_until(lambda: http.get("/healthz").json() == {"status": "ok", "store": "ok"})
    styles = {model["name"]: model["style"] for model in http.get("/models").json()["models"]}
    assert "dense" in styles.values()
    refusal(http.get("/docs"), 404)
    refusal(http.get("/compact"), 405)
