import json
import re
import shlex
import subprocess

import pytest

from tests.support.needs import ROOT, program
from tests.support.rules import images
from tests.support.servers import serve_process, snapcompact_command
from tests.support.standin import StandIn

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)


def without_code(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.S)


def test_the_readmes_first_command_draws_its_pages(tmp_path):
    script, *arguments = shlex.split(examples("sh")[0].splitlines()[0], comments=True)
    assert (ROOT / script).is_file()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = subprocess.check_output(snapcompact_command(*arguments), cwd=tmp_path, text=True)
    assert "Saving" in printed
    assert (tmp_path / "session-pages" / "page-001.png").is_file()


def test_the_readmes_python_sends_pages_and_recalls_their_text(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    with StandIn(window_tokens=20_000) as vendor:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", vendor.url)
        exec("".join(examples("python")), {})
    assert vendor.rejections == []
    assert images("anthropic", vendor.requests[-1].body)
    assert "commit 52a1850806116d13af96f0d4214d29a58103a659" in capsys.readouterr().out


def test_the_readmes_curl_gets_a_report():
    program("curl"), program("jq")
    with serve_process() as (url, _):
        command = examples("sh")[-1].replace("http://127.0.0.1:8787", url)
        report = json.loads(subprocess.check_output(command, shell=True, cwd=ROOT))
    assert report["applied"] and report["tokens_after"] < report["tokens_before"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", without_code(ROOT / page)):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", without_code(target), re.M)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in PAGES[1:] if f"({page})" not in readme] == []
