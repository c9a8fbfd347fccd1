"""The volumes of one request, and what they give up when they no longer fit."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.entries import Picture, cost_of
from snapcompact.compaction.notes import Note, Quote, merge
from snapcompact.compaction.target import Target
from snapcompact.compaction.volumes import Volume, volume_of

_FENCE_CHARS = 24


class Shelf:
    def __init__(self, target: Target, guide: str, volumes: Iterable[Volume] = ()) -> None:
        self.target = target
        self.guide = guide
        self.guide_cost = target.text_cost(guide)
        self.volumes = list(volumes)

    @property
    def newest(self) -> Note | None:
        return self.volumes[-1].note if self.volumes else None

    @property
    def cost(self) -> Cost:
        return self._text_cost(self.volumes) + self._picture_cost()

    @property
    def pages_given_up(self) -> int:
        drawn = self.newest.last_page if self.newest else 0
        return drawn - sum(len(volume.pages) for volume in self.volumes)

    def quotes_newest_first(self) -> Iterator[Quote]:
        return (q for volume in reversed(self.volumes) for q in reversed(volume.note.quotes))

    def least_cost(self, whole_turns: Collection[int]) -> Cost:
        return self._text_cost(self._least(whole_turns))

    def thin(
        self, space: Callable[[Cost], Cost], whole_turns: Collection[int], *, shed_above: float
    ) -> None:
        """Tool output goes before the user's words, and the words of `whole_turns` never do.

        `space` says what the shelf may take, given what it takes now.
        """
        self._drop_oversized()
        free = space(self.cost)
        if not self._text_cost(self.volumes).fits(free.scaled(tuning.NOTES_SHARE)):
            self._condense(whole_turns)
        least = self.least_cost(whole_turns)
        words_space = replace(free - least, images=0)
        if not (self._text_cost(self.volumes) - least).fits(words_space.scaled(tuning.WORDS_ABOVE)):
            self._drop_words(least + words_space.scaled(tuning.SHED_TO), whole_turns)
        self._shed(free - self._text_cost(self.volumes), shed_above, whole_turns)
        if not self.cost.fits(free):
            self._condense(whole_turns)
        if not self.cost.fits(free):
            self.volumes = self._least(whole_turns)

    def _drop_oversized(self) -> None:
        """One wide screenshot must not hold the archive to the lower limit that it brings."""
        if self._picture_cost().images <= (self.target.profile.many_images_over or 0) // 2:
            return
        for index, volume in enumerate(self.volumes):
            if wide := [item for item in volume.attachments if item.cost.oversized]:
                self.volumes[index] = volume.without(self.target, wide)

    def _shed(self, space: Cost, shed_above: float, whole_turns: Collection[int]) -> None:
        """Volume by volume, so that a longer history repeats the steps of a shorter one."""
        loose = total(cost_of(lot) for v in self.volumes for lot in v.sheddable(whole_turns))
        spared = self._picture_cost() - loose
        if spared.fits(space):
            space -= spared
        else:
            whole_turns = ()
        high, low = space.scaled(shed_above), space.scaled(tuning.SHED_TO)
        shown: deque[tuple[int, tuple[Picture, ...]]] = deque()
        dropped: dict[int, list[Picture]] = defaultdict(list)
        used = Cost()
        for index, volume in enumerate(self.volumes):
            lots = volume.sheddable(whole_turns)
            shown.extend((index, lot) for lot in lots)
            used += total(map(cost_of, lots))
            if used.fits(high):
                continue
            while shown and not used.fits(low if len(shown) > 1 else space):
                owner, lot = shown.popleft()
                used -= cost_of(lot)
                dropped[owner] += lot
        for index, pictures in dropped.items():
            self.volumes[index] = self.volumes[index].without(self.target, pictures)

    def _condense(self, whole_turns: Collection[int]) -> None:
        """Volumes that show no pages keep only the user's words, and long pastes shorten."""
        volumes = []
        for run in _runs(self.volumes, lambda volume: not volume.pictures):
            if run[0].pictures:
                volumes.append(run[0].rewritten(self.target, run[0].note.shortened(whole_turns)))
            else:
                note = merge([volume.note for volume in run]).shortened(whole_turns)
                volumes.append(run[0].rewritten(self.target, note))
        self.volumes = volumes

    def _drop_words(self, goal: Cost, whole_turns: Collection[int]) -> None:
        now = self._text_cost(self.volumes)
        share = min(goal.tokens / now.tokens, goal.bytes / now.bytes)
        excess_chars = sum(len(volume.text) for volume in self.volumes) * (1 - share)
        for index, volume in enumerate(self.volumes):
            last_dropped = 0
            for quote in volume.note.quotes:
                if excess_chars > 0 and quote.turn not in whole_turns:
                    excess_chars -= len(quote.text) + _FENCE_CHARS
                    last_dropped = quote.turn
            note = _without_words(volume.note, last_dropped, whole_turns)
            self.volumes[index] = volume.rewritten(self.target, note)

    def _least(self, whole_turns: Collection[int]) -> list[Volume]:
        notes = (merge([volume.note for volume in run]) for run in _runs(self.volumes))
        return [
            volume_of(self.target, _without_words(note, note.last_turn, whole_turns))
            for note in notes
        ]

    def _text_cost(self, volumes: list[Volume]) -> Cost:
        """Each message of volumes opens with the guide."""
        messages = bool(volumes) + sum(not follows(*pair) for pair in pairwise(volumes))
        return total([self.guide_cost] * messages + [volume.text_cost for volume in volumes])

    def _picture_cost(self) -> Cost:
        return cost_of(picture for volume in self.volumes for picture in volume.pictures)


def follows(earlier: Volume, later: Volume) -> bool:
    return earlier.note.last_turn + 1 == later.note.first_turn


def _runs(
    volumes: list[Volume], joins: Callable[[Volume], bool] = lambda _: True
) -> list[list[Volume]]:
    runs: list[list[Volume]] = []
    for volume in volumes:
        if runs and joins(volume) and joins(runs[-1][-1]) and follows(runs[-1][-1], volume):
            runs[-1].append(volume)
        else:
            runs.append([volume])
    return runs


def _without_words(note: Note, through_turn: int, whole_turns: Collection[int]) -> Note:
    quotes = tuple(q for q in note.quotes if q.turn > through_turn or q.turn in whole_turns)
    if len(quotes) == len(note.quotes):
        return note
    return replace(note, quotes=quotes, words_from=(through_turn + 1,))
