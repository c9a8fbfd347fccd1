"""Standard streams that are closed, full or cut off, which takes a real process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = f"exec '{sys.executable}' -m snapcompact"

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def shell(line, **options):
    # A limit on file size could leave cut-off bytecode behind.
    environment = os.environ | {"PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        line, shell=True, env=environment, stderr=subprocess.PIPE, text=True, **options
    )
    return done.returncode, done.stderr


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert shell(f"{COMMAND} --version", stdout=pipe) == (1, "")


def test_a_full_disk_is_one_line():
    assert shell(f"{COMMAND} --version >/dev/full") == (1, "error: No space left on device\n")


def test_output_that_is_written_in_part_is_a_failure(tmp_path):
    line = f"ulimit -f 1; export PYTHONUNBUFFERED=1; {COMMAND} models --json >'{tmp_path}/cut'"
    assert shell(line) == (1, "error: File too large\n")


def test_closed_streams_are_empty():
    exit_code, errors = shell(f"{COMMAND} render - <&- >&-")
    assert exit_code == 2
    assert "empty" in errors
