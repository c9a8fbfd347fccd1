"""Plans the record and pages of some turns, without drawing or storing anything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from snapcompact import renderer
from snapcompact.compaction.cost import Cost
from snapcompact.compaction.digest import Digest, make_digest
from snapcompact.compaction.entries import Entry, Picture
from snapcompact.compaction.memo import Memo, key_of
from snapcompact.compaction.records import PLAIN_TEXT, Place, Record
from snapcompact.compaction.script import Script, write_script
from snapcompact.compaction.target import Target
from snapcompact.renderer import Layout, Look, typeset


@dataclass(frozen=True)
class Plan:
    """All that is costly to work out, and none of the text."""

    record: Record
    costs: Sequence[Cost]
    digest: Digest


PLANS: Memo[Plan] = Memo(50_000)  # weighed in turns
_PLAN_WEIGHT = 100


@dataclass(frozen=True)
class Draft:
    record: Record
    entries: Sequence[Entry]
    digest: Digest

    def lay_out(self) -> Layout:
        return self.record.lay_out((entry.number, entry.turn) for entry in self.entries)


class Drafter:
    def __init__(self, target: Target, *, has_store: bool) -> None:
        self.target = target
        self.has_store = has_store
        self.drafts: dict[str, Draft] = {}

    def draft(
        self,
        entries: Sequence[Entry],
        *,
        api: str | None = None,
        part: int | None = None,
        floating: Sequence[int] = (),
        parents: Sequence[str] = (),
        retired: Sequence[str] = (),
        first_page: int = 1,
        unfolded: bool = False,
    ) -> tuple[Draft, tuple[Picture, ...]]:
        """`floating` turns are stored but not drawn. `unfolded` pages each stand alone."""
        self.target.require_vision()
        source_key = key_of("".join(entry.key for entry in entries))
        blank = Record(
            api=api or self.target.adapter.api,
            source_key=source_key,
            first_turn=entries[0].number,
            floating=tuple(floating),
            part=part,
            renderer=renderer.VERSION,
            look=asdict(self.target.look) | ({"fold": False} if unfolded else {}),
            sheet=asdict(self.target.sheet),
            whole=not self.has_store,
        )
        key, layout = (self.target.key, self.target.max_pages, unfolded, blank.id), None
        if (plan := PLANS.get(key)) is None:
            plan, layout = self._plan(blank, entries)
            PLANS.put(key, plan, len(entries) + _PLAN_WEIGHT)
        record = replace(plan.record, parents=parents, retired=retired, first_page=first_page)
        draft = self.drafts[record.id] = Draft(record, entries, plan.digest)
        pages = (Picture(cost, None, record.id, i, layout) for i, cost in enumerate(plan.costs))
        return draft, tuple(pages)

    def _plan(self, blank: Record, entries: Sequence[Entry]) -> tuple[Plan, Layout]:
        target, floating = self.target, set(blank.floating)
        turns = [(entry.number, entry.turn) for entry in entries if entry.number not in floating]
        script = write_script(turns, only_part=blank.part, whole=blank.whole)
        look = Look(**blank.look)
        # The limit was met with folds, and few of the pages without them are ever drawn.
        max_pages = target.max_pages if look == target.look else None
        layout = typeset(script.passages, look, target.sheet, max_pages=max_pages)
        costs = list(map(target.page_cost, layout.sizes, layout.estimated_bytes))
        record = replace(
            blank,
            roles=[entry.turn.speaker for entry in entries],
            # Where it makes no difference, the id is the same with a store and without.
            whole=blank.whole and script.has_data_urls,
            page_starts=[_place(script, *start) for start in layout.page_starts],
            page_heights_px=[height_px for _, height_px in layout.sizes],
            page_chars=_page_chars(script, layout),
            undrawn=dict(script.undrawn),
        )
        digest: Digest = ()
        if blank.part is None and blank.api != PLAIN_TEXT:
            digest = make_digest(script, sum(cost.tokens for cost in costs))
        return Plan(record, costs, digest), layout


def _place(script: Script, passage: int, line: int, column: int) -> Place:
    turn, index = script.lines[passage].turn, script.lines[passage].index
    opens_turn = not (line or column) and (not passage or script.lines[passage - 1].turn < turn)
    return turn, 0 if opens_turn else index, line, column


def _page_chars(script: Script, layout: Layout) -> list[int]:
    """A passage that runs over several pages is shared evenly among them."""
    chars = [0] * len(layout.sizes)
    for line, pages in zip(script.lines, layout.passage_pages, strict=True):
        for rank, page in enumerate(pages):
            chars[page] += (line.source_chars + rank) // len(pages)
    return chars
