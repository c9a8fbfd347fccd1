"""A volume: pages, carried attachments, and the note that closes them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry, Picture, carried, cost_of
from snapcompact.compaction.notes import Note, Quote, Speaker
from snapcompact.compaction.script import reads_better_as_text
from snapcompact.compaction.target import Target
from snapcompact.formats.transcript import Prose


@dataclass(frozen=True)
class Volume:
    note: Note
    text: str
    text_cost: Cost
    pages: tuple[Picture, ...] = ()
    attachments: tuple[Picture, ...] = ()

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return self.attachments + self.pages

    @property
    def cost(self) -> Cost:
        return self.text_cost + cost_of(self.pictures)

    def rewritten(self, target: Target, note: Note) -> "Volume":
        """With another note, which may show fewer pages and no attachments."""
        if note == self.note:
            return self
        pages = self.pages[len(self.pages) - note.pages_shown :]
        return volume_of(target, note, pages, self.attachments if note.attached else ())

    def sheddable(self, spared_turns: Collection[int]) -> list[tuple[Picture, ...]]:
        """What can be given up at once, in order. Pages that may refer to others go together."""
        attached = zip(self.note.attached, self.attachments, strict=True)
        alone = [item for turn, item in attached if turn not in spared_turns]
        if self.note.is_unfolded or not self.pages:
            return [(picture,) for picture in (*alone, *self.pages)]
        return [*((item,) for item in alone), self.pages]

    def without(self, target: Target, pictures: Sequence[Picture]) -> "Volume":
        """Without these attachments and leading pages."""
        gone = set(map(id, pictures))
        attached = list(zip(self.note.attached, self.attachments, strict=True))
        pages = [page for page in self.pages if id(page) not in gone]
        note = replace(
            self.note,
            attached=tuple(turn for turn, item in attached if id(item) not in gone),
            detached=self.note.detached + tuple(t for t, item in attached if id(item) in gone),
            pages_shown=len(pages),
            is_unfolded=self.note.is_unfolded and bool(pages),
        )
        return volume_of(target, note, pages, [i for _, i in attached if id(i) not in gone])


def volume_of(
    target: Target, note: Note, pages: Sequence[Picture] = (), attachments: Sequence[Picture] = ()
) -> Volume:
    text = note.write()
    return Volume(note, text, target.text_cost(text), tuple(pages), tuple(attachments))


def seal(
    drafter: Drafter,
    entries: Sequence[Entry],
    *,
    after: Note | None,
    whole_turns: Collection[int],
    attachment_space: Cost | None,
    room: Cost | None = None,
    floating: Sequence[int] = (),
    retired: Sequence[str] = (),
    api: str | None = None,
) -> Volume:
    """Without an `attachment_space`, every attachment that can be carried is.

    Pages that are too much of `room` to be given up at once are drawn without folds.
    """
    target = drafter.target
    sources = [entry.source for entry in entries]
    make_draft = partial(
        drafter.draft,
        sources,
        api=api,
        floating=floating,
        parents=[after.archive_id] if after else [],
        retired=[*retired, *(record_id for entry in entries for record_id in entry.inlay_ids)],
        first_page=after.last_page + 1 if after else 1,
    )
    draft, pages = make_draft()
    if room and is_too_large_to_fold(pages, room):
        draft, pages = make_draft(unfolded=True)
    as_text = set(draft.record.undrawn.get("prose", ()))
    with_attachments = set(draft.record.undrawn.get("attachment", ()))
    holders = [entry for entry in sources if entry.number in with_attachments]
    attached, detached = _carry(target, holders, attachment_space, whole_turns)
    note = Note(
        archive_id=draft.record.id,
        fingerprint=target.fingerprint,
        first_turn=entries[0].number,
        last_turn=entries[-1].number,
        last_page=draft.record.first_page + len(pages) - 1,
        pages_shown=len(pages),
        is_unfolded=not draft.record.look["fold"],
        attached=tuple(number for number, _ in attached),
        detached=detached,
        kept=tuple(floating),
        digest=draft.digest,
        quotes=tuple(quotes_of(sources, as_text)),
    ).shortened({*whole_turns, *as_text})
    return volume_of(target, note, pages, [picture for _, picture in attached])


def is_too_large_to_fold(pages: Sequence[Picture], room: Cost) -> bool:
    cost = cost_of(pages)
    return len(pages) > 1 and not cost.fits(room.scaled(tuning.MAX_FOLDED_SHARE))


def quotes_of(entries: Iterable[Entry], as_text: Collection[int] = ()) -> Iterator[Quote]:
    """All that the user said, and what the model said in turns that pages cannot show."""
    for entry in entries:
        role = entry.turn.role
        if role != "user" and not (role == "assistant" and entry.number in as_text):
            continue
        speaker: Speaker = "user" if entry.is_prompt else "user, with results"
        for part in entry.turn.parts:
            if not isinstance(part, Prose) or not part.text.strip():
                continue
            if role == "user":
                yield Quote(entry.number, speaker, part.text)
            elif reads_better_as_text(part.text):
                yield Quote(entry.number, "assistant", part.text)


def _carry(
    target: Target, entries: Sequence[Entry], space: Cost | None, first_turns: Collection[int]
) -> tuple[list[tuple[int, Picture]], tuple[int, ...]]:
    """The attachments that fit, `first_turns` and then the newest; and the turns of the others."""
    found = [
        (entry.number, attachment)
        for entry in entries
        if entry.turn.role != "system"
        for attachment in entry.turn.attachments
    ]
    chosen, used = {}, Cost()
    for index in sorted(range(len(found)), key=lambda i: (found[i][0] not in first_turns, -i)):
        if found[index][1].block:
            picture = carried(target, found[index][1])
            if space is None or (used + picture.cost).fits(space):
                chosen[index] = picture
                used += picture.cost
    attached = [(found[index][0], chosen[index]) for index in sorted(chosen)]
    return attached, tuple(turn for index, (turn, _) in enumerate(found) if index not in chosen)
