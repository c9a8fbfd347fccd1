"""Real coding agents from npm. Opt in with AGENTS_BIN, the folder that holds their programs."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.proxy.agent_trial import AGENTS, ROUNDS
from tests.support.needs import ROOT, program


@pytest.mark.parametrize("agent", AGENTS)
def test_a_real_agent_works_on_past_the_window(agent, tmp_path):
    if not (path := shutil.which(agent, path=os.environ.get("AGENTS_BIN", ""))):
        pytest.skip(f"opt-in: set AGENTS_BIN to a folder with {agent}")
    isolated = [program("unshare"), "--map-root-user", "--net", sys.executable]
    command = [*isolated, "-m", "tests.proxy.agent_trial", agent, path, tmp_path]
    trial = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    assert trial["exit_code"] == 0, trial["stderr"]
    assert "All read." in trial["stdout"]
    assert trial["rejections"] == []
    assert len(trial["pages"]) == ROUNDS + 1
    assert trial["pages"][0] == 0 < trial["pages"][-1]
    assert "snapcompact: compacted" in trial["stderr"]
