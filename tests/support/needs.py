"""Things that a test needs from outside: absent, they skip the test, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("CORPUS_DIR", ROOT.parent / "shared" / "corpus"))


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}; CI must run this test")
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def corpus_file(name):
    path = CORPUS / name
    return path if path.exists() else missing("the corpus is absent; set CORPUS_DIR")


def corpus_names(*patterns):
    """For `parametrize`. Without a corpus, gives one name that `corpus_file` then reports."""
    found = [str(p.relative_to(CORPUS)) for pattern in patterns for p in CORPUS.glob(pattern)]
    return sorted(found) or ["absent"]
