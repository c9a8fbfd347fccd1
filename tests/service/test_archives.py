import base64
import json

import pytest

from tests.service.samples import HASH, IMAGE, TEXT, compact, conversation, refusal


@pytest.fixture
def archive(http):
    return f"/archives/{compact(http)['archive']}"


def test_search_leads_to_the_turn_the_line_and_the_page(http):
    answer = compact(http)
    archive = f"/archives/{answer['archive']}"
    [match] = http.get(f"{archive}/search", params={"q": HASH[:12]}).json()["matches"]
    lines = {"first_line": match["line"], "last_line": match["line"]}
    line = http.get(f"{archive}/turns/{match['turn']}", params=lines).json()["text"]
    assert line == f"commit {HASH} is the culprit"
    page = http.get(f"{archive}/pages/{match['page']}.png")
    assert page.headers["content-type"] == "image/png"
    assert base64.b64encode(page.content).decode() in json.dumps(answer["request"])
    assert http.get(archive).json()["pages"] == answer["report"]["pages"]


def test_a_misread_hash_is_found_only_when_asked(http, archive):
    misread = {"q": HASH.replace("0", "O", 1)}
    assert http.get(f"{archive}/search", params=misread).json()["matches"] == []
    [match] = http.get(f"{archive}/search", params=misread | {"fuzzy": True}).json()["matches"]
    assert match["match"] == HASH


def test_source_is_exact_even_where_it_is_not_valid_unicode(http):
    source = f"\x1b[31m\0\r\n\udc80{TEXT}"
    request = conversation(result=source)
    body = json.dumps({"request": request, "keep_recent_tokens": 100})
    answer = http.post("/compact", content=body, headers={"Content-Type": "application/json"})
    turn = f"/archives/{answer.json()['archive']}/turns/3"
    assert http.get(turn).json()["text"] == source
    assert http.get(f"{turn}/message").json() == request["messages"][2]


@pytest.mark.parametrize(
    ("sent", "served"),
    [("image/svg+xml", "image/svg+xml"), ("image/png\r\nX: y", "application/octet-stream")],
)
def test_attachments_are_downloads(http, sent, served):
    archive = compact(http, conversation(attachment=IMAGE | {"media_type": sent}))["archive"]
    response = http.get(f"/archives/{archive}/turns/1/attachments/1")
    assert response.content == base64.b64decode(IMAGE["data"])
    assert response.headers["content-type"] == served
    assert response.headers["content-disposition"] == "attachment"
    assert response.headers["content-security-policy"] == "sandbox"


def test_one_call_answers_the_recall_tool(http, archive):
    call = {"type": "tool_use", "id": "toolu_9", "name": "recall_archive"}
    result = http.post(f"{archive}/recall", json=call | {"input": {"query": HASH[:9]}}).json()
    assert (result["type"], result["tool_use_id"]) == ("tool_result", "toolu_9")
    assert HASH in str(result["content"])
    assert http.post(f"{archive}/recall", json=call | {"input": {"turn": 999}}).json()["is_error"]
    refusal(http.post(f"{archive}/recall", json=call | {"input": {"query": "x" * 10**6}}), 413)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("turns/999", 404),
        ("turns/x", 400),
        ("turns/3?first_line=0", 400),
        ("turns/3/attachments/1", 404),
        ("pages/0.png", 404),
        ("search", 400),
        ("search?q=a&limit=9999", 400),
    ],
)
def test_refusals(http, archive, path, status):
    refusal(http.get(f"{archive}/{path}"), status)


def test_delete(http, archive):
    assert http.delete(archive).status_code == 204
    for path in ("", "/turns/3", "/pages/1.png", "/search?q=a"):
        refusal(http.get(archive + path), 404)
    refusal(http.delete(archive), 404)
