"""Runs one real agent through `snapcompact run` against the stand-in, and prints what happened.

test_agents.py starts this inside a network namespace that has only loopback.
"""

import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.histories import filler
from tests.support.rules import images
from tests.support.servers import snapcompact_command
from tests.support.standin import Reply, StandIn

ROUNDS = 40
PROMPT = "Read every file."
# Arguments, and the agent's own tool for reading a file.
AGENTS = {
    "pi": (
        ["--provider", "anthropic", "--model", "claude-opus-4-7", "--print", PROMPT],
        lambda path: ("read", {"path": path}),
    ),
    "codex": (
        ["exec", "--skip-git-repo-check", "-s", "danger-full-access", "-m", "gpt-5.5", PROMPT],
        lambda path: ("exec_command", {"cmd": f"cat {path}", "login": False}),
    ),
    "claude": (
        ["--model", "claude-fable-5", "--print", PROMPT],
        lambda path: ("Read", {"file_path": path}),
    ),
    "gemini": (
        ["--skip-trust", "--model", "gemini-3.8-flash", "--prompt", PROMPT],
        lambda path: ("read_file", {"file_path": path}),
    ),
}


def main(agent, program, folder):
    assert [name for _, name in socket.if_nameindex() if name != "lo"] == []
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    home, work = Path(folder, "home"), Path(folder, "work")
    (home / ".gemini").mkdir(parents=True)
    (home / ".codex").mkdir()
    (home / ".gemini/settings.json").write_text(
        '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
    )
    work.mkdir()
    arguments, read = AGENTS[agent]
    numbers, pages = itertools.count(), []

    def script(request):
        if not request.body.get("tools"):
            return Reply('{"confidence": 0}')  # Side questions, such as whether it is in a loop.
        pages.append(len(images(request.api, request.body)))
        if (n := next(numbers)) >= ROUNDS:
            return Reply("All read.", thinking="Done.")
        path = work / f"{n}.txt"
        path.write_text(filler(n, 8000))
        return Reply(calls=[read(str(path))], thinking=f"File {n}.")

    with StandIn(window_tokens=64_000, check_types=False, script=script) as vendor:
        keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY")
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), **vendor.environment}
        finished = subprocess.run(
            snapcompact_command("run", "--budget", 60_000, "--", program, *arguments),
            env=environment | dict.fromkeys(keys, "not-a-key"),
            cwd=work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
    outcome = {"exit_code": finished.returncode, "pages": pages, "rejections": vendor.rejections}
    print(json.dumps(outcome | {"stdout": finished.stdout, "stderr": finished.stderr[-2000:]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
