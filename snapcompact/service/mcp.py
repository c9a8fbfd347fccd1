"""Recall as MCP tools, for agents whose harness cannot be given our own tool definition."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from typing import Annotated, Any

from mcp.server.mcpserver import Context as CallContext
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import Field

from snapcompact.compaction import RECALL_TOOL_NAME, Archive
from snapcompact.errors import InvalidInputError, NotFoundError, SnapcompactError
from snapcompact.formats import Json
from snapcompact.service.context import Caller
from snapcompact.service.events import Event, read_events

PATH = "/mcp"
RECENT_ARCHIVES = 10
WHERE_THE_ID_IS = "the last [snapcompact archive <id>: ...] line of your conversation"
INSTRUCTIONS = (
    "Earlier turns of a long conversation may be shown to you as images of text. Before you use a "
    f"hash, number, path or line from such an image, get it exactly from {RECALL_TOOL_NAME}."
)


def create_server(caller_for: Callable[[CallContext], Caller]) -> MCPServer:
    server: MCPServer = MCPServer(
        "snapcompact", instructions=INSTRUCTIONS, version=version("snapcompact"), log_level=None
    )
    read_only = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    async def answer(call: CallContext, read: Callable[[Caller], str]) -> str:
        caller = caller_for(call)
        try:
            return await caller.context.reading.run(lambda: read(caller))
        except SnapcompactError as error:
            raise ToolError(str(error)) from None

    @server.tool(RECALL_TOOL_NAME, annotations=read_only, structured_output=False)
    async def recall(
        call: CallContext,
        archive: Annotated[str, Field(description=f"The id in {WHERE_THE_ID_IS}.")] = "",
        query: Annotated[str, Field(description="A hash, a name or part of a line.")] = "",
        turn: Annotated[int, Field(description="The turn to read: 14 for #14 or #14b.")] = 0,
        first_line: Annotated[int, Field(description="With `turn`; counted from 1.")] = 0,
        last_line: Annotated[int, Field(description="With `turn`.")] = 0,
        offset: Annotated[int, Field(description="Continues an answer that was cut short.")] = 0,
    ) -> str:
        """Returns exact text from earlier turns that are shown as images or no longer shown.

        Give `query` to search, which tolerates a misread character or two, or `turn` to read one.
        Without `archive`, a search goes through the most recent archives.
        """
        lines = {"first_line": first_line, "last_line": last_line}
        arguments = {"query": query, "turn": turn, "offset": offset, **lines}
        return await answer(call, lambda caller: _recall(caller, archive.strip(), arguments))

    @server.tool(annotations=read_only, structured_output=False)
    async def list_archives(call: CallContext) -> str:
        """Lists the most recently used archives. They may belong to other conversations."""
        return await answer(call, _listing)

    return server


def http_caller(call: CallContext) -> Caller:
    request: Any = call.request_context.request
    caller: Caller = request.state.caller
    return caller


def http_endpoint(server: MCPServer) -> Any:
    """Stateless, so that any worker or replica can answer any call."""
    # `Edge` has checked the key, or else Host and Origin, as for every route.
    security = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(json_response=True, stateless_http=True, transport_security=security)
    return StreamableHTTPASGIApp(server.session_manager)


def _recall(caller: Caller, archive_id: str, arguments: Json) -> str:
    if archive_id:
        return caller.compactor.archive(archive_id).recall(arguments)
    if not arguments["query"]:
        raise InvalidInputError(f"give `query`, or `turn` with `archive` from {WHERE_THE_ID_IS}")
    archives = [archive for _, archive in islice(_recent(caller), RECENT_ARCHIVES)]
    for fuzzy in (False, True):
        for archive in archives:
            if archive.search(arguments["query"], fuzzy=fuzzy, limit=1).matches:
                caution = f"[from archive {archive.id}; check that your conversation names this id]"
                return f"{caution}\n{archive.recall(arguments)}"
    return f"No match in {len(archives)} recent archives. Give `archive` from {WHERE_THE_ID_IS}."


def _listing(caller: Caller) -> str:
    lines = []
    for event, archive in islice(_recent(caller), RECENT_ARCHIVES):
        summary, used = archive.summary(), datetime.fromtimestamp(event.unix_time, UTC)
        turns = f"turns {summary.first_turn}-{summary.last_turn}"
        lines.append(f"{archive.id}: {turns}, {event.model}, used {used:%Y-%m-%d %H:%M} UTC")
    return "\n".join(lines) or f"No recent archives. An older id is in {WHERE_THE_ID_IS}."


def _recent(caller: Caller) -> Iterator[tuple[Event, Archive]]:
    seen = set()
    for event in read_events(caller.store):
        if event.archive and event.archive not in seen:
            seen.add(event.archive)
            with suppress(NotFoundError):
                yield event, caller.compactor.archive(event.archive)
