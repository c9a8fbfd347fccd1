import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from snapcompact.cli import run_agents
from snapcompact.cli.run_agents import CHATGPT_URL, CODE_ASSIST_URL, Launch, point_at_sidecar
from snapcompact.errors import InvalidInputError
from snapcompact.settings import Settings
from tests.support.proxied import conversation
from tests.support.rules import images
from tests.support.servers import snapcompact_command

SIDECAR, GATEWAY = "http://127.0.0.1:1", "http://127.0.0.1:2/team"
POSTS_STDIN = """
import os, sys, httpx2
url = httpx2.URL(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages")
print(httpx2.post(url, content=sys.stdin.buffer.read()).status_code, sys.argv[1:])
assert httpx2.get(url.join("/models")).status_code == 404, "only the proxy is open without a key"
sys.exit(7)
"""


def test_run_compacts_for_the_users_own_gateway_and_reports(vendor, monkeypatch):
    monkeypatch.delenv("SNAPCOMPACT_UPSTREAM_ANTHROPIC")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", vendor.url + "/team")
    monkeypatch.setenv("SNAPCOMPACT_API_KEY", "for-the-service")
    finished = subprocess.run(
        snapcompact_command(
            "run", "--budget", 12_000, "--", sys.executable, "-c", POSTS_STDIN, "--help"
        ),
        input=json.dumps(conversation("anthropic", 40)),
        capture_output=True,
        text=True,
    )
    assert (finished.returncode, finished.stdout) == (7, "200 ['--help']\n")
    assert finished.stderr.startswith("snapcompact: compacted 1 of 1 request from an estimated")
    assert vendor.requests[-1].path == "/team/v1/messages"
    assert images("anthropic", vendor.requests[-1].body)


def test_run_passes_on_signals(vendor):
    agent = "trap 'echo interrupted' INT; echo ready; while :; do sleep 0.02; done"
    command = snapcompact_command("run", "--", "sh", "-c", agent)
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == b"interrupted\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


def test_a_missing_agent_is_one_line(vendor):
    command = snapcompact_command("run", "--", "no-such-agent")
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode != 0
    assert finished.stderr == "error: cannot find no-such-agent; install it or give its path\n"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Prepares a launch in a made-up home; nothing is sent anywhere."""
    home = tmp_path / "home"
    (home / "project").mkdir(parents=True)
    for name in list(os.environ):
        if name != "PATH":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(run_agents, "CODEX_SYSTEM_CONFIG", tmp_path / "system.toml")
    monkeypatch.chdir(home / "project")

    def prepare(agent, *arguments, files=(), login="Not logged in", **settings):
        for name, text in dict(files).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        program = tmp_path / agent
        program.write_text(f"#!/bin/sh\necho {login} >&2\n")
        program.chmod(0o755)
        before = {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}
        launch = Launch([str(program), *arguments], SIDECAR, Settings(**settings), tmp_path)
        point_at_sidecar(launch)
        assert before == {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}
        return launch

    return prepare


def test_claude_keeps_the_gateway_in_its_settings(plan):
    settings = "\ufeff" + json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    launch = plan("claude", "-p", files={".claude/settings.json": settings})
    assert launch.settings.upstream_anthropic == GATEWAY
    assert json.loads(launch.command[2]) == {"env": {"ANTHROPIC_BASE_URL": f"{SIDECAR}/anthropic"}}


@pytest.mark.parametrize(
    ("agent", "file", "text"),
    [
        ("claude", "project/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "x"}}'),
        ("gemini", "project/.env", "GOOGLE_GEMINI_BASE_URL=x"),
        ("python", "project/.env", "ANTHROPIC_BASE_URL=x"),
    ],
)
def test_a_checkout_does_not_choose_the_upstream(plan, agent, file, text):
    with pytest.raises(InvalidInputError, match="if you trust it"):
        plan(agent, files={file: text})
    assert plan(agent, upstream_anthropic=GATEWAY, upstream_gemini=GATEWAY).environment


def test_a_mere_mention_of_a_base_url_stops_nothing(plan):
    allowed = '{"permissions": {"allow": ["Bash(echo $ANTHROPIC_BASE_URL)"]}}'
    assert plan("claude", files={"project/.claude/settings.json": allowed}).environment
    assert plan("gemini", files={"project/.env": "# GOOGLE_GEMINI_BASE_URL=x"}).environment


def test_a_program_keeps_a_gateway_under_the_older_name(plan, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", GATEWAY)
    assert plan("python").settings.upstream_openai == GATEWAY


def test_an_unreadable_configuration_stops_the_run(plan):
    with pytest.raises(InvalidInputError, match=r"config\.toml: it is malformed"):
        plan("codex", files={".codex/config.toml": "base_url = "})


def test_codex_keeps_its_provider(plan):
    config = f'model_provider = "team"\n[model_providers.team]\nbase_url = "{GATEWAY}"\n'
    launch = plan("codex", "exec", "-c", "a=1", "hi", files={".codex/config.toml": config})
    assert launch.settings.upstream_openai == GATEWAY
    ours = f'model_providers.team.base_url="{SIDECAR}/openai"'
    assert launch.command[1:] == ["exec", "-c", "a=1", "-c", ours, "hi"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--profile=team"],
        ["-pteam"],
        [f"--config=openai_base_url={GATEWAY}"],
        ["-c", "model_provider=a", "-c", f'model_providers.a={{name="a", base_url="{GATEWAY}"}}'],
    ],
)
def test_codex_keeps_its_gateway_however_it_is_given(plan, arguments):
    profile = {".codex/team.config.toml": f'openai_base_url = "{GATEWAY}"'}
    launch = plan("codex", *arguments, files=profile)
    assert launch.settings.upstream_openai == GATEWAY


def test_codex_with_a_local_model_is_left_alone(plan):
    launch = plan("codex", files={".codex/config.toml": 'model_provider = "ollama"'})
    assert launch.command[1:] == []


def test_codex_follows_its_login(plan):
    with_key = plan("codex")
    assert with_key.command[2] == f'openai_base_url="{SIDECAR}/openai/v1"'
    with_chatgpt = plan("codex", login="Logged in using ChatGPT")
    assert with_chatgpt.command[2] == f'openai_base_url="{SIDECAR}/openai"'
    assert with_chatgpt.settings.upstream_openai == CHATGPT_URL


def test_gemini_follows_its_env_file_and_its_login(plan):
    launch = plan("gemini", files={".gemini/.env": f'GOOGLE_GEMINI_BASE_URL="{GATEWAY}"'})
    assert launch.settings.upstream_gemini == GATEWAY
    login = '// mine\n{"security": {"auth": {"selectedType": "oauth-personal"}}}'
    launch = plan("gemini", files={".gemini/settings.json": login})
    assert launch.settings.upstream_gemini == CODE_ASSIST_URL
    assert launch.environment == {"CODE_ASSIST_ENDPOINT": f"{SIDECAR}/gemini"}


def test_pi_keeps_its_providers(plan):
    models = f"""{{"providers": {{ // mine
        "anthropic": {{"baseUrl": "{GATEWAY}"}},
        "openai": {{"models": [{{"id": "local", "baseUrl": "{GATEWAY}"}},]}},
    }}}}"""
    launch = plan("pi", files={".pi/agent/models.json": models})
    extension = Path(launch.command[2]).read_text()
    assert launch.settings.upstream_anthropic == GATEWAY
    assert f"{SIDECAR}/gemini/v1beta" in extension
    assert "openai" not in extension


def test_the_agent_reaches_the_sidecar_past_a_corporate_proxy(plan, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", GATEWAY)
    monkeypatch.setenv("NO_PROXY", "intranet")
    assert plan("claude").environment["NO_PROXY"] == "intranet,127.0.0.1"
