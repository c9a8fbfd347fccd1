import base64
import json
import re
import runpy
import sys
from pathlib import Path

import pytest

import snapcompact
from snapcompact.cli import terminal
from tests.logs.samples import LOGS, jsonl
from tests.replay.talks import tool_loop
from tests.support.histories import png_base64
from tests.support.needs import ROOT

FIRST_OUTPUT = "line one\r\n\x1b[31mcommit 3f9a1c07be55\x1b[0m\nline three\n"
REQUEST = tool_loop(20, first_output=FIRST_OUTPUT)
BODY = json.dumps(REQUEST).encode()


@pytest.fixture
def archive(cli):
    return cli("compact", "-", stdin=BODY).json["archive"]


def test_compact_prints_the_librarys_answer(cli):
    answer = cli("compact", "-", "--budget", 12_000, "--keep-recent", 2000, stdin=BODY).json
    expected = snapcompact.compact(REQUEST, budget_tokens=12_000, keep_recent_tokens=2000)
    assert answer["report"]["applied"]
    assert answer == expected.to_dict()


def test_compact_and_recall_close_the_store(cli, archive, tmp_path):
    assert not list(tmp_path.glob("data/*-wal"))
    assert cli("recall", archive).exit_code == 0
    assert not list(tmp_path.glob("data/*-wal"))


def test_compact_repeats_its_warnings_where_a_redirect_leaves_them_visible(cli, monkeypatch):
    monkeypatch.setenv("SNAPCOMPACT_DATA_DIR", "/dev/null/data")
    outcome = cli("compact", "-", stdin=BODY)
    assert outcome.json["archive"] is None
    assert outcome.json["report"]["warnings"][0] in outcome.errors


def test_compact_gives_blocks_for_text_and_on_request(cli):
    assert cli("compact", ROOT / "examples/session.log").json["blocks"][1]["type"] == "image"
    answer = cli("compact", "-", "--output", "blocks", stdin=BODY).json
    assert answer["blocks"][1]["type"] == "image"


@pytest.mark.parametrize("agent", LOGS)
def test_compact_reads_agent_logs(cli, agent):
    answer = cli("compact", "-", "--budget", 50_000, stdin=jsonl(LOGS[agent])).json
    assert "model" in answer["request"]


def test_recall_searches_and_escapes_what_it_finds(cli, archive):
    assert cli("recall", archive, "3f9a1cO7be55", "--json").json["matches"] == []
    found = cli("recall", archive, "3f9a1cO7be55", "--fuzzy").text
    assert "\\u001b[31mcommit 3f9a1c07be55" in found


def test_recall_gives_a_pipe_the_exact_turn_and_a_terminal_escapes(cli, archive, monkeypatch):
    assert (
        cli("recall", archive, "--turn", 3).text == REQUEST["messages"][2]["content"][0]["content"]
    )
    assert cli("recall", archive, "--turn", 3, "--lines", "2-3").text == FIRST_OUTPUT[10:-1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("recall", archive, "--turn", 3, "--lines", 2).text.startswith("\\u001b[31mcommit")
    assert cli("recall", archive, "--page", 1).exit_code == 2


def test_recall_fetches_a_page_and_deletes(cli, archive):
    assert cli("recall", archive).text.startswith("Turns 1-")
    assert cli("recall", archive, "--page", 1, "--out", "page.png").exit_code == 0
    assert Path("page.png").read_bytes() == snapcompact.open_archive(archive).page(1)
    assert cli("recall", archive, "--page", 1, "--out", "page.png").exit_code == 2
    assert cli("recall", archive, "--delete").exit_code == 0
    assert cli("recall", archive).exit_code == 3


def test_models_lists_and_looks_up(cli):
    assert "claude-fable-5 " in cli("models").text
    assert cli("models", "anthropic/claude-fable-5", "--json").json["style"] == "dense"
    assert "evidence" in cli("models", "gpt-5.5").text


def test_cost_of_an_image_follows_the_vendors_example(cli):
    rows = {row["model"]: row for row in cli("cost", "1920x1080", "--json").json["models"]}
    haiku = rows["claude-haiku-4-5"]
    assert (haiku["seen_px"], haiku["tokens"]) == ([1456, 819], 1560)
    assert haiku["usd"] == pytest.approx(0.00156)


def test_cost_of_an_image_file_is_that_of_its_size(cli):
    picture = base64.b64decode(png_base64(640, 480))
    assert cli("cost", "-", stdin=picture).text == cli("cost", "640x480").text


def test_a_log_whose_model_has_no_price_is_billed_for_the_default_one(cli):
    body = json.dumps(REQUEST | {"model": "office-alias"}).encode()
    outcome = cli("cost", "-", "--json", stdin=body)
    assert outcome.json["model"] == "claude-fable-5"
    assert "office-alias has no listed price" in outcome.errors


def test_recall_prints_a_huge_turn_whole(cli):
    request = tool_loop(9, first_output="a long line of output\n" * 20_000)
    archive = cli("compact", "-", stdin=json.dumps(request).encode()).json["archive"]
    original = request["messages"][2]["content"][0]["content"]
    assert cli("recall", archive, "--turn", 3).text == original


def test_cost_says_when_it_does_not_know_the_model(cli):
    assert "not a known model" in cli("cost", "9x9", "--model", "fabel").errors


@pytest.mark.parametrize("columns", [40, 80])
@pytest.mark.parametrize("stdin", [b"some text\n" * 2000, BODY], ids=["text", "replay"])
def test_cost_fits_the_terminal_and_splits_no_figure(cli, monkeypatch, columns, stdin):
    arguments = "cost", "-", "--model", "claude-sonnet-4-6"
    figures = re.findall(r"\$\d\S+|\d+,\d+", cli(*arguments, stdin=stdin).text)
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli(*arguments, stdin=stdin).text
    assert max(map(len, shown.splitlines())) <= columns
    assert all(figure in shown for figure in ["claude-sonnet-4-6", *figures])


def test_a_very_high_size_limit_reserves_no_memory(cli, monkeypatch):
    monkeypatch.setenv("SNAPCOMPACT_MAX_BODY_BYTES", str(2**60))
    assert cli("render", ROOT / "examples/session.log").exit_code == 0


def test_cost_of_a_text_agrees_with_render(cli):
    arguments = ROOT / "examples/session.log", "--model", "claude-opus-5"
    report = cli("render", *arguments, "--json").json
    (row,) = cli("cost", *arguments, "--json").json["models"]
    assert row["tokens_as_pages"] == report["tokens_after"]
    assert f"{report['tokens_before']:,}" in cli("cost", *arguments).text


@pytest.mark.parametrize(
    ("rounds", "verdict"),
    [(5, "changes nothing"), (20, "loses to plain text"), (120, "beats plain text")],
)
def test_cost_of_a_conversation_says_who_wins(cli, rounds, verdict):
    budget = snapcompact.compact(tool_loop(19), dry_run=True).report.tokens_before
    shown = cli("cost", "-", "--budget", budget, stdin=json.dumps(tool_loop(rounds)).encode()).text
    assert verdict in shown
    assert "$0 |#" in shown
    assert "Assumptions" in shown


@pytest.mark.parametrize(
    ("arguments", "stdin", "exit_code", "cause"),
    [
        ("render missing.log", b"", 2, "missing.log: No such file"),
        ("render .", b"", 2, "Is a directory"),
        ("render -", b"", 2, "empty"),
        ("render -", bytes(range(256)), 2, "binary"),
        ("render -", "text".encode("utf-16"), 2, "UTF-16"),
        ("render - --style tiny", b"text", 2, "unknown style 'tiny'; use one of dense"),
        ("render - --ink red", b"text", 2, "--ink"),
        ("render - --out /dev/null/pages", b"text", 2, "cannot write"),
        ("render - --model gpt-oss", b"text", 4, "takes no images"),
        ("render -", b"x" * 200_001, 4, "SNAPCOMPACT_MAX_BODY_BYTES"),
        ("render", b"", 2, "Missing argument"),
        ("draw", b"", 2, "No such command"),
        ("compact -", BODY[:-9], 2, "malformed JSON"),
        ("compact -", b'{"messages":[{"role":"user","content":"x"}],"a":NaN}', 2, "JSON"),
        ("compact - --budget 5", BODY, 4, "raise --budget"),
        ("recall 0123", b"", 3, "no such archive"),
        ("recall 0123 word --delete", b"", 2, "only one"),
        ("recall 0123 --fuzzy", b"", 2, "needs a text"),
        ("cost 9x9 --style dense", b"", 2, "--style needs"),
        ("cost -", bytes(range(256)), 2, "binary"),
        ("cost - --model qwen3-vl", BODY, 4, "no listed price"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_are_one_line(cli, monkeypatch, arguments, stdin, exit_code, cause):
    monkeypatch.setenv("SNAPCOMPACT_MAX_BODY_BYTES", "200000")
    outcome = cli(*arguments.split(), stdin=stdin)
    assert (outcome.exit_code, outcome.data) == (exit_code, b"")
    assert outcome.errors.startswith("error: ")
    assert outcome.errors.count("\n") == 1
    assert cause in outcome.errors


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with terminal.progress("Drawing") as on_progress:
        on_progress(1, 4)
    assert ("25%" in capsys.readouterr().err) == is_terminal


def test_the_reference_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_cli_docs.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/write_cli_docs.py"
