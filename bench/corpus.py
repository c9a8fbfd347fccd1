"""Where the benchmarks find real conversations. The corpus is not part of this repository."""

import os
from pathlib import Path

from snapcompact.compaction.script import write_script
from snapcompact.formats import adapter_for, detect_api
from snapcompact.formats.files import read_input
from snapcompact.renderer import Passage

CORPUS = Path(os.environ.get("CORPUS_DIR", Path(__file__).parents[2] / "shared" / "corpus"))

# Every long English conversation, once: pi/large-session.jsonl is the second of these again.
LONG_CONVERSATIONS = (
    "anthropic/derived-claude-code-go-clean.json",
    "anthropic/derived-pi-large-session.json",
    "gemini/derived-gql.json",
    "openai-chat/derived-adaptix.json",
    "openai-responses/derived-codex-bitmaps.json",
    "claude-code/go-hooks-compacted.jsonl",
    "codex/go-relay-design.jsonl",
    "pi/go-auth-tree.jsonl",
)


def load(name: str) -> str | dict:
    if not CORPUS.is_dir():
        raise SystemExit(f"no corpus at {CORPUS}; set CORPUS_DIR")
    return read_input((CORPUS / name).read_bytes())


def passages(name: str) -> list[Passage]:
    """A conversation as its pages would say it."""
    body = load(name)
    adapter = adapter_for(detect_api(body))
    return write_script(enumerate(map(adapter.read, adapter.history(body)), 1)).passages
