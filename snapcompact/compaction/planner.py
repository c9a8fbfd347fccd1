"""Finds the cuts. They are a pure function of the history and the options.

The planner walks the history as it grew. Wherever the request, as rewritten so far, would have
passed a limit, it makes room. A longer history therefore repeats every step of a shorter one.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry
from snapcompact.compaction.history import History
from snapcompact.compaction.inlays import draw_in_place, large_results, result_cost
from snapcompact.compaction.notes import latest_request
from snapcompact.compaction.rounds import Rounds
from snapcompact.compaction.shelf import Shelf
from snapcompact.compaction.tails import choose_tail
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

    def walk(self) -> None:
        skip = patience = 0
        for end in self.rounds.request_ends:
            if end < self.end:
                continue
            self._tail += total(entry.cost for entry in self.entries[self.end : end])
            self.end, is_last = end, end == len(self.entries)
            if not self._is_over():
                skip = patience = 0
            elif skip and not is_last:
                skip -= 1
            else:
                self._make_room(is_needed=True)
                # Trying again at every turn what cannot be done would take quadratic time.
                skip = patience = 2 * patience + 1 if self._is_over() else 0
        if self.target.options.budget_tokens is None:
            self._make_room(is_needed=False)
        if self.rewritten_at and self.shelf.volumes and not self._may_open(self.start):
            self._cut(next(iter(self._cuts()), self.end), is_needed=True)
            self._thin(shed_above=1)

    def _is_over(self) -> bool:
        cost = self.cost
        is_untouched = self.target.options.budget_tokens and not self.shelf.volumes
        return not cost.fits(self.target.ceiling(cost) if is_untouched else self.target.aim(cost))

    def _make_room(self, *, is_needed: bool) -> None:
        """The gentlest step first; each further one only if the least request is still too big."""
        room = self.target.aim(self.cost) - self._fixed
        cuts = self._cuts()
        last_round = self.rounds.starts[max(bisect_left(self.rounds.starts, self.end) - 1, 0) :][:1]
        huge = min(tuning.HUGE_RESULT_TOKENS, int(room.tokens * tuning.HUGE_RESULT_SHARE))
        huge = max(huge, self.target.options.keep_recent_tokens or 0, _SMALLEST_INLAY_TOKENS)
        before = self.cost
        self._draw_results(max([self.start, *last_round]), huge, may_hide=False)
        is_roomy = (self._shelved + self._tail).fits(room.scaled(tuning.SHED_TO))
        if is_needed and is_roomy and self.cost != before:
            return
        is_first = not is_needed and not self.shelf.volumes
        tail = choose_tail(self.target, self.entries, [self.start, *cuts], self.end, room, is_first)
        self._cut(tail, is_needed=is_needed)
        if self._is_hopeless() and cuts:
            self._cut(cuts[-1], is_needed=True)
        for above_tokens in (huge, _SMALLEST_INLAY_TOKENS):
            if self._is_hopeless():
                self._draw_results(self.start, above_tokens, may_hide=self.drafter.has_store)
        has_no_cut = not cuts and not self._may_open(self.end - 1) and is_needed
        if (self._is_hopeless() or has_no_cut) and self._may_archive_all():
            self._cut(self.end, is_needed=True)
        if is_needed or self._is_over():
            self._thin(shed_above=tuning.SHED_ABOVE if is_needed else 1)

    def _cuts(self) -> list[int]:
        starts = self.rounds.starts
        inside = starts[bisect_right(starts, self.start) : bisect_left(starts, self.end)]
        return [index for index in inside if self._may_open(index)]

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
        is_open = not self.rounds.unanswered.isdisjoint(range(self.start, self.end))
        ends_with_results = bool(spoken) and spoken[-1].turn.role != "assistant"
        return ends_with_results and not spoken[-1].is_prompt and not is_open

    def _least_cost(self) -> Cost:
        has_store = self.drafter.has_store
        shelf = self.shelf.least_cost(self._whole_turns()) if has_store else self._shelved
        return self._fixed + shelf + self._tail

    def _is_hopeless(self) -> bool:
        least = self._least_cost()
        return not least.fits(self.target.ceiling(least))

    def _whole_turns(self) -> set[int]:
        return latest_request([*self.shelf.quotes, *quotes_of(self.tail)])

    def _cut(self, at: int, *, is_needed: bool) -> None:
        """Archives the turns before `at`, but for those that must stay."""
        whole_turns, shelf = self._whole_turns(), self.shelf
        volumes: list[Volume] = []
        kept: list[Entry] = []
        spans, at = self._spans(at)
        for span, stays in spans:
            if stays:
                kept += span
                continue
            floating = [entry for entry in span if entry.turn.stay == "floating"]
            room = self.target.aim(self.cost) - self._fixed
            volume = seal(
                self.drafter,
                [entry for entry in span if not entry.is_companion],
                after=volumes[-1].note if volumes else shelf.newest,
                whole_turns=whole_turns,
                attachment_space=room.scaled(tuning.ATTACHMENT_SHARE)
                if self.drafter.has_store
                else None,
                floating=[entry.number for entry in floating],
                retired=() if volumes else self.retired,
            )
            kept += floating
            volumes.append(volume)
        if not volumes:
            return
        moved = total(entry.cost for entry in self.entries[self.start : at])
        as_text = (moved - total(entry.cost for entry in kept)).tokens
        as_pages = total(page.cost for volume in volumes for page in volume.pages).tokens
        added = Shelf(self.target, shelf.guide, shelf.volumes + volumes).cost - self._shelved
        if as_pages >= as_text or (added.tokens >= as_text and not is_needed):
            self.pages_cost_more = True
            if not is_needed or not self.drafter.has_store:
                return
            volumes = [v.without_pictures(self.target, len(v.pictures)) for v in volumes]
        shelf.volumes += volumes
        self.kept += kept
        self.start, self.retired = at, []
        self._fixed += total(entry.cost for entry in kept)
        self._tail -= moved
        self._note_rewrite()

    def _spans(self, at: int) -> tuple[list[tuple[list[Entry], bool]], int]:
        """Groups the rounds before `at` into volumes and runs that stay; says where they end."""
        starts = self.rounds.starts
        inside = starts[bisect_right(starts, self.start) : bisect_left(starts, at)]
        bounds = [self.start, *inside, at] if at > self.start else []
        fixed = {i for i in range(self.start, at) if self._must_stay(self.entries[i])}
        staying = self.rounds.staying(bounds, fixed)
        spans: list[tuple[list[Entry], bool]] = []
        span: list[Entry] = []
        tokens = 0
        for start, stop in pairwise(bounds):
            turns = self.entries[start:stop]
            size = sum(entry.source.cost.tokens for entry in turns)
            if start in staying:
                spans += [(span, tokens < tuning.MIN_VOLUME_TOKENS)] if span else []
                # A system message at the round's end may not precede the archive's next message.
                while stop > start and self._role(stop - 1) == "system":
                    stop -= 1
                spans.append((self.entries[start:stop], True))
                span, tokens = turns[stop - start :], 0
            elif tokens >= tuning.MIN_VOLUME_TOKENS and tokens + size > tuning.VOLUME_TOKENS:
                spans.append((span, False))
                span, tokens = turns, size
            else:
                span += turns
                tokens += size
        if all(entry.turn.role == "system" for entry in span):
            return spans, at - len(span)
        return [*spans, (span, False)], at

    def _must_stay(self, entry: Entry) -> bool:
        if entry.turn.stay == "anchored":
            return True
        return not self.drafter.has_store and not all(a.block for a in entry.turn.attachments)

    def _draw_results(self, first: int, above_tokens: int, *, may_hide: bool) -> None:
        large = [
            (position, index, result)
            for position in range(first, self.end)
            for index, result in large_results(self.target, self.entries[position], above_tokens)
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
