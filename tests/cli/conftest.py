import io
import json
import sys
from dataclasses import dataclass

import pytest

from snapcompact.cli import main


@dataclass
class Outcome:
    exit_code: int
    data: bytes
    errors: str

    @property
    def text(self):
        assert self.exit_code == 0, self.errors
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.text)


@pytest.fixture
def cli(monkeypatch, capsysbinary, tmp_path):
    """Runs the real entry point in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["snapcompact", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main()
        data, errors = capsysbinary.readouterr()
        return Outcome(stop.value.code or 0, data, errors.decode())

    return run
