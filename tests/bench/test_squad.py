"""The grid against the stand-in, whose replies are scripted: no model reads anything here."""

import json
import re
from collections import deque

import pytest
from typer.testing import CliRunner

from bench.squad import data
from bench.squad.__main__ import app
from bench.squad.metrics import exact_match, f1
from snapcompact.errors import InvalidInputError
from tests.support.needs import corpus_file
from tests.support.standin import Reply, StandIn, error
from tests.support.standin.replies import json_answer

GRID = "none,text,handoff,compact,img-dense,img-6x10-sent,img-5x8-bw"
SMALL = "--data squad.json --page-size 448x224"
PADDING = "Nothing else of note happened there that year. " * 4


@pytest.fixture(autouse=True)
def squad_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paragraphs = [
        {
            "context": f"Town {n} chose Mayor {n}. {PADDING}",
            "qas": [
                {
                    "id": f"q{n}",
                    "question": f"Who led town {n}?",
                    "answers": [{"text": f"Mayor {n}"}],
                }
            ],
        }
        for n in range(60)
    ]
    (tmp_path / "squad.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))


@pytest.fixture
def vendor():
    with StandIn(requests=deque()) as standin:
        yield standin


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def results(tmp_path):
    return json.loads((tmp_path / "out/squad/results.json").read_text())["techniques"]


def answer(prompt, template="the Mayor {}."):
    asked = re.findall(r"(\d\d[a-z]{4}-\d+): Who led town (\d+)", prompt)
    return json.dumps({id_: template.format(n) for id_, n in asked}) if asked else "a short note"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("claude-fable-5", ""),
        ("gpt-5.5", "/v1 --api openai-responses"),
        ("gpt-5.5", "/v1"),
        ("gemini-3.5-flash", ""),
    ],
)
@pytest.mark.parametrize(("template", "score"), [("the Mayor {}.", 1), ("UNREADABLE", 0)])
def test_the_grid(vendor, tmp_path, model, options, template, score):
    vendor.script = lambda request: Reply(answer(request.raw.decode(), template))
    command = (
        f"{SMALL} --limit 12 --techniques {GRID} --model {model} --base-url {vendor.url}{options}"
    )
    assert "Expected cost" in run(command).output
    rows = results(tmp_path)
    assert list(rows) == GRID.split(",")
    for row in rows.values():
        assert (row["f1"], row["exact_match"], row["questions"]) == (score, score, 12)
        assert row["cost_usd"] > 0
    assert rows["handoff"]["usage"]["output_tokens"] == 14
    assert not vendor.rejections

    calls = len(vendor.requests)
    assert "no call is needed" in run(command).output
    assert (len(vendor.requests), results(tmp_path)) == (calls, rows)


@pytest.mark.parametrize(
    ("model", "options"), [("claude-fable-5", ""), ("gpt-5.5", "/v1 --api openai-responses")]
)
def test_compact_uses_the_vendors_own_compaction(vendor, tmp_path, model, options):
    usage = {"input_tokens": 900, "output_tokens": 50}
    block = {"type": "compaction", "content": "sealed", "signature": "s"}
    by_claude = {"content": [block], "usage": {"iterations": [{"type": "compaction", **usage}]}}
    item = {"type": "compaction", "id": "cmp_1", "encrypted_content": "sealed"}
    vendor.other = lambda request: json_answer({"output": [item], "usage": usage})
    vendor.script = lambda request: (
        json_answer(by_claude)
        if "compaction" in request.body
        else Reply(answer(request.raw.decode()))
    )
    command = f"{SMALL} --techniques compact --model {model} --base-url {vendor.url}{options}"
    run(command)
    row = results(tmp_path)["compact"]
    assert (row["chunks_compacted_by_vendor"], row["usage"]["output_tokens"]) == (1, 57)
    assert "no call is needed" in run(command).output
    compaction, questions = (request.raw for request in vendor.requests)
    assert b"Who led" not in compaction
    assert b"sealed" in questions
    assert b"chose Mayor" not in questions


def test_compact_falls_back_to_a_summary_where_the_vendor_refuses(vendor, tmp_path):
    vendor.script = lambda r: error(r.api, "no") if "compaction" in r.body else Reply("summary")
    run(f"{SMALL} --techniques compact --model claude-haiku-4-5 --base-url {vendor.url}")
    assert results(tmp_path)["compact"]["chunks_compacted_by_vendor"] == 0
    assert b"summary" in vendor.requests[-1].raw


def test_the_grid_through_files(tmp_path):
    export = f"export {SMALL} --techniques none,text,handoff,img-dense --chunk-chars 7000"
    export += " --out tasks --key key.json"
    assert "Waiting for 2 notes" in run(export).output
    for folder in tmp_path.glob("tasks/write-*"):
        assert "Who led" not in (folder / "prompt.txt").read_text()
        (folder / "note.txt").write_text("a short note")
    assert "Waiting" not in run(export).output

    key = (tmp_path / "key.json").read_text()
    assert "Town" not in key
    assert "Who led" not in key
    for name, task in json.loads(key)["tasks"].items():
        prompt = (tmp_path / "tasks" / name / "prompt.txt").read_text("utf-8")
        assert ("chose Mayor" in prompt) == (task["technique"] == "text")
        assert ("a short note" in prompt) == (task["technique"] == "handoff")
        (tmp_path / "tasks" / name / "answers.json").write_text(answer(prompt))
    run("score tasks --key key.json")
    rows = results(tmp_path)
    assert {row["f1"] for row in rows.values()} == {1}
    assert len({tuple(row["f1_by_question"]) for row in rows.values()}) == 1
    assert (tmp_path / "out/squad/f1.png").exists()


def test_chunks_are_full_and_their_questions_reach_from_top_to_bottom():
    paragraphs = data.load(corpus_file("qa/xquad-en.json"))
    chunks = list(data.chunks(paragraphs, lambda text: len(text) <= 20_000, None))
    assert "\n".join(chunk.text for chunk in chunks) == "\n".join(p.context for p in paragraphs)
    context_of = {question.id: p.context for p in paragraphs for question in p.qas}
    for chunk in chunks[:-1]:
        places = [chunk.text.index(context_of[question.id]) for question in chunk.questions]
        assert 17_000 < len(chunk.text) <= 20_000
        assert (len(places), places) == (30, sorted(places))
        assert places[0] < 2000 < 16_000 < places[-1]


@pytest.mark.parametrize(
    ("given", "accepted", "score", "is_exact"),
    [
        ("The Denver Broncos!", ["denver broncos"], 1, True),
        ("Broncos", ["Carolina", "Denver Broncos"], 2 / 3, False),
        ("new new york", ["New York"], 0.8, False),
        ("UNREADABLE", ["unreadable"], 0, False),
        ("丹佛", ["丹佛野马"], 2 / 3, False),
    ],
)
def test_squads_rules(given, accepted, score, is_exact):
    assert (f1(given, accepted), exact_match(given, accepted)) == (pytest.approx(score), is_exact)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--data squad.json --techniques pictures", "unknown technique"),
        ("--data list.json", "format"),
    ],
)
def test_mistakes_are_named(tmp_path, options, cause):
    (tmp_path / "list.json").write_text("[]")
    with pytest.raises(InvalidInputError, match=cause):
        run(f"export --out tasks --key key.json {options}")
