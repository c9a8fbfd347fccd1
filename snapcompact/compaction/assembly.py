"""Puts the planned pieces in order, and writes them as the vendor's messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from snapcompact.compaction.entries import Entry, Picture
from snapcompact.compaction.inlays import COMPANION_SUBJECT
from snapcompact.compaction.memo import key_of
from snapcompact.compaction.notes import header
from snapcompact.compaction.report import Segment
from snapcompact.compaction.shelf import Shelf, follows
from snapcompact.compaction.target import Target
from snapcompact.compaction.volumes import Volume
from snapcompact.formats import Json
from snapcompact.formats.markers import ANTHROPIC_KEY, Marker, marker_between, markers_in


@dataclass
class ArchiveMessage:
    volumes: list[Volume] = field(default_factory=list)


Piece = ArchiveMessage | Entry


def arrange(shelf: Shelf, kept: Sequence[Entry], tail: Sequence[Entry]) -> list[Piece]:
    """Neighbouring volumes share a message, and their floating turns follow it."""
    pieces: list[Piece] = []
    waiting = list(reversed(kept))
    message: ArchiveMessage | None = None
    floating = {number for volume in shelf.volumes for number in volume.note.kept}
    for volume in shelf.volumes:
        if message is None or not follows(message.volumes[-1], volume):
            while waiting and _precedes(waiting[-1], volume, floating):
                pieces.append(waiting.pop())
            pieces.append(message := ArchiveMessage())
        message.volumes.append(volume)
    return [*pieces, *reversed(waiting), *tail]


def _precedes(entry: Entry, volume: Volume, floating: set[int]) -> bool:
    if volume.note.first_turn > 1:
        return entry.number < volume.note.first_turn
    # Blocks that a harness placed after its own system message are numbered from 1 as well.
    is_inside = entry.number <= volume.note.last_turn and entry.number not in floating
    return is_inside and entry.turn.role == "system"


def planned_pages(pieces: Sequence[Piece]) -> list[Picture]:
    """The pages that are still to be drawn or fetched, in the order in which they are written."""
    pages: list[Picture] = []
    for piece in pieces:
        holders = piece.inlays if isinstance(piece, Entry) else piece.volumes
        pages += [page for holder in holders for page in holder.pages if not page.block]
    return pages


def segments_of(shelf: Shelf, pieces: Sequence[Piece]) -> Iterator[Segment]:
    for piece in pieces:
        if isinstance(piece, Entry):
            yield Segment(piece.key, piece.cost.tokens)
        else:
            yield Segment(key_of(shelf.guide), shelf.guide_cost.tokens)
            yield from (Segment(key_of(v.text), v.cost.tokens) for v in piece.volumes)


def archive_blocks(
    target: Target, guide: str, volumes: Sequence[Volume], pngs: Iterator[bytes]
) -> list[Json]:
    blocks = [target.adapter.text_block(guide)]
    for volume in volumes:
        for picture in volume.pages + volume.attachments:
            blocks.append(picture.block or target.image_block(next(pngs)))
        blocks.append(target.adapter.text_block(volume.text))
    return blocks


def write_messages(
    target: Target,
    guide: str,
    pieces: Sequence[Piece],
    pngs: Iterator[bytes],
    marker: Marker | None,
) -> list[Any]:
    adapter = target.adapter
    messages: list[Any] = []
    companions: list[Json] = []
    last_blocks: list[Json] = []
    for piece in pieces:
        # Nothing may come between the results of one round.
        if not (isinstance(piece, Entry) and piece.turn.results):
            messages += companions
            companions = []
        if isinstance(piece, ArchiveMessage):
            last_blocks = archive_blocks(target, guide, piece.volumes, pngs)
            messages.append(adapter.user_message(last_blocks))
            continue
        message = piece.message
        for inlay in piece.inlays:
            images = [target.image_block(next(pngs)) for _ in inlay.pages]
            message, images = adapter.with_result(message, inlay.slot, inlay.text, images)
            if images:
                label = adapter.text_block(header(inlay.record_id, COMPANION_SUBJECT))
                companions.append(adapter.user_message([label, *images]))
        messages.append(message)
    if marker and last_blocks:
        last_blocks[-1][marker[0]] = marker[1]
    return messages + companions


def archive_marker(
    target: Target, body: Json, pieces: Sequence[Piece], wanted: list[Marker]
) -> Marker | None:
    """The cache marker for the archive's end, if the caller's own leave room for one."""
    before = [*markers_in(body.get("tools")), *markers_in(body.get("system"))]
    after: list[Marker] = []
    for piece in pieces:
        if isinstance(piece, ArchiveMessage):
            before, after = before + after, []
        elif piece.is_marked:
            after += markers_in(piece.message)
    after += markers_in({ANTHROPIC_KEY: body.get(ANTHROPIC_KEY)})
    default = [(ANTHROPIC_KEY, {"type": "ephemeral"})] * (target.adapter.api == "anthropic")
    return marker_between(before, after, wanted=wanted, fallback=default)
