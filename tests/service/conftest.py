import pytest

from tests.service.samples import service


@pytest.fixture(scope="package")
def http(tmp_path_factory):
    settings = {"api_key": None, "redis_url": None, "data_dir": tmp_path_factory.mktemp("data")}
    with service(**settings) as client:
        yield client
