"""What all log readers share."""

from collections.abc import Iterator
from typing import Any

from snapcompact.errors import InvalidInputError
from snapcompact.formats.codec import Json

# Vendors refuse a history that opens or ends on the model's turn, or leaves a call unanswered.
LOG_START = "[The log starts here.]"
LOG_END = "[The log ends here.]"
NO_RESULT = "[The log holds no result for this call.]"
UNKNOWN_TOOL = "unknown_tool"
# Opens a failed result that cannot be flagged as one.
FAILED = "Error:"


def no_conversation(agent: str) -> InvalidInputError:
    return InvalidInputError(f"this {agent} log holds no messages; choose another session's file")


def objects(value: Any) -> list[Json]:
    """The JSON objects in a field that should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def blocks_of(content: Any) -> list[Json]:
    """Message content, which may be a bare string, as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def fields(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def branch(parents: list[int], leaf: int) -> Iterator[int]:
    """Positions from `leaf` up to its root. Each parent precedes its child; a root's is -1."""
    while leaf >= 0:
        yield leaf
        leaf = parents[leaf]
