"""Drops the thinking that a rewrite has made invalid.

Newer Claude models bind each thinking block to everything before it. A block made before the
rewritten prefix was first sent must go, on every later turn too; one made since must stay.
"""

from collections.abc import Sequence

from snapcompact.compaction.assembly import Piece
from snapcompact.compaction.entries import Entry, measure
from snapcompact.compaction.target import Target


def asked_to_strip(target: Target, numbers: Sequence[int]) -> int:
    """The last turn that `strip_thinking` covers; `numbers` are those of the caller's messages."""
    asked = target.options.strip_thinking
    # The other APIs reject a history whose signatures or reasoning items are missing.
    can_strip = target.adapter.api in ("anthropic", "openai-chat") or target.profile.binds_thinking
    covered = numbers if asked is True else numbers[: max(asked, 0)]
    return max(covered, default=0) if can_strip else 0


def has_stale_thinking(entries: Sequence[Entry], changed_turn: int, sent_at: int) -> bool:
    return any(changed_turn < e.number <= sent_at and e.turn.has_thinking for e in entries)


def strip_thinking(
    target: Target, pieces: Sequence[Piece], through_turn: int
) -> tuple[list[Piece], list[Entry]]:
    """The pieces without their thinking up to a turn, and the entries that lost some."""
    stripped: list[Piece] = []
    originals: list[Entry] = []
    for piece in pieces:
        if isinstance(piece, Entry) and piece.number <= through_turn and piece.turn.has_thinking:
            message = target.adapter.without_thinking(piece.message)
            if message is not piece.message:
                originals.append(piece)
                if message is not None:
                    turn = target.adapter.read(message)
                    stripped.append(measure(target, piece.number, message, turn))
                continue
        stripped.append(piece)
    return stripped, originals
