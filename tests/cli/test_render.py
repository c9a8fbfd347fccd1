import base64
import os
import subprocess
import sys
from pathlib import Path

import pytest

import snapcompact
from tests.logs.samples import LOGS, PIXEL, jsonl
from tests.support.needs import ROOT, corpus_file, corpus_names

EXAMPLE = ROOT / "examples" / "session.log"


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_render_needs_no_flags_and_writes_private_files(cli):
    summary = cli("render", EXAMPLE).text
    expected = snapcompact.render(EXAMPLE.read_text("utf-8"))
    folder = Path("session-pages")
    assert listing(folder) == ["page-001.png", "reading-guide.txt"]
    assert (folder / "page-001.png").read_bytes() == expected.pages[0].png
    assert (folder / "reading-guide.txt").read_text("utf-8") == expected.blocks[0]["text"] + "\n"
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    before, after = expected.report.tokens_before, expected.report.tokens_after
    assert all(f"{figure:,} tokens" in summary for figure in (before, after, before - after))


def test_standard_input_and_the_json_report(cli):
    report = cli("render", "-", "--json", "--model", "gpt-5.5", stdin=b"caf\xe9\n").json
    assert (report["model"], report["pages"]) == ("gpt-5.5", 1)
    assert "page-001.png" in listing("stdin-pages")


def test_it_draws_even_when_text_is_cheaper_and_says_so(cli):
    outcome = cli("render", "-", stdin=b"hello")
    assert "% more" in outcome.text
    assert "text would be cheaper" in outcome.errors


def test_a_second_run_removes_stale_pages_and_nothing_else(cli):
    assert cli("render", EXAMPLE, "--out", "o", "--style", "large", "--json").json["pages"] > 1
    Path("o/page-001.png.bak").write_text("mine")
    Path("mine.txt").write_text("mine")
    Path("o/page-001.png").unlink()
    Path("o/page-001.png").symlink_to("../mine.txt")
    assert cli("render", "-", "--out", "o", stdin=b"short").exit_code == 0
    assert listing("o") == ["page-001.png", "page-001.png.bak", "reading-guide.txt"]
    assert Path("mine.txt").read_text() == "mine"


def test_somebody_elses_pages_are_not_replaced(cli):
    Path("page-007.png").write_text("a scan")
    outcome = cli("render", "-", "--out", ".", stdin=b"short")
    assert (outcome.exit_code, listing(".")) == (2, ["page-007.png"])


def test_a_conversation_brings_its_notes_and_screenshots(cli):
    assert cli("render", "-", "--out", "o", stdin=jsonl(LOGS["pi-openai"])).exit_code == 0
    assert "Look at é" in Path("o/reading-notes.txt").read_text("utf-8")
    assert Path("o/attachment-001.png").read_bytes() == base64.b64decode(PIXEL)


def test_names_are_never_markup_or_terminal_sequences(cli):
    hostile = "[red]x[/b]\x1b]0;title\x07:smile:"
    for arguments in (["render", "-"], ["cost", "9x9"]):
        outcome = cli(*arguments, "--model", hostile, stdin=b"short")
        assert "[red]x[/b]\\u001b]0;title\\u0007:smile:" in outcome.text
        assert "\x1b" not in outcome.text + outcome.errors


@pytest.mark.parametrize("name", corpus_names("logs/*", "*/zh-*.json*"))
def test_real_files(cli, name):
    report = cli("render", corpus_file(name), "--out", "o", "--json").json
    assert report["pages"] == len(list(Path("o").glob("page-*.png"))) > 0


def test_the_module_runs_without_heavy_imports_on_an_ascii_terminal(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "snapcompact", "render", EXAMPLE]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*command, "--out", tmp_path / "é"], capture_output=True, env=environment, check=True
    )
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "numpy" in imported
    assert not imported & {
        "fastapi",
        "redis",
        "matplotlib",
        "mcp",
        "genai_prices",
        "httpx2",
        "rich",
    }
