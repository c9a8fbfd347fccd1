import pytest

from snapcompact.settings import Settings
from snapcompact.store import open_store


@pytest.fixture
def store():
    """The store that `snapcompact.compact` uses in this test."""
    return open_store(Settings())
