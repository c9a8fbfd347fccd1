"""Drops from the turns that stay what a rewrite has made invalid: thinking and citations.

Newer Claude models bind each thinking block to everything before it. A block made before the
rewritten prefix was first sent must go, on every later turn too; one made since must stay.
"""

from collections.abc import Mapping, Sequence

from snapcompact.compaction.assembly import Piece
from snapcompact.compaction.entries import Entry, measure
from snapcompact.compaction.target import Target
from snapcompact.formats import Json


def asked_to_strip(target: Target, numbers: Sequence[int]) -> int:
    """The last turn that `strip_thinking` covers; `numbers` are those of the caller's messages."""
    asked = target.options.strip_thinking
    # The other APIs reject a history whose signatures or reasoning items are missing.
    can_strip = target.adapter.api in ("anthropic", "openai-chat") or target.profile.binds_thinking
    covered = numbers if asked is True else numbers[:asked]
    return max(covered, default=0) if can_strip else 0


def has_stale_thinking(entries: Sequence[Entry], changed_turn: int, sent_at: int) -> bool:
    return any(changed_turn < e.number <= sent_at and e.turn.has_thinking for e in entries)


def strip_thinking(
    target: Target, pieces: Sequence[Piece], through_turn: int
) -> tuple[list[Piece], list[Entry]]:
    """The pieces without their thinking up to a turn, and the entries that lost some."""
    turns = (p for p in pieces if isinstance(p, Entry) and p.number <= through_turn)
    thoughtful = (entry for entry in turns if entry.turn.has_thinking)
    messages = {e.number: target.adapter.without_thinking(e.message) for e in thoughtful}
    return _with_messages(target, pieces, messages)


def strip_citations(
    target: Target, pieces: Sequence[Piece], changed_turn: int
) -> tuple[list[Piece], list[Entry]]:
    """The pieces without citations whose sources may be gone, and the entries that lost some."""
    answers = [p for p in pieces if isinstance(p, Entry) and p.turn.role == "assistant"]
    cleaned = target.adapter.without_lost_citations([entry.message for entry in answers])
    pairs = zip(answers, cleaned, strict=True)
    return _with_messages(
        target, pieces, {e.number: m for e, m in pairs if e.number > changed_turn}
    )


def _with_messages(
    target: Target, pieces: Sequence[Piece], messages: Mapping[int, Json | None]
) -> tuple[list[Piece], list[Entry]]:
    """Replaces the model's turns by number; None removes one. Also gives those that changed."""
    changed: list[Piece] = []
    originals: list[Entry] = []
    for piece in pieces:
        if isinstance(piece, Entry) and piece.turn.role == "assistant":
            message = messages.get(piece.number, piece.message)
            if message is not piece.message:
                originals.append(piece)
                if message is not None:
                    turn = target.adapter.read(message)
                    changed.append(measure(target, piece.number, message, turn))
                continue
        changed.append(piece)
    return changed, originals
