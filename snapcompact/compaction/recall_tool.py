"""The tool through which a model reads exact text from its archive."""

from snapcompact.compaction.guide import RECALL_TOOL_NAME
from snapcompact.formats import Adapter, Json

_DESCRIPTION = (
    "Returns exact text from the earlier turns that are shown as images or no longer shown. "
    "Give `query` to search, which tolerates a misread character or two, or `turn` to read one."
)
_ARGUMENTS = {
    "query": ("string", "Text to find, such as a hash, a name or part of a line."),
    "turn": ("integer", "The turn to read: 14 for #14 or #14b."),
    "first_line": ("integer", "With `turn`: the first line to read, from 1."),
    "last_line": ("integer", "With `turn`: the last line to read."),
    "offset": ("integer", "Continues an answer that was cut short."),
}


def tool_definition(adapter: Adapter) -> Json:
    properties = {
        name: {"type": kind, "description": use} for name, (kind, use) in _ARGUMENTS.items()
    }
    schema = {"type": "object", "properties": properties}
    return adapter.tool_definition(RECALL_TOOL_NAME, _DESCRIPTION, schema)
