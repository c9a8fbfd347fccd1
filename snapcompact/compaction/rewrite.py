"""One request in, the next request out: read, plan, store, draw, write, account."""

from dataclasses import replace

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
    SOURCE_GONE,
    SOURCE_NOT_STORED,
    over_budget,
    warnings_for,
)
from snapcompact.compaction.report import Compaction, Omission, Segment
from snapcompact.compaction.shelf import Shelf
from snapcompact.compaction.switching import is_drawn_for_another, restore
from snapcompact.compaction.target import Target
from snapcompact.compaction.thinking import asked_to_strip, has_stale_thinking, strip_thinking
from snapcompact.compaction.vault import Reach, Vault, fetch_pages
from snapcompact.errors import CannotCompactError, StoreError
from snapcompact.formats import Json, dumps
from snapcompact.formats.markers import Marker, markers_in

_BYTE_RETRIES = 3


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
        if result.request is body or (size := len(dumps(result.request))) <= limit:
            return result
        lower = target.limits.bytes * limit // size * 9 // 10
        target = replace(target, limits=replace(target.limits, bytes=lower))
    raise CannotCompactError(
        f"the pages do not fit in {limit} bytes; raise max_request_bytes", field="max_request_bytes"
    )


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
        if not self.server_field and is_drawn_for_another(target, self.history):
            self._switch()
        history = self.history
        shelf = Shelf(target, history.guide or self.guide, history.volumes)
        kept, tail = history.entries[: history.tail_start], history.entries[history.tail_start :]
        planner = None if self._may_stay(shelf) else self._plan(shelf)
        if planner:
            shelf, kept, tail = planner.shelf, planner.kept, planner.tail
        pieces = assembly.arrange(shelf, kept, tail)
        is_rewritten = bool(self.retired or (planner and planner.rewritten_at))
        records = self._records(shelf, tail + kept)
        stale = self._last_stale_turn(planner, shelf, pieces) if is_rewritten else 0
        asked = 0 if self.server_field else asked_to_strip(target, history.numbers)
        pieces, unthought = strip_thinking(target, pieces, max(stale, asked))

        marker = assembly.archive_marker(target, self.body, pieces, self._wanted_markers(pieces))
        # The caller has since added markers, beside which ours is no longer legal.
        is_marked = len(history.archive_markers) == 1 and not self.server_field
        is_marker_stale = is_marked and history.archive_markers != [marker]
        applied = is_rewritten or bool(unthought) or is_marker_stale
        segments = [Segment(self.preamble_key, self.preamble.tokens)]
        segments += assembly.segments_of(shelf, pieces)
        report = target.report(
            applied=applied,
            reason=self._reason(planner, is_rewritten, applied),
            before=self.before.tokens,
            after=sum(segment.tokens for segment in segments),
        )
        report.warnings += self.warnings + warnings_for(target, self.body, planner, records)
        is_retrievable = bool(self.vault) and not self.reach.missing
        Ledger(target, report, self.tokens).fill(
            records, shelf.volumes, kept + tail, retrievable=is_retrievable
        )
        archive = None if target.options.dry_run else self._save(records)
        if unthought:
            report.omitted.append(self._set_aside(unthought, archive, is_stale=stale >= asked))
        request = self.body
        if applied and not target.options.dry_run:
            pages = assembly.planned_pages(pieces)
            pngs = fetch_pages(pages, self.drafter.drafts, self.vault, report.warnings)
            messages = assembly.write_messages(target, shelf.guide, pieces, iter(pngs), marker)
            request = {**self.body, target.adapter.history_key: messages}
        return Compaction(
            request=request,
            archive=archive,
            report=report,
            recall_tool=tool_definition(target.adapter) if self.vault else None,
            segments=segments,
        )

    def _switch(self) -> None:
        restored = self.vault and restore(self.drafter, self.history, self.reach, self.vault)
        if restored:
            self.retired = [record.id for record in self.reach.shown]
            self.history = restored
            self.reach = Reach([], [], set())
        else:
            self.target.require_vision()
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
        planner = Planner(
            self.drafter,
            self.history,
            shelf,
            self.preamble,
            needs_opening_thinking=self.target.adapter.needs_opening_thinking(self.body),
            retired=self.retired,
        )
        planner.walk()
        # A guide that came with the request stays until the archive changes anyway.
        is_changed = self.retired or [volume.text for volume in shelf.volumes] != held
        if shelf.guide != self.guide and is_changed:
            return self._plan(Shelf(self.target, self.guide, self.history.volumes))
        if not planner.cost.fits(self.target.ceiling(planner.cost)):
            raise over_budget(planner, self.preamble, None if self.retired else self.before)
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

    def _save(self, records: list[Record]) -> str | None:
        if not self.vault or not records or not any(record.roles for record in records):
            return None
        drafts, held = self.drafter.drafts, {record.id for record in self.reach.shown}
        retired = [drafts[name].record for r in records for name in r.retired if name in drafts]
        self.vault.save([r for r in retired + records if r.id not in held], drafts)
        return records[-1].id

    def _set_aside(self, entries: list[Entry], archive: str | None, *, is_stale: bool) -> Omission:
        """Stores the thinking that was dropped from turns that stay."""
        is_stored = bool(archive and self.vault and self.vault.save_thinking(archive, entries))
        why = "it is bound to a prefix that has changed" if is_stale else "strip_thinking"
        turns = [entry.number for entry in entries]
        return Omission("thinking", turns, why, is_stored or self.target.options.dry_run)

    def _last_stale_turn(self, planner: Planner | None, shelf: Shelf, pieces: list[Piece]) -> int:
        if not self.target.profile.binds_thinking:
            return 0
        options, sent_at = self.target.options, max(self.history.numbers)
        entries = [piece for piece in pieces if isinstance(piece, Entry)]
        inlaid = [entry for entry in entries if entry.inlays]
        texts = [volume.text for volume in shelf.volumes]
        if planner and self.vault and options.budget_tokens and not self.retired:
            prefix_key = key_of("".join([shelf.guide, *texts, *(entry.key for entry in inlaid)]))
            # A history can reach us long after the turn at which we would first have cut it.
            sent_at = 0 if options.dry_run else self.vault.first_sent_at(prefix_key, sent_at)
            sent_at = max(sent_at, planner.rewritten_at)
        is_only_inlaid = not self.retired and texts == [v.text for v in self.given.volumes]
        changed_turn = inlaid[0].number if inlaid and is_only_inlaid else 0
        return sent_at if has_stale_thinking(entries, changed_turn, sent_at) else 0

    def _wanted_markers(self, pieces: list[Piece]) -> list[Marker]:
        """Those that the archive had, and those of the turns that it has now taken in."""
        shown = {piece.number for piece in pieces if isinstance(piece, Entry)}
        gone = [e.message for e in self.history.entries if e.is_marked and e.number not in shown]
        return [*self.history.archive_markers, *markers_in(gone)]

    def _reason(self, planner: Planner | None, is_rewritten: bool, applied: bool) -> str:
        if self.server_field:
            return f"the vendor holds part of the history (`{self.server_field}`); left alone"
        if planner and planner.rewritten_at:
            return "old turns were drawn" + " again, for this model" * bool(self.retired)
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
