"""Reads a request's history, and recognises in it what an earlier compaction wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from snapcompact.compaction.entries import Entry, carried, measure
from snapcompact.compaction.guide import GUIDE_OPENING
from snapcompact.compaction.inlays import COMPANION_SUBJECT
from snapcompact.compaction.notes import HEADER, header, read_note
from snapcompact.compaction.records import Record
from snapcompact.compaction.target import Target
from snapcompact.compaction.vault import Vault
from snapcompact.compaction.volumes import Volume
from snapcompact.formats.markers import Marker, markers_in
from snapcompact.formats.transcript import Attachment, Prose, Turn


@dataclass
class History:
    """`entries[:tail_start]` are older than the newest volume, and were kept as they are."""

    entries: list[Entry] = field(default_factory=list)
    tail_start: int = 0
    volumes: list[Volume] = field(default_factory=list)
    guide: str | None = None
    archive_markers: list[Marker] = field(default_factory=list)
    inlay_records: dict[str, Record] = field(default_factory=dict)
    # For each of the caller's messages, the number of the last turn in it.
    numbers: list[int] = field(default_factory=list)


def read_history(target: Target, messages: Sequence[Any], vault: Vault | None) -> History:
    history = History()
    next_number, owed = 1, list[int]()
    for position, message in enumerate(messages):
        turn = target.adapter.read(message, position)
        volumes = _read_volumes(target, turn)
        if volumes and _continues(history, volumes[0], next_number):
            next_number = volumes[-1].note.last_turn + 1
            owed = [number for volume in reversed(volumes) for number in volume.note.kept[::-1]]
            if (message := _take_volumes(target, history, message, turn, volumes)) is None:
                history.numbers.append(next_number - 1)
                continue
            turn = target.adapter.read(message, position)
        if owed and turn.stay == "floating":
            entry = measure(target, owed.pop(), message, turn)
            history.tail_start += 1
        else:
            owed = []
            entry = _with_inlays(
                target, history, measure(target, next_number, message, turn), vault
            )
            next_number += not entry.is_companion
        history.entries.append(entry)
        history.numbers.append(next_number - 1)
    return history


def _read_volumes(target: Target, turn: Turn) -> list[Volume]:
    """Only whole blocks of a user message count, which no tool output or paste can be."""
    guide = turn.parts[0] if turn.role == "user" and len(turn.parts) > 1 else None
    if not isinstance(guide, Prose) or not guide.text.startswith(GUIDE_OPENING):
        return []
    volumes: list[Volume] = []
    pictures = []
    for part in turn.parts[1:]:
        if isinstance(part, Attachment):
            pictures.append(carried(target, part))
            continue
        note = read_note(part.text) if isinstance(part, Prose) else None
        if not isinstance(part, Prose) or not note:
            break
        if len(pictures) != note.pages_shown + len(note.attached):
            break
        pages, attachments = pictures[: note.pages_shown], pictures[note.pages_shown :]
        cost = target.text_cost(part.text)
        volumes.append(Volume(note, part.text, cost, tuple(pages), tuple(attachments)))
        pictures = []
    return volumes


def _continues(history: History, volume: Volume, next_number: int) -> bool:
    """Another conversation's blocks, shown to the model in this one, are not our archive."""
    if not history.volumes and all(entry.turn.role == "system" for entry in history.entries):
        return True
    is_next = next_number <= volume.note.first_turn <= next_number + len(history.entries)
    return is_next and volume.note.first_turn > 1


def _take_volumes(
    target: Target, history: History, message: Any, turn: Turn, volumes: list[Volume]
) -> Any:
    """Returns the message that is left, if the caller added blocks of its own to ours."""
    blocks = message[target.adapter.content_key]
    ours = 1 + sum(len(volume.pictures) + 1 for volume in volumes)
    guide = turn.parts[0]
    assert isinstance(guide, Prose)
    history.guide = guide.text
    history.volumes += volumes
    history.tail_start = len(history.entries)
    history.archive_markers += markers_in(blocks[:ours])
    return {**message, target.adapter.content_key: blocks[ours:]} if blocks[ours:] else None


def _with_inlays(target: Target, history: History, entry: Entry, vault: Vault | None) -> Entry:
    """Finds the original of a result that an earlier call drew in place."""
    turn = entry.turn
    if turn.role == "assistant" or not turn.parts:
        return entry
    if isinstance(first := turn.parts[0], Prose) and (label := HEADER.match(first.text)):
        if turn.role != "user" or first.text != header(label[1], COMPANION_SUBJECT):
            return entry
        is_known = label[1] in history.inlay_records
        return replace(entry, turn=replace(turn, role="tool"), is_companion=is_known)
    ids = [found[1] for result in turn.results if (found := HEADER.match(result.text))]
    if not vault or not ids:
        return entry
    records = vault.reach(*ids).shown
    if not records or any(r.part is None or r.first_turn != entry.number for r in records):
        return entry
    message = (vault.messages(records[0]) or {}).get(entry.number)
    if message is None or records[0].api != target.adapter.api:
        return entry
    original = target.adapter.read(message)
    if not _stands_for(turn, original):
        return entry
    history.inlay_records |= {record.id: record for record in records}
    restored = measure(target, entry.number, message, original)
    return replace(entry, original=restored, inlay_ids=tuple(record.id for record in records))


def _stands_for(turn: Turn, original: Turn) -> bool:
    """Whether putting the original back would lose nothing that the caller has added since."""
    words = [[part for part in each.parts if isinstance(part, Prose)] for each in (turn, original)]
    return (
        words[0] == words[1]
        and len(turn.results) == len(original.results)
        and all(
            now.call_id == then.call_id and (now.text == then.text or HEADER.match(now.text))
            for now, then in zip(turn.results, original.results, strict=True)
        )
    )
