"""Says what became of every turn, and lists all that the next request no longer shows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from snapcompact.compaction.entries import Entry
from snapcompact.compaction.given_images import image_warnings
from snapcompact.compaction.inlays import pages_shown
from snapcompact.compaction.records import Record, first_pages
from snapcompact.compaction.report import Fate, Omission, Report, TurnReport
from snapcompact.compaction.target import Target
from snapcompact.compaction.volumes import Volume

_NO_ROOM = "did not fit the limits"
_WHY = {
    "thinking": "it is not drawn, since models refuse or distrust replayed thinking",
    "encrypted": "only the vendor can read it",
    "base64": "inline base64 is drawn as a placeholder",
    "attachment": f"it {_NO_ROOM}, or a user message cannot carry it",
    "pages": f"they {_NO_ROOM} or cost more than their text",
    "user's words": f"the oldest of them {_NO_ROOM}",
    "middle of a tool result": f"its pages {_NO_ROOM}",
}


class Ledger:
    """Fills in a report from the records of an archive and the pieces that show them."""

    def __init__(self, target: Target, report: Report, tokens: Mapping[int, int]) -> None:
        self._target = target
        self._report = report
        self._tokens = tokens
        self._omitted: dict[str, set[int]] = defaultdict(set)
        self._turns: dict[int, TurnReport] = {}

    def fill(
        self,
        records: Sequence[Record],
        volumes: Sequence[Volume],
        entries: Sequence[Entry],
        *,
        retrievable: bool,
    ) -> None:
        report, firsts = self._report, first_pages(records)
        report.volumes = len(volumes)
        shown = {page for volume in volumes for page in volume.note.shown}
        quotes = [quote for volume in volumes for quote in volume.note.quotes]
        whole = {q.turn for q in quotes} - {q.turn for q in quotes if q.is_shortened}
        overhead = self._target.profile.image_overhead_tokens
        for volume in volumes:
            report.pages += len(volume.pages)
            report.image_tokens += sum(page.cost.tokens - overhead for page in volume.pages)
        undrawn: dict[str, list[int]] = defaultdict(list)
        for record in records:
            if record.roles and record.part is None:
                self._volume(record, shown, whole)
                for kind, turns in record.undrawn.items():
                    undrawn[kind] += turns
        for kind in ("thinking", "encrypted", "base64"):
            self._omitted[kind].update(undrawn[kind])
        carried = Counter(turn for volume in volumes for turn in volume.note.attached)
        self._omitted["attachment"].update(Counter(undrawn["attachment"]) - carried)
        for turn in set(undrawn["prose"]) - whole:
            self._omitted["pages"].add(turn)
        by_id = {record.id: record for record in records}
        for entry in entries:
            if entry.inlay_ids:
                self._drawn_in_place(entry, by_id, firsts)
            elif not entry.is_companion:
                number, tokens = entry.number, self._tokens.get(entry.number, 0)
                self._turns[number] = TurnReport(number, entry.turn.speaker, "kept", [], tokens)
        report.turns = [self._turns[number] for number in sorted(self._turns)]
        report.warnings += image_warnings(self._target, volumes, entries)
        report.omitted += [
            Omission(what, sorted(turns), _WHY[what], retrievable)
            for what, turns in self._omitted.items()
            if turns
        ]

    def _volume(self, record: Record, shown: set[int], quoted: set[int]) -> None:
        first = record.first_page
        pages = enumerate(record.page_chars, first)
        self._report.source_chars += sum(chars for page, chars in pages if page in shown)
        blank, floating = set(record.undrawn.get("turn", ())), set(record.floating)
        for number, role in zip(record.turns, record.roles, strict=True):
            if number in floating:
                continue
            drawn = [] if number in blank else record.pages_of(number, first_page=first)
            visible = [page for page in drawn if page in shown]
            tokens = self._tokens.get(number, 0)
            if visible:
                why = "" if visible == drawn else f"its first pages {_NO_ROOM}"
                turn = TurnReport(number, role, "drawn", visible, tokens, why)
            elif number in quoted:
                turn = TurnReport(number, role, "kept", [], tokens, "its words are quoted as text")
            else:
                why = f"its pages {_NO_ROOM}" if drawn else "it holds no text but thinking"
                turn = TurnReport(number, role, "omitted", [], tokens, why)
            if visible != drawn:
                self._omitted["pages"].add(number)
                if role == "user" and number not in quoted:
                    self._omitted["user's words"].add(number)
            self._turns[number] = turn

    def _drawn_in_place(
        self, entry: Entry, records: Mapping[str, Record], firsts: Mapping[str, int]
    ) -> None:
        pages: list[int] = []
        texts = [each.text for each in entry.inlays or entry.turn.results]
        for record in (records[name] for name in entry.inlay_ids if name in records):
            indexes = pages_shown(record, texts)
            self._report.pages += len(indexes)
            for index in indexes:
                size_px = record.sheet["width_px"], record.page_heights_px[index]
                self._report.image_tokens += self._target.profile.image_tokens(*size_px)
            if len(indexes) < len(record.page_starts):
                self._omitted["middle of a tool result"].add(entry.number)
            if "base64" in record.undrawn:
                self._omitted["base64"].add(entry.number)
            pages += [firsts[record.id] + index for index in indexes]
            self._report.source_chars += sum(record.page_chars[index] for index in indexes)
        why = "a huge result is drawn in place"
        fate: Fate = "drawn" if pages else "omitted"
        tokens = self._tokens.get(entry.number, 0)
        self._turns[entry.number] = TurnReport(
            entry.number, entry.turn.speaker, fate, pages, tokens, why
        )
