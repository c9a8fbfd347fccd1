import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path):
    """Keeps the developer's own settings and archives out of every test."""
    for name in [name for name in os.environ if name.startswith("SNAPCOMPACT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SNAPCOMPACT_DATA_DIR", str(Path(tmp_path, "data")))
