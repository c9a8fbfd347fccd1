import asyncio

import httpx2
import pytest

from snapcompact.service import create_app
from tests.service.samples import TEXT, compact, refusal, service
from tests.support.servers import HOST, free_port

ONE, TWO = {"X-Snapcompact-Key": "one"}, {"Authorization": "Bearer two"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder, nowhere = tmp_path_factory.mktemp("data"), f"http://{HOST}:{free_port()}"
    with service(api_key="one, two,", data_dir=folder, upstream_openai=nowhere) as http:
        yield http


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8787"},
        {"Host": "localhost.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_keyless_service_refuses_web_pages(http, headers):
    refusal(http.post("/compact", json={"text": TEXT}, headers=headers), 403)
    refusal(http.post("/mcp", json={}, headers=headers), 403)
    refusal(http.get("/events", headers=headers), 403)
    refusal(http.get("/openai/%2e%2e/", headers=headers), 403)  # Let in, this would be a 400.


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "[::1]", "[::1]:8787"])
def test_a_keyless_service_answers_its_own_page(http, host):
    response = http.get("/events", headers={"Host": host, "Origin": f"http://{host}"})
    assert response.status_code == 200
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("path", ["/compact", "/inspector/preview", "/archives/a/recall"])
def test_bodies_that_a_form_can_send_are_refused(http, path):
    for headers in ({}, {"Content-Type": "text/plain"}):
        refusal(http.post(path, content='{"text": "x"}', headers=headers), 415)


def test_a_keyless_app_refuses_other_machines_however_it_is_served():
    transport = httpx2.ASGITransport(create_app(), client=("192.0.2.1", 1))
    client = httpx2.AsyncClient(transport=transport)
    refusal(asyncio.run(client.get("http://localhost/events")), 403)


@pytest.mark.parametrize(
    "headers",
    [{}, {"X-Snapcompact-Key": ""}, {"X-Snapcompact-Key": b"\xff"}, {"Authorization": "Basic one"}],
)
def test_everything_with_data_needs_the_key(keyed, headers):
    for path in ("/compact", "/mcp", "/events", "/metrics", "/models", "/inspector/preview"):
        refusal(keyed.post(path, headers=headers), 401)
    for path in ("/", "/healthz", "/openapi.json"):
        assert keyed.get(path, headers=headers).status_code == 200


def test_on_the_proxy_bearer_is_the_vendors(keyed):
    refusal(keyed.get("/openai/v1/models", headers=TWO), 401)


def test_metrics_name_the_route_and_never_the_path(keyed):
    for path in ("/openai/v1/files/SECRET", "/archives/SECRET", "/SECRET"):
        keyed.get(path, headers=ONE)
    keyed.post("/mcp", json={}, headers=ONE)
    metrics = keyed.get("/metrics", headers=ONE).text
    assert "SECRET" not in metrics
    assert all(f'route="{r}"' in metrics for r in ("/openai/", "/archives/{archive_id}", "/mcp"))


def test_one_keys_archives_are_closed_to_another(keyed):
    archive = f"/archives/{compact(keyed, headers=ONE)['archive']}"
    for path in ("", "/turns/3", "/pages/1.png", "/search?q=a"):
        refusal(keyed.get(archive + path, headers=TWO), 404)
    assert keyed.get("/events", headers=TWO).json() == {"events": []}
    compact(keyed, headers=TWO)
    assert keyed.delete(archive, headers=TWO).status_code == 204
    assert keyed.get(f"{archive}/turns/3", headers=ONE).json()["text"] == TEXT
