"""Readers of agents' log files. Each gives the live conversation as a vendor request body."""

from collections.abc import Callable

from snapcompact.formats.codec import Json
from snapcompact.formats.logs import claude_code, codex, gemini_cli, pi


def reader_for(records: list[Json]) -> Callable[[list[Json]], Json] | None:
    """The reader of the agent that wrote these records, if any did."""
    for record in records:
        for agent in (claude_code, codex, gemini_cli, pi):
            if agent.recognises(record):
                reader: Callable[[list[Json]], Json] = agent.read
                return reader
    return None
