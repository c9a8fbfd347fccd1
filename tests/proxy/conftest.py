import pytest

from tests.support.proxied import proxied
from tests.support.standin import StandIn


@pytest.fixture
def vendor(monkeypatch, private_settings):
    with StandIn() as standin:
        for name, url in standin.environment.items():
            monkeypatch.setenv(name, url)
        yield standin


@pytest.fixture
def proxy(vendor):
    with proxied(vendor, budget_tokens=12_000) as running:
        yield running
