"""Where a history may be cut, and which rounds must stay whatever their age."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from snapcompact.compaction.entries import Entry
from snapcompact.formats.transcript import Call, Result


class Rounds:
    """Indexes are into `entries`. A round runs from one place where a cut may fall to the next."""

    def __init__(self, entries: Sequence[Entry], *, system_needs_assistant_next: bool) -> None:
        self._entries = entries
        self.starts: list[int] = []
        # The lengths at which the model was called.
        self.request_ends: list[int] = []
        # For each turn, the model's first turn since the latest prompt.
        self.opening: list[int | None] = []
        self.unanswered: set[int] = set()
        # The calls whose results go to a program, which needs them as they are.
        self.for_programs: set[str] = set()
        # Calls and results that lie in different rounds, such as those of a long-running tool.
        self._partners: dict[int, set[float]] = defaultdict(set)
        self._scan(system_needs_assistant_next)

    def starts_between(self, start: int, stop: int) -> list[int]:
        return self.starts[bisect_right(self.starts, start) : bisect_left(self.starts, stop)]

    def is_over_at(self, end: int) -> bool:
        """Whether a round ends here, rather than waiting for more of a server's tool."""
        return end == len(self._entries) or bool(self.starts_between(end - 1, end + 1))

    def staying(self, bounds: Sequence[int], must_stay: set[int]) -> set[int]:
        """The starts of the rounds between `bounds` that cannot be archived."""
        if not must_stay and not self._partners:
            return set()
        round_of = {i: start for start, stop in pairwise(bounds) for i in range(start, stop)}
        stays = {start for i, start in round_of.items() if i in must_stay}
        links = [(i, other) for i in round_of if i in self._partners for other in self._partners[i]]
        while pulled := {
            round_of[i]
            for i, other in links
            if round_of[i] not in stays and (other not in round_of or round_of[int(other)] in stays)
        }:
            stays |= pulled
        return stays

    def _scan(self, system_needs_assistant_next: bool) -> None:
        callers: dict[str, int] = {}
        waiting: dict[str, int] = {}
        running: dict[str, int] = {}
        previous_role, opening, users_may_start = "", None, True
        for index, entry in enumerate(self._entries):
            role, answered = entry.turn.role, []
            for part in entry.turn.parts:
                if isinstance(part, Call) and part.call_id:
                    if waiting.get(part.call_id, index) != index:
                        self.unanswered.add(waiting[part.call_id])
                    callers[part.call_id] = waiting[part.call_id] = index
                    if part.caller_id:
                        self.for_programs.add(part.call_id)
                        answered.append(callers.get(part.caller_id, index))
                elif isinstance(part, Result) and part.call_id in callers:
                    answered.append(callers[part.call_id])
                    waiting.pop(part.call_id, None)
                    running.pop(part.call_id, None)
                    if part.running:
                        running[part.call_id] = index
            if role == "assistant":
                opening = index if opening is None else opening
                if previous_role != "assistant":
                    self.request_ends.append(index)
                    if not answered or min(answered) == index:
                        self.starts.append(index)
            elif entry.is_prompt:
                opening = None
                self.starts += [index] * users_may_start
            elif entry.turn.stay == "floating" and system_needs_assistant_next:
                # It may end up right before the tail, which must then open with the model.
                users_may_start = False
            for caller in answered:
                if self.starts and caller < self.starts[-1]:
                    self._partners[caller].add(index)
                    self._partners[index].add(caller)
            self.opening.append(opening)
            previous_role = previous_role if role == "system" else role
        self.request_ends.append(len(self._entries))
        self.unanswered.update(waiting.values())
        for index in running.values():
            self._partners[index].add(math.inf)
