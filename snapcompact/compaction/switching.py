"""After a change of model, style or limits, goes back from an archive's pages to their source."""

from dataclasses import asdict, replace

from snapcompact.compaction.cost import Cost
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry, measure
from snapcompact.compaction.history import History
from snapcompact.compaction.notes import latest_request
from snapcompact.compaction.records import Record
from snapcompact.compaction.target import Target
from snapcompact.compaction.vault import Reach, Vault
from snapcompact.compaction.volumes import Volume, is_too_large_to_fold, quotes_of, seal


def is_drawn_for_another(target: Target, history: History) -> bool:
    if any(volume.note.fingerprint != target.fingerprint for volume in history.volumes):
        return True
    # A result that keeps only some of its pages is drawn without folds.
    looks = [asdict(target.look), asdict(replace(target.look, fold=False))]
    return not all(
        record.look in looks and record.sheet == asdict(target.sheet) and target.profile.vision
        for record in history.inlay_records.values()
    )


def is_drawn_for_more_room(target: Target, history: History) -> bool:
    """Under lower limits, a volume that can only be given up whole could cost all its pages."""
    folded = (volume for volume in history.volumes if not volume.note.is_unfolded)
    return any(is_too_large_to_fold(volume.pages, target.limits) for volume in folded)


def restore(drafter: Drafter, history: History, reach: Reach, vault: Vault) -> History | None:
    """The history as it was before compaction. None if some of its source is gone.

    Messages of another API cannot be sent as they are, so those are drawn again at once.
    """
    target = drafter.target
    sources: list[tuple[Record, list[Entry]]] = []
    for record in reach.shown:
        if record.part is None:
            if (messages := vault.messages(record)) is None:
                return None
            entries = [measure(target, n, item, record.read(item)) for n, item in messages.items()]
            sources.append((record, entries))
    if reach.missing:
        return None
    own = [entry.source for entry in history.entries if not entry.is_companion]
    if any(record.api != target.adapter.api for record, _ in sources):
        return replace(history, entries=own, volumes=_redrawn(drafter, sources), inlay_records={})
    # Floating turns are in the request already.
    archived = [
        e for record, entries in sources for e in entries if e.number not in record.floating
    ]
    ordered = sorted([*own, *archived], key=lambda entry: entry.number)
    return History(entries=ordered, numbers=history.numbers)


def _redrawn(drafter: Drafter, sources: list[tuple[Record, list[Entry]]]) -> list[Volume]:
    archived = [entry for _, entries in sources for entry in entries]
    whole_turns = latest_request(quotes_of(reversed(archived)))
    volumes: list[Volume] = []
    for record, entries in sources:
        volume = seal(
            drafter,
            entries,
            after=volumes[-1].note if volumes else None,
            whole_turns=whole_turns,
            attachment_space=Cost(),
            room=drafter.target.limits,
            floating=record.floating,
            retired=[record.id],
            api=record.api,
        )
        volumes.append(volume)
    return volumes
