"""The official SDK's client, over both transports."""

import asyncio
import os

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.service.samples import HASH, compact, service
from tests.support.servers import snapcompact_command


def over_http(http, key):
    client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False)
    return streamable_http_client(f"{http.url}/mcp", http_client=client)


def over_stdio(http, key):
    command, *arguments = snapcompact_command("mcp")
    environment = os.environ | {"SNAPCOMPACT_API_KEY": key}
    return StdioServerParameters(command=command, args=arguments, env=environment)


def ask(transport, *calls):
    async def session():
        async with Client(transport) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {"recall_archive", "list_archives"}
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
        return [("ERROR " if r.is_error else "") + r.content[0].text for r in results]

    return asyncio.run(session())


@pytest.mark.parametrize("connect", [over_http, over_stdio])
def test_a_client_finds_a_planted_hash(connect):
    with service(api_key="one,two") as http:
        http.headers["X-Snapcompact-Key"] = "two"
        archive = compact(http)["archive"]
        newer = http.post("/compact", json={"text": "another conversation " * 500}).json()
        by_id, misread_without_id, turn, listing, turn_without_id, gone = ask(
            connect(http, "two"),
            ("recall_archive", {"archive": archive, "query": HASH[:8]}),
            ("recall_archive", {"query": HASH.replace("0", "O", 1)}),
            ("recall_archive", {"archive": archive, "turn": 3, "last_line": 1}),
            ("list_archives", {}),
            ("recall_archive", {"turn": 3}),
            ("recall_archive", {"archive": "0" * 24, "turn": 3}),
        )
    assert HASH in by_id
    assert HASH in misread_without_id
    assert archive in misread_without_id
    assert turn.endswith("]\nfirst line")
    assert [line[:24] for line in listing.splitlines()] == [newer["archive"], archive]
    assert turn_without_id.startswith("ERROR")
    assert "[snapcompact archive <id>" in turn_without_id
    assert gone.startswith("ERROR")
    assert "no such archive" in gone


def test_another_key_finds_nothing():
    with service(api_key="one,two") as http:
        archive = compact(http, headers={"X-Snapcompact-Key": "one"})["archive"]
        answers = ask(
            over_http(http, "two"),
            ("recall_archive", {"archive": archive, "query": HASH[:8]}),
            ("recall_archive", {"query": HASH[:8]}),
            ("list_archives", {}),
        )
    assert not any(HASH in answer or archive in answer for answer in answers)
