import json
import runpy
import shutil
import subprocess
import sys

import httpx2
import pytest
import yaml

from tests.support.histories import filler
from tests.support.needs import ROOT, program
from tests.support.proxied import conversation, proxied
from tests.support.rules import history, images
from tests.support.standin import Reply

EXAMPLES = ROOT / "examples"
HASH = "9f2c41d07be83a56"


@pytest.fixture
def sdk_environment(vendor, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", vendor.url)
    monkeypatch.setenv("OPENAI_BASE_URL", vendor.url + "/v1")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", vendor.url)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "false")
    for name in ("ANTHROPIC", "OPENAI", "GOOGLE"):
        monkeypatch.setenv(f"{name}_API_KEY", "not-a-key")


@pytest.mark.parametrize("name", ["anthropic", "openai", "gemini"])
def test_an_agent_recalls_a_hash_from_its_archive(
    name, vendor, sdk_environment, tmp_path, monkeypatch, capsys
):
    for n in range(12):
        (tmp_path / f"{n}.txt").write_text(filler(n, 6000) + f"\nrelease {HASH}" * (n == 0))
    reads = [("read_file", {"path": f"{n}.txt"}) for n in range(12)]
    calls = iter([*reads, ("recall_archive", {"query": "release"})])
    vendor.window_tokens = 16_000
    vendor.script = lambda request: (
        Reply(calls=[call]) if (call := next(calls, None)) else Reply("Done.")
    )
    monkeypatch.setenv("SNAPCOMPACT_BUDGET_TOKENS", "14000")
    monkeypatch.setattr(sys, "argv", [name, "Which release is it?"])
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}_agent.py"))

    last = vendor.requests[-1]
    assert (capsys.readouterr().out, vendor.rejections) == ("Done.\n", [])
    assert images(last.api, last.body)
    assert f"release {HASH}" in json.dumps(history(last.body)[-1])


@pytest.fixture
def request_file(vendor, tmp_path, monkeypatch):
    body = conversation("anthropic", 60)
    body["messages"][2]["content"][0]["content"] += f" release {HASH}"
    (path := tmp_path / "request.json").write_text(json.dumps(body))
    with proxied(vendor, api_key="secret") as service:
        monkeypatch.setenv("SNAPCOMPACT_URL", service.url)
        monkeypatch.setenv("SNAPCOMPACT_API_KEY", "secret")
        yield path


def test_curl(request_file):
    program("curl"), program("jq")
    printed = subprocess.check_output([EXAMPLES / "curl.sh", request_file, "release 9f"])
    report, match = map(json.loads, printed.splitlines())
    assert report["tokens_after"] < report["tokens_before"]
    assert HASH in match["text"]

    request_file.write_text(json.dumps(conversation("anthropic", 0)))
    short = subprocess.run([EXAMPLES / "curl.sh", request_file, "x"], capture_output=True)
    assert b"too short" in short.stderr


def test_typescript(request_file, vendor, sdk_environment, tmp_path):
    # It has no type annotations, so any Node runs it under a JavaScript name.
    script = shutil.copy(EXAMPLES / "compact.ts", tmp_path / "compact.mjs")
    assert b"'ok'" in subprocess.check_output([program("node"), script, request_file])
    assert images("anthropic", vendor.requests[-1].body)


def test_the_compose_files_agent_settings_reach_the_proxy(vendor):
    text = (EXAMPLES / "agent.compose.yml").read_text().replace("${SNAPCOMPACT_API_KEY}", "secret")
    services = yaml.safe_load(text)["services"]
    agent = services["agent"]["environment"]
    base = httpx2.URL(agent["ANTHROPIC_BASE_URL"])
    assert base.host in services
    assert f"EXPOSE {base.port}" in (ROOT / "Dockerfile").read_text()
    headers = dict([agent["ANTHROPIC_CUSTOM_HEADERS"].split(": ")], host=base.netloc.decode())
    with proxied(vendor, api_key="secret") as proxy:
        body = conversation("anthropic", 1)
        assert proxy.http.post(f"{base.path}/v1/messages", json=body, headers=headers).is_success
