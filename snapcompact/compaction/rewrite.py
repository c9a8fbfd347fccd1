"""One request in, the next request out: read, plan, store, draw, write, account."""

from itertools import dropwhile

from snapcompact.compaction import assembly
from snapcompact.compaction.accounting import Ledger
from snapcompact.compaction.assembly import Piece
from snapcompact.compaction.cost import total
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry, preamble_cost
from snapcompact.compaction.guide import write_guide
from snapcompact.compaction.history import read_history
from snapcompact.compaction.memo import key_of
from snapcompact.compaction.planner import Planner
from snapcompact.compaction.recall_tool import tool_definition
from snapcompact.compaction.records import Record
from snapcompact.compaction.refusals import (
    SLACK_TOKENS,
    SOURCE_GONE,
    SOURCE_NOT_STORED,
    over_budget,
    warnings_for,
)
from snapcompact.compaction.report import Compaction, Omission, Segment
from snapcompact.compaction.shelf import Shelf
from snapcompact.compaction.stale import (
    asked_to_strip,
    has_stale_thinking,
    strip_citations,
    strip_thinking,
)
from snapcompact.compaction.switching import is_drawn_for_another, is_drawn_for_more_room, restore
from snapcompact.compaction.target import Target
from snapcompact.compaction.vault import Reach, Vault, fetch_pages
from snapcompact.errors import CannotCompactError, StoreError
from snapcompact.formats import Json
from snapcompact.formats.markers import Marker, markers_in

_BYTE_RETRIES = 3
_BUDGET_TRIALS = 5


def rewrite(body: Json, target: Target, vault: Vault) -> Compaction:
    try:
        return _within_real_bytes(body, target, vault)
    except StoreError:
        return _within_real_bytes(body, target, None)


def _within_real_bytes(body: Json, target: Target, vault: Vault | None) -> Compaction:
    """Plans go by estimated page sizes. Where those were too low, it plans for fewer bytes."""
    limit = target.limits.bytes
    for _ in range(_BYTE_RETRIES):
        result = Rewrite(body, target, vault).run()
        if result.request is body or (size := result.cost.bytes) <= limit:
            return result
        target = target.with_limits(bytes=target.limits.bytes * limit // size * 9 // 10)
    raise CannotCompactError(
        f"the pages do not fit in {limit} bytes; raise max_request_bytes", field="max_request_bytes"
    )


def _reason_without_pages(planner: Planner) -> str:
    if not planner.shelf.pages_given_up:
        return "old turns were archived, and no page of them is shown"
    why = "would cost more than the text" if planner.pages_cost_more else "did not fit the limits"
    return f"old turns were archived and left out, since their pages {why}"


class Rewrite:
    """Without a vault, nothing is stored, promised or dropped."""

    def __init__(self, body: Json, target: Target, vault: Vault | None) -> None:
        self.body, self.target, self.vault = body, target, vault
        self.drafter = Drafter(target, has_store=vault is not None)
        messages = target.adapter.history(body)
        self.server_field = target.adapter.held_by_server(body, messages)
        self.history = history = read_history(target, messages, vault)
        self.preamble_key, self.preamble = preamble_cost(target, body)
        promises_recall = target.options.recall_tool and vault is not None
        self.guide = write_guide(target.look, promises_recall=promises_recall)
        self.given = Shelf(target, history.guide or self.guide, history.volumes)
        self.before = self.preamble + self.given.cost + total(e.cost for e in history.entries)
        self.tokens = {e.number: e.cost.tokens for e in history.entries if not e.is_companion}
        held = [*(v.note.archive_id for v in history.volumes[-1:]), *history.inlay_records]
        self.reach = vault.reach(*held) if vault and held else Reach([], [], set())
        self.retired: list[str] = []
        self.warnings = [SOURCE_GONE] if self.reach.missing else []
        self.warnings += [] if vault else [SOURCE_NOT_STORED]

    def run(self) -> Compaction:
        target = self.target
        if not self.server_field:
            self._redraw_if_unsuited()
        history = self.history
        shelf = Shelf(target, history.guide or self.guide, history.volumes)
        kept, tail = history.entries[: history.tail_start], history.entries[history.tail_start :]
        planner = None if self._may_stay(shelf) else self._plan(shelf)
        if planner:
            shelf, kept, tail = planner.shelf, planner.kept, planner.tail
        pieces = assembly.arrange(shelf, kept, tail)
        is_rewritten = bool(self.retired or (planner and planner.rewritten_at))
        records = self._records(shelf, tail + kept)
        archive = None if target.options.dry_run else self._save(records)
        pieces, stripped = self._without_stale(pieces, planner, shelf, archive, is_rewritten)

        marker = assembly.archive_marker(target, self.body, pieces, self._wanted_markers(pieces))
        # The caller has since added markers, beside which ours is no longer legal.
        is_marked = len(history.archive_markers) == 1 and not self.server_field
        is_marker_stale = is_marked and history.archive_markers != [marker]
        applied = is_rewritten or bool(stripped) or is_marker_stale
        segments = [Segment(self.preamble_key, self.preamble.tokens)]
        segments += assembly.segments_of(shelf, pieces)
        cost = self.preamble + shelf.cost + total(p.cost for p in pieces if isinstance(p, Entry))
        report = target.report(
            applied=applied,
            reason=self._reason(planner, is_rewritten, applied),
            before=self.before.tokens,
            after=cost.tokens,
        )
        report.warnings += self.warnings + warnings_for(target, self.body, planner, records)
        is_retrievable = bool(self.vault) and not self.reach.missing
        Ledger(target, report, self.tokens).fill(
            records, shelf.volumes, kept + tail, retrievable=is_retrievable
        )
        report.omitted += stripped
        if planner and planner.rewritten_at and not report.pages:
            report.reason = _reason_without_pages(planner)
        request = self.body
        if applied and not target.options.dry_run:
            pages = assembly.planned_pages(pieces)
            pngs = fetch_pages(pages, self.drafter.drafts, self.vault, report.warnings)
            cost = target.as_drawn(cost, (page.cost for page in pages), pngs)
            messages = assembly.write_messages(target, shelf.guide, pieces, iter(pngs), marker)
            request = {**self.body, target.adapter.history_key: messages}
        return Compaction(
            request=request,
            archive=archive.id if archive else None,
            report=report,
            recall_tool=tool_definition(target.adapter) if self.vault else None,
            segments=segments,
            cost=cost,
        )

    def _redraw_if_unsuited(self) -> None:
        target, history = self.target, self.history
        is_switched = is_drawn_for_another(target, history)
        is_over = not self.before.fits(target.aim(self.before))
        if not is_switched and not (is_over and is_drawn_for_more_room(target, history)):
            return
        if restored := self.vault and restore(self.drafter, history, self.reach, self.vault):
            self.retired = [record.id for record in self.reach.shown]
            self.history = restored
            self.reach = Reach([], [], set())
        elif is_switched:
            target.require_vision()
            self.warnings.append(
                "the pages were drawn for another model or style, and without their source they "
                "cannot be drawn again"
            )

    def _may_stay(self, shelf: Shelf) -> bool:
        """The quick way out: no cut is needed, so none is looked for."""
        target = self.target
        cost = self.preamble + shelf.cost + total(entry.cost for entry in self.history.entries)
        fits = cost.fits(target.aim(cost) if shelf.volumes else target.ceiling(cost))
        is_text_again = bool(self.retired) and not target.profile.vision
        if self.server_field or (fits and (target.options.budget_tokens or is_text_again)):
            return True
        target.require_vision()
        return False

    def _plan(self, shelf: Shelf) -> Planner:
        held = [volume.text for volume in shelf.volumes]
        planner = self._walk(self.drafter, shelf)
        # A guide that came with the request stays until the archive changes anyway.
        is_changed = self.retired or [volume.text for volume in shelf.volumes] != held
        if shelf.guide != self.guide and is_changed:
            return self._plan(Shelf(self.target, self.guide, self.history.volumes))
        if not planner.fits:
            least, untouched = self._least_that_fits(planner), None if self.retired else self.before
            raise over_budget(least, planner.target.ceiling(least.cost), self.preamble, untouched)
        return planner

    def _walk(self, drafter: Drafter, shelf: Shelf) -> Planner:
        planner = Planner(
            drafter,
            self.history,
            shelf,
            self.preamble,
            needs_opening_thinking=self.target.adapter.needs_opening_thinking(self.body),
            retired=self.retired,
        )
        planner.walk()
        return planner

    def _least_that_fits(self, planner: Planner) -> Planner:
        """A failed plan whose size would do as a budget.

        What is kept around turns that must stay depends on where the cuts fall, and so on the
        budget. Only planning again tells.
        """
        entries = dropwhile(lambda entry: entry.turn.role == "system", self.history.entries)
        for _ in range(_BUDGET_TRIALS * any(entry.turn.stay for entry in entries)):
            if planner.cost.tokens <= planner.target.limits.tokens:
                break
            target = self.target.with_limits(tokens=planner.cost.tokens + SLACK_TOKENS)
            drafter = Drafter(target, has_store=self.drafter.has_store)
            trial = self._walk(drafter, Shelf(target, self.guide, self.history.volumes))
            if trial.fits:
                break
            planner = trial
        return planner

    def _records(self, shelf: Shelf, entries: list[Entry]) -> list[Record]:
        """The archive's records, oldest first; the last one's id names them all."""
        known = {record.id: record for record in self.reach.shown}
        known |= {name: draft.record for name, draft in self.drafter.drafts.items()}
        newest = [shelf.newest.archive_id] if shelf.newest else []
        chain, pending = [], list(newest)
        while pending and (record := known.get(pending.pop())):
            chain.append(record)
            pending = list(record.parents)
        ordered = sorted((entry for entry in entries if entry.inlay_ids), key=lambda e: e.number)
        inlays = [name for entry in ordered for name in entry.inlay_ids]
        records = [*reversed(chain), *(known[name] for name in inlays)]
        is_retired_linked = any(set(self.retired) & set(record.retired) for record in chain)
        if len(newest + inlays) > 1 or (self.retired and not is_retired_linked):
            api = self.target.adapter.api
            records.append(Record(parents=newest + inlays, retired=self.retired, api=api))
        return records

    def _save(self, records: list[Record]) -> Record | None:
        if not self.vault or not records or not any(record.roles for record in records):
            return None
        drafts, held = self.drafter.drafts, {record.id for record in self.reach.shown}
        retired = [drafts[name].record for r in records for name in r.retired if name in drafts]
        self.vault.save([r for r in retired + records if r.id not in held], drafts)
        return records[-1]

    def _without_stale(
        self,
        pieces: list[Piece],
        planner: Planner | None,
        shelf: Shelf,
        archive: Record | None,
        is_rewritten: bool,
    ) -> tuple[list[Piece], list[Omission]]:
        """Strips thinking and citations from turns that stay, and stores those turns whole."""
        target, stale = self.target, 0
        entries = [piece for piece in pieces if isinstance(piece, Entry)]
        uncited: list[Entry] = []
        if is_rewritten:
            changed_turn = self._first_changed_turn(shelf, entries)
            pieces, uncited = strip_citations(target, pieces, changed_turn)
            if target.profile.binds_thinking:
                sent_at = self._prefix_sent_at(planner, shelf, entries)
                stale = sent_at if has_stale_thinking(entries, changed_turn, sent_at) else 0
        asked = 0 if self.server_field else asked_to_strip(target, self.history.numbers)
        pieces, unthought = strip_thinking(target, pieces, max(stale, asked))
        originals = list({entry.number: entry for entry in unthought + uncited}.values())
        is_stored = target.options.dry_run or bool(
            originals and archive and self.vault and self.vault.save_stripped(archive, originals)
        )
        bound = "it is bound to a prefix that has changed" if stale >= asked else "strip_thinking"
        losses = ("thinking", unthought, bound), ("citations", uncited, "their sources have moved")
        return pieces, [
            Omission(what, [entry.number for entry in lost], why, is_stored)
            for what, lost, why in losses
            if lost
        ]

    def _first_changed_turn(self, shelf: Shelf, entries: list[Entry]) -> int:
        """0 unless all that changed is results drawn in place."""
        is_same_shelf = [v.text for v in shelf.volumes] == [v.text for v in self.given.volumes]
        inlaid = (entry.number for entry in entries if entry.inlays)
        return next(inlaid, 0) if is_same_shelf and not self.retired else 0

    def _prefix_sent_at(self, planner: Planner | None, shelf: Shelf, entries: list[Entry]) -> int:
        """The last turn of the request that first had this rewritten prefix."""
        options, now = self.target.options, max(self.history.numbers)
        if not planner or not self.vault or not options.budget_tokens or self.retired:
            return now
        texts = [
            shelf.guide,
            *(v.text for v in shelf.volumes),
            *(e.key for e in entries if e.inlays),
        ]
        # A history can reach us long after the turn at which we would first have cut it.
        sent_at = 0 if options.dry_run else self.vault.first_sent_at(key_of("".join(texts)), now)
        return max(sent_at, planner.rewritten_at)

    def _wanted_markers(self, pieces: list[Piece]) -> list[Marker]:
        """Those that the archive had, and those of the turns that it has now taken in."""
        shown = {piece.number for piece in pieces if isinstance(piece, Entry)}
        gone = [e.message for e in self.history.entries if e.is_marked and e.number not in shown]
        return [*self.history.archive_markers, *markers_in(gone)]

    def _reason(self, planner: Planner | None, is_rewritten: bool, applied: bool) -> str:
        if self.server_field:
            return f"the vendor holds part of the history (`{self.server_field}`); left alone"
        if planner and planner.rewritten_at:
            again = " again, for this model and its limits" if self.retired else ""
            return f"old turns were drawn{again}"
        if is_rewritten:
            form = "drawn again" if self.history.volumes else "returned as text"
            return f"the archive was made for another model or style, and is {form}"
        if applied:
            return "only thinking or a cache marker changed"
        if not planner or self.target.options.budget_tokens:
            return "the request fits the budget"
        if planner.pages_cost_more:
            return "pages would cost more than the text"
        return "nothing is older than the recent tail"
