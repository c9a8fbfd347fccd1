import asyncio
import inspect

import httpx2
import pytest
from anthropic.types import ToolUseBlock

import snapcompact
from snapcompact import AsyncClient, Client
from snapcompact.clients import http as client_module
from snapcompact.clients.calls import ServiceError
from snapcompact.errors import (
    BusyError,
    CannotCompactError,
    NotFoundError,
    StoreError,
    UnauthorizedError,
)
from snapcompact.service.problems import problem_response
from tests.service.samples import HASH, TEXT, conversation, service
from tests.support.servers import HOST, free_port


@pytest.fixture(params=[Client, AsyncClient])
def connect(request):
    """Gives a function that calls a method of either client by name, and waits for it."""
    with asyncio.Runner() as runner:

        def connect(*arguments, **options):
            client = request.param(*arguments, **options)

            def call(method, *arguments, **options):
                result = getattr(client, method)(*arguments, **options)
                return runner.run(result) if inspect.isawaitable(result) else result

            return call

        yield connect


def test_results_equal_the_librarys(http, connect):
    call = connect(http.url)
    remote = call("compact", conversation(), keep_recent_tokens=100)
    local = snapcompact.compact(conversation(), keep_recent_tokens=100)
    assert (remote.request, remote.report) == (local.request, local.report)

    archive = snapcompact.open_archive(remote.archive)
    tool_call = ToolUseBlock(type="tool_use", id="t", name="recall_archive", input={"turn": 3})
    assert call("summary", archive.id) == archive.summary()
    assert call("search", archive.id, HASH, fuzzy=True) == archive.search(HASH, fuzzy=True)
    assert call("turn", archive.id, 3, first_line=2) == archive.turn(3, first_line=2)
    assert call("page", archive.id, 1) == archive.page(1)
    assert call("attachment", archive.id, 1) == archive.attachment(1)
    assert call("answer", archive.id, tool_call) == archive.answer(tool_call)
    assert call("blocks", TEXT, api="gemini").report.pages == 1
    assert set(call("health")) == {"status", "store"}
    assert call("models")[0]["patch_px"]

    call("delete", archive.id)
    for gone in (archive.id, "..", "../models?"):
        with pytest.raises(NotFoundError):
            call("summary", gone)
    with pytest.raises(CannotCompactError) as refused:
        call("compact", conversation(), budget_tokens=5)
    assert refused.value.field == "budget_tokens"
    call("close")


def test_the_key_comes_from_the_argument_or_the_environment(connect, monkeypatch):
    with service(api_key="key") as http:
        with pytest.raises(UnauthorizedError):
            connect(http.url)("models")
        assert connect(http.url, api_key="key")("models")
        monkeypatch.setenv("SNAPCOMPACT_API_KEY", "key, other")
        assert connect(http.url)("models")


def test_a_503_is_retried_twice(connect, monkeypatch):
    monkeypatch.setattr(client_module, "RETRY_SECONDS", 0)
    errors = [BusyError("a"), BusyError("b"), StoreError("c"), BusyError("d")]

    def respond(request):
        assert request.url.path == "/behind/a/gateway/healthz"
        if not errors:
            return httpx2.Response(200, json={"status": "ok"})
        problem = problem_response(errors.pop(0))
        return httpx2.Response(503, headers=problem.raw_headers, content=problem.body)

    call = connect("http://localhost/behind/a/gateway", transport=httpx2.MockTransport(respond))
    with pytest.raises(StoreError, match="c"):
        call("health")
    assert call("health") == {"status": "ok"}


def test_no_service_is_one_clear_error(connect):
    with pytest.raises(ServiceError, match="snapcompact serve"):
        connect(f"http://{HOST}:{free_port()}")("health")
