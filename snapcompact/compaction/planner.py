"""Finds the cuts. They are a pure function of the history and the options.

The planner walks the history as it grew. Wherever the request, as rewritten so far, would have
passed a limit, it makes room. A longer history therefore repeats every step of a shorter one.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, count_within, total
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry
from snapcompact.compaction.history import History
from snapcompact.compaction.inlays import draw_in_place, large_results, result_cost
from snapcompact.compaction.notes import latest_request
from snapcompact.compaction.rounds import Rounds
from snapcompact.compaction.shelf import Shelf
from snapcompact.compaction.sizing import volume_tokens
from snapcompact.compaction.spans import Span, spans_between
from snapcompact.compaction.tails import choose_tail, wanted_tail_tokens
from snapcompact.compaction.volumes import Volume, quotes_of, seal

_SMALLEST_INLAY_TOKENS = 1000
_INLAY_SHARE = 0.9


class Planner:
    """The request so far is the preamble, `kept`, the shelf and `entries[start:end]`."""

    def __init__(
        self,
        drafter: Drafter,
        history: History,
        shelf: Shelf,
        preamble: Cost,
        *,
        needs_opening_thinking: bool,
        retired: Sequence[str] = (),
    ) -> None:
        self.target = drafter.target
        self.drafter = drafter
        self.shelf = shelf
        self.entries = list(history.entries)
        self.start = history.tail_start
        while not shelf.volumes and self._role(self.start) == "system":
            self.start += 1
        self.end = self.start
        self.kept = self.entries[: self.start]
        # The number of the last turn that the request had when it was last rewritten.
        self.rewritten_at = 0
        self.pages_cost_more = False
        self.retired = list(retired)
        self._fixed = preamble + total(entry.cost for entry in self.kept)
        self._tail = Cost()
        self._shelved = shelf.cost
        self._needs_opening_thinking = needs_opening_thinking
        self.rounds = Rounds(
            self.entries,
            system_needs_assistant_next=self.target.adapter.system_needs_assistant_next,
        )

    @property
    def cost(self) -> Cost:
        return self._fixed + self._shelved + self._tail

    @property
    def tail(self) -> list[Entry]:
        return self.entries[self.start : self.end]

    @property
    def fits(self) -> bool:
        return self._fits(self.cost)

    def walk(self) -> None:
        ends = self.rounds.request_ends
        rank, patience = bisect_left(ends, self.end), 0
        while True:
            self._tail += total(entry.cost for entry in self.entries[self.end : ends[rank]])
            self.end = ends[rank]
            if self._is_over():
                self._raise_or_make_room()
            if self.end == len(self.entries):
                break
            # Trying again at every turn what cannot be done would take quadratic time.
            patience = 2 * patience + 1 if self._is_over() else 0
            rank = max(rank + 1 + patience, bisect_right(ends, self._surely_fits_until()))
            rank = min(rank, len(ends) - 1)
        if self.target.options.budget_tokens is None:
            self._make_room(is_needed=False)
        if self.rewritten_at and self.shelf.volumes and not self._may_open(self.start):
            self._cut(next(iter(self._cuts()), self.end), is_needed=True, at_any_cost=True)
            self._thin(shed_above=1)

    def _limits(self, cost: Cost) -> Cost:
        is_untouched = self.target.options.budget_tokens and not self.shelf.volumes
        return self.target.ceiling(cost) if is_untouched else self.target.aim(cost)

    def _is_over(self) -> bool:
        cost = self.cost
        return not cost.fits(self._limits(cost))

    def _surely_fits_until(self) -> int:
        """Even if a wide image comes, which lowers the limits."""
        space = self._limits(Cost(oversized=1)) - self.cost
        coming = (self.entries[index].cost for index in range(self.end, len(self.entries)))
        return self.end + count_within(coming, space)

    def _raise_or_make_room(self) -> None:
        """A budget that may rise does so instead of a cut that costs pages. Earlier cuts stand."""
        while self.cost.tokens > self.target.limits.tokens and (raised := self.target.raised()):
            undo, given_up = self._checkpoint(), self.shelf.pages_given_up
            self._make_room(is_needed=True)
            if self.fits and self.shelf.pages_given_up <= given_up:
                return
            undo()
            self.target = raised
        if self._is_over():
            self._make_room(is_needed=True)

    def _checkpoint(self) -> Callable[[], None]:
        state = vars(self) | {"kept": list(self.kept)}
        volumes, start, tail = list(self.shelf.volumes), self.start, self.tail

        def undo() -> None:
            vars(self).update(state)
            self.shelf.volumes = volumes
            self.entries[start : self.end] = tail

        return undo

    def _make_room(self, *, is_needed: bool) -> None:
        """The gentlest step first; each further one only if the least request is still too big."""
        room = self.target.aim(self.cost) - self._fixed
        cuts = self._cuts()
        huge = min(tuning.HUGE_RESULT_TOKENS, int(room.tokens * tuning.HUGE_RESULT_SHARE))
        huge = max(huge, self.target.options.keep_recent_tokens or 0, _SMALLEST_INLAY_TOKENS)
        before = self.cost
        self._draw_results(self._last_round(), huge, may_hide=False)
        is_roomy = (self._shelved + self._tail).fits(room.scaled(tuning.SHED_TO))
        if is_needed and is_roomy and self.cost != before:
            return
        is_first = not is_needed and not self.shelf.volumes
        bounds = [self.start, *cuts, self.end]
        tail = choose_tail(self.target, self.entries, bounds, room, is_first=is_first)
        self._cut(tail, is_needed=is_needed)
        if self._is_hopeless():
            self._shrink_tail(cuts, huge)
        if self._has_long_uncuttable_loop(room) and self._may_archive_all():
            self._cut(self.end, is_needed=is_needed)
        # An earlier request that nothing could have saved must not cost the later ones anything.
        if self.end < len(self.entries) and self._is_hopeless():
            return
        if is_needed or self._is_over():
            self._thin(shed_above=tuning.SHED_ABOVE if is_needed else 1)

    def _shrink_tail(self, cuts: list[int], huge_tokens: int) -> None:
        # Any run that outweighs the message which it would get is now worth a volume.
        min_tokens = 2 * self.shelf.guide_cost.tokens
        if cuts:
            self._cut(cuts[-1], is_needed=True, min_tokens=min_tokens)
        for above_tokens in (huge_tokens, _SMALLEST_INLAY_TOKENS):
            if self._is_hopeless():
                self._draw_results(self.start, above_tokens, may_hide=self.drafter.has_store)
        if self._is_hopeless() and self._may_archive_all():
            self._cut(self.end, is_needed=True, min_tokens=min_tokens)

    def _last_round(self) -> int:
        return max([self.start, *self.rounds.starts_between(self.start, self.end)[-1:]])

    def _cuts(self) -> list[int]:
        starts = self.rounds.starts_between(self.start, self.end)
        return list(filter(self._may_open, starts)) if self._needs_opening_thinking else starts

    def _has_long_uncuttable_loop(self, room: Cost) -> bool:
        if self._cuts() == self.rounds.starts_between(self.start, self.end):
            return False
        return self._tail.tokens > 2 * wanted_tail_tokens(self.target, room)

    def _may_open(self, index: int) -> bool:
        """With manual thinking, what is left of an open tool loop must start with thinking."""
        opening = self.rounds.opening[self.end - 1] if self.end else None
        if not self._needs_opening_thinking or opening is None or not opening < index < self.end:
            return True
        return (
            self.entries[index].turn.opens_with_thinking
            or not self.entries[opening].turn.opens_with_thinking
        )

    def _may_archive_all(self) -> bool:
        """A request may end with the archive, but not with a call open or a prompt drawn."""
        spoken = [entry for entry in self.tail if entry.turn.role != "system"]
        is_open = not self.rounds.unanswered.isdisjoint(range(self._last_round(), self.end))
        is_open = is_open or not self.rounds.is_over_at(self.end)
        ends_with_results = bool(spoken) and spoken[-1].turn.role != "assistant"
        return ends_with_results and not spoken[-1].is_prompt and not is_open

    def _least_cost(self) -> Cost:
        has_store = self.drafter.has_store
        shelf = self.shelf.least_cost(self._whole_turns()) if has_store else self._shelved
        return self._fixed + shelf + self._tail

    def _is_hopeless(self) -> bool:
        return not self.fits and not self._fits(self._least_cost())

    def _fits(self, cost: Cost) -> bool:
        return cost.fits(self.target.ceiling(cost))

    def _whole_turns(self) -> set[int]:
        in_tail = quotes_of(reversed(self.tail))
        return latest_request(chain(in_tail, self.shelf.quotes_newest_first()))

    def _cut(
        self,
        at: int,
        *,
        is_needed: bool,
        at_any_cost: bool = False,
        min_tokens: int = tuning.MIN_VOLUME_TOKENS,
    ) -> None:
        """Archives the turns before `at`, but for those that must stay."""
        has_store, aim = self.drafter.has_store, self.target.aim(self.cost)
        # The bytes outside the history vary from turn to turn, and must not move a volume's edge.
        room = replace(aim - self._fixed, bytes=aim.bytes)
        spans = spans_between(
            self.entries,
            self.rounds,
            self.start,
            at,
            has_store=has_store,
            min_tokens=min_tokens,
            max_tokens=volume_tokens(self.target, room),
        )
        if not (volumes := self._seal(spans, room)):
            return
        kept = [entry for span in spans for entry in span.kept]
        kept_cost = total(entry.cost for entry in kept)
        at = self.start + sum(len(span.entries) for span in spans)
        freed = total(entry.cost for entry in self.entries[self.start : at]) - kept_cost
        added = Shelf(self.target, self.shelf.guide, self.shelf.volumes + volumes).cost
        added -= self._shelved
        pages = total(page.cost for volume in volumes for page in volume.pages)
        if added.tokens >= freed.tokens and not at_any_cost:
            self.pages_cost_more |= not is_needed
            # A needed cut still helps, since pages can be given up, unless it frees too little.
            words = added - total(item.cost for volume in volumes for item in volume.pictures)
            is_small = freed.tokens < tuning.MIN_VOLUME_TOKENS and not freed.images
            if not is_needed or not has_store or (is_small and words.tokens >= freed.tokens):
                return
        if pages.tokens >= freed.tokens and has_store and not at_any_cost:
            self.pages_cost_more = True
            volumes = [v.rewritten(self.target, replace(v.note, pages_shown=0)) for v in volumes]
        self.shelf.volumes += volumes
        self.kept += kept
        self.start, self.retired = at, []
        self._fixed += kept_cost
        self._tail -= freed + kept_cost
        self._note_rewrite()

    def _seal(self, spans: list[Span], room: Cost) -> list[Volume]:
        whole_turns = self._whole_turns()
        space = room.scaled(tuning.ATTACHMENT_SHARE) if self.drafter.has_store else None
        volumes: list[Volume] = []
        for span in (span for span in spans if not span.stays):
            volume = seal(
                self.drafter,
                [entry for entry in span.entries if not entry.is_companion],
                after=volumes[-1].note if volumes else self.shelf.newest,
                whole_turns=whole_turns,
                attachment_space=space,
                room=room,
                floating=[entry.number for entry in span.kept],
                retired=() if volumes else self.retired,
            )
            volumes.append(volume)
        return volumes

    def _draw_results(self, first: int, above_tokens: int, *, may_hide: bool) -> None:
        large = [
            (position, index, result)
            for position in range(first, self.end)
            for index, result in large_results(self.target, self.entries[position], above_tokens)
            if result.call_id not in self.rounds.for_programs
        ]
        if not large:
            return
        others = self._least_cost() - total(result_cost(self.target, r) for _, _, r in large)
        others -= total(entry.cost for entry in self.entries[self.start : first])
        free = self.target.aim(others) - others
        share = _INLAY_SHARE / len(large)
        space = Cost(int(free.tokens * share), free.images // len(large), int(free.bytes * share))
        for position, index, _ in large:
            entry = self.entries[position]
            drawn = draw_in_place(self.drafter, entry, index, space, may_hide=may_hide)
            if drawn is not entry:
                self.entries[position] = drawn
                self._tail += drawn.cost - entry.cost
                self._note_rewrite()

    def _thin(self, *, shed_above: float) -> None:
        if not self.drafter.has_store or not self.shelf.volumes:
            return
        others, before = self._fixed + self._tail, list(self.shelf.volumes)

        def space(shelved: Cost) -> Cost:
            free, most = (limit(others + shelved) - others for limit in limits)
            return Cost(
                free.tokens if free.tokens > 0 else most.tokens,
                max(free.images, 0),
                free.bytes if free.bytes > 0 else most.bytes,
            )

        limits = (self.target.aim, self.target.ceiling)
        self.shelf.thin(space, self._whole_turns(), shed_above=shed_above)
        if [volume.text for volume in self.shelf.volumes] != [volume.text for volume in before]:
            self._note_rewrite()

    def _note_rewrite(self) -> None:
        self._shelved = self.shelf.cost
        self.rewritten_at = self.entries[self.end - 1].number if self.end else 1

    def _role(self, index: int) -> str | None:
        return self.entries[index].turn.role if index < len(self.entries) else None
