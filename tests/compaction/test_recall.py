import json

import pytest

import snapcompact
from snapcompact.compaction import Compactor, Options
from snapcompact.errors import InvalidInputError, NotFoundError, TooLargeError
from snapcompact.formats import detect_api
from snapcompact.formats.files import read_input
from snapcompact.formats.media import decoded
from snapcompact.settings import Settings
from tests.compaction.talk import (
    TASK,
    compact,
    loop,
    pages_in,
    request,
    rounds,
    say,
    tool_round,
    user_text,
    with_history,
)
from tests.support import rules
from tests.support.histories import filler
from tests.support.loops import FULL_LOOPS
from tests.support.needs import corpus_file, corpus_names
from tests.support.standin import type_errors

SOURCES = [*rules.APIS, *(["claude-code", "codex", "gemini-cli", "pi"] if FULL_LOOPS else [])]
HASH = "9f2c41d7be03"
LOG = f"first\r\n\tsecond\ncommit {HASH} by İpek\n\x1b[1mlast\x1b[0m \udc80"
TEXT_KEYS = {"text", "content", "output", "arguments", "input", "thinking", "code", "error"}


@pytest.fixture
def archive():
    messages = [say("anthropic", TASK), *tool_round("anthropic", 99, LOG), *rounds(10)]
    return snapcompact.open_archive(compact(request(messages)).archive)


def texts_in(value, key="text"):
    if isinstance(value, dict):
        return [text for key, child in value.items() for text in texts_in(child, key)]
    if isinstance(value, list):
        return [text for child in value for text in texts_in(child, key)]
    return [value] if isinstance(value, str) and key in TEXT_KEYS else []


@pytest.mark.parametrize("name", corpus_names(*(f"{source}/*.json*" for source in SOURCES)))
def test_every_archived_text_comes_back_byte_for_byte(name):
    body = read_input(corpus_file(name).read_bytes())
    messages = rules.history(body)
    # A long last result makes even the smallest conversation worth drawing.
    api = detect_api(body)
    padded = with_history(api, body, [*messages, *rounds(2, api, 6000)])
    result = snapcompact.compact(padded, api=api, model="claude-fable-5", keep_recent_tokens=0)
    if "conversation" in body:
        assert not result.report.applied
        return
    archive = snapcompact.open_archive(result.archive)
    archived = [turn.turn for turn in result.report.turns[: len(messages)] if turn.fate != "kept"]
    for number in archived:
        text = archive.turn(number, thinking=True).text
        for original in texts_in(messages[number - 1]):
            assert original in text or json.dumps(original, ensure_ascii=False) in text


def test_a_turn_by_lines_and_in_pieces(archive):
    assert archive.turn(3).text == archive.turn(3, limit=None).text == LOG
    assert archive.turn(3, first_line=2, last_line=3).text == f"\tsecond\ncommit {HASH} by İpek"
    pieces, offset = [], 0
    while offset is not None:
        piece = archive.turn(3, offset=offset, limit=10)
        pieces.append(piece.text)
        offset = piece.next_offset
    assert ("".join(pieces), piece.first_line, piece.total_lines) == (LOG, 4, 4)
    assert archive.message(3)["content"][0]["content"] == LOG


def test_search_gives_turn_line_and_page(archive):
    (match,) = archive.search(HASH).matches
    assert (match.turn, match.role, match.line, match.page, match.text) == (3, "tool", 3, 1, LOG)
    assert LOG[match.offset :].startswith(HASH)


def test_search_names_the_page_that_shows_the_match(store):
    lines = [f"{filler(n, 900)} marker{n}x" for n in range(40)]
    blocks = Compactor(store, Settings()).blocks
    archive = snapcompact.open_archive(blocks("\n".join(lines), Options(model="gpt-4o")).archive)
    for needle in (f"marker{n}x" for n in range(0, 40, 5)):
        layout, index = archive.layout(archive.search(needle).matches[0].page)
        assert needle in "".join(row.text for row in layout.rows(index))


@pytest.mark.parametrize(
    ("query", "distance"), [("9F2C41D7BE03", 0), ("9f2c4ld7be03", 1), ("9f2c41d7eO3", 2)]
)
def test_tolerant_search(archive, query, distance):
    assert archive.search(query).matches == []
    (match,) = archive.search(query, fuzzy=True).matches
    assert (match.match, match.distance) == (HASH, distance)
    assert archive.search("9x2c4ld7beO3", fuzzy=True).matches == []


def test_search_is_paged_and_bounded(archive, monkeypatch):
    first = archive.search("parser", limit=3)
    second = archive.search("parser", offset=first.next_offset, limit=3)
    assert first.matches + second.matches == archive.search("parser", limit=6).matches
    for bad in ({"query": ""}, {"query": "x" * 1001}, {"query": "x", "limit": 101}):
        with pytest.raises(InvalidInputError):
            archive.search(**bad)
    monkeypatch.setattr("snapcompact.compaction.search.MAX_CANDIDATES", 100)
    with pytest.raises(TooLargeError, match="too common"):
        archive.search("the", fuzzy=True)


def test_arguments_are_found_as_the_page_shows_them():
    command = 'echo "one"\necho two'
    api = "openai-chat"
    messages = [say(api, TASK), *tool_round(api, 99, "ok", command=command), *rounds(12, api)]
    archive = snapcompact.open_archive(compact(request(messages, api)).archive)
    assert [match.turn for match in archive.search(command).matches] == [2]


def test_one_id_reaches_every_volume_even_without_its_pages():
    result = compact(loop(60), budget_tokens=5000)
    archive = snapcompact.open_archive(result.archive)
    assert result.report.turns[2].fate == "omitted"
    assert archive.summary().volumes > 5
    assert archive.turn(3).text == filler(0, 3000)
    assert archive.page(1).startswith(b"\x89PNG")
    assert result.archive in user_text(result.request)


def test_what_is_not_there(archive):
    for missing in (
        lambda: archive.turn(999),
        lambda: archive.page(0),
        lambda: archive.page(99),
        lambda: archive.attachment(3),
        lambda: snapcompact.open_archive("0" * 24),
        lambda: snapcompact.open_archive(f"{archive.id}.turns"),
    ):
        with pytest.raises(NotFoundError):
            missing()


@pytest.mark.parametrize("api", rules.APIS)
def test_the_tool_answers_in_the_vendors_form(api):
    messages = [say(api, TASK), *tool_round(api, 99, LOG), *rounds(12, api)]
    result = compact(request(messages, api), recall_tool=True)
    assert "recall_archive" in user_text(result.request)
    assert "recall" not in user_text(compact(request(messages, api)).request)
    assert "recall_archive" in str(result.recall_tool)
    archive = snapcompact.open_archive(result.archive)
    for arguments, expected in (
        ({"query": "9f2c4ld7be03"}, HASH),
        ({"turn": "#3", "first_line": 3.0, "query": ""}, HASH),
        ({"turn": 500}, "Error: turn 500 is not in the archive"),
        ({"page": 1}, "Error: give `query`"),
    ):
        asked, _ = tool_round(api, 500, "", "recall_archive", **arguments)
        calls = asked.get("tool_calls") or asked.get("content") or asked.get("parts") or [asked]
        answer = archive.answer(calls[0])
        assert expected in str(answer)
        key = {"anthropic": "content", "gemini": "parts"}.get(api)
        reply = {"role": "user", key: [answer]} if key else answer
        following = with_history(
            api, result.request, [*rules.history(result.request), asked, reply]
        )
        assert rules.violations(api, following) == type_errors(api, following) == []


def test_a_page_is_the_one_that_was_sent():
    result = compact(loop(12))
    png = snapcompact.open_archive(result.archive).page(1)
    assert decoded(pages_in("anthropic", result.request)[0]) == png
