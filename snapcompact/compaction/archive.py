"""Recall: the exact source behind an archive's pages."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from snapcompact.apis import Api
from snapcompact.compaction.excerpts import (
    AttachedFile,
    Match,
    PartInfo,
    SearchResult,
    Summary,
    TurnText,
)
from snapcompact.compaction.memo import KEY_CHARS
from snapcompact.compaction.records import Record, first_pages
from snapcompact.compaction.search import Finder, Hit
from snapcompact.compaction.vault import Reach, Vault, page_key
from snapcompact.errors import InvalidInputError, NotFoundError, SnapcompactError, StoreError
from snapcompact.formats import Json, adapter_for, loads, media
from snapcompact.formats.detect import detect_call_api
from snapcompact.formats.flatten import flatten
from snapcompact.formats.transcript import Attachment, Call, Part, Thinking, Turn
from snapcompact.renderer import Layout

MAX_MATCHES = 100
MAX_OFFSET = 10_000
MAX_TURN_CHARS = 200_000
TOOL_TURN_CHARS = 12_000

_ID = re.compile(f"[0-9a-f]{{{KEY_CHARS}}}")
_CONTEXT_CHARS = 160


class Archive:
    """Every call reads the store afresh, and renews the expiry of all that the id reaches."""

    def __init__(self, vault: Vault, archive_id: str) -> None:
        self.id = archive_id
        self._vault = vault
        self._reach()

    def summary(self) -> Summary:
        reach = self._reach()
        turns = {turn for record in reach.shown for turn in record.turns}
        return Summary(
            self.id,
            first_turn=min(turns, default=0),
            last_turn=max(turns, default=0),
            turns=len(turns),
            pages=sum(len(record.page_starts) for record in reach.shown),
            volumes=sum(bool(r.roles) and r.part is None for r in reach.shown),
            is_complete=not reach.missing,
        )

    def search(
        self, query: str, *, fuzzy: bool = False, offset: int = 0, limit: int = 20
    ) -> SearchResult:
        """Oldest first. `fuzzy` ignores case, allows two errors and puts the closest first."""
        _require_between("offset", offset, 0, MAX_OFFSET)
        _require_between("limit", limit, 1, MAX_MATCHES)
        hits = self._hits(Finder(query, fuzzy=fuzzy))
        ordered = sorted(hits, key=lambda found: found[-1].distance) if fuzzy else hits
        found = list(islice(ordered, offset, offset + limit + 1))
        has_more = len(found) > limit and offset + limit <= MAX_OFFSET
        return SearchResult(
            [_match(*f) for f in found[:limit]], offset + limit if has_more else None
        )

    def turn(
        self,
        number: int,
        *,
        first_line: int | None = None,
        last_line: int | None = None,
        offset: int = 0,
        limit: int | None = MAX_TURN_CHARS,
        thinking: bool = False,
    ) -> TurnText:
        """The turn's parts, joined by line breaks. `offset` and `limit` count characters.

        A `limit` of None gives all the rest.
        """
        record, first_page, message = self._locate(number, thinking=thinking)
        turn = record.read(message)
        texts = _texts(turn, thinking=thinking)
        lines = "\n".join(text for _, text in texts).split("\n")
        first = 1 if first_line is None else first_line
        _require_between("first_line", first, 1, len(lines))
        if limit is not None:
            _require_between("limit", limit, 1, MAX_TURN_CHARS)
        if last_line is not None:
            _require_between("last_line", last_line, first)
        text = "\n".join(lines[first - 1 : last_line])
        _require_between("offset", offset, 0, len(text))
        stop = offset + (limit or len(text))
        is_drawn = number in record.turns and number not in record.floating
        return TurnText(
            number,
            turn.speaker,
            text[offset:stop],
            first_line=first + text.count("\n", 0, offset),
            total_lines=len(lines),
            next_offset=stop if stop < len(text) else None,
            pages=record.pages_of(number, first_page=first_page) if is_drawn else [],
            parts=list(_part_infos(turn, texts)),
            attachments=[attachment.media_type for attachment in turn.attachments],
        )

    def message(self, number: int) -> Any:
        """The turn in its vendor's form, as it was sent but for cache markers."""
        return self._locate(number, thinking=True)[2]

    def attachment(self, turn: int, number: int = 1) -> AttachedFile:
        record, _, message = self._locate(turn)
        attachments = record.read(message).attachments
        if not 1 <= number <= len(attachments):
            raise NotFoundError(f"turn {turn} has {len(attachments)} attachments, counted from 1")
        found = attachments[number - 1]
        return AttachedFile(found.media_type, media.decoded(found.base64), found.reference)

    def page(self, number: int) -> bytes:
        record, index = self._find_page(number)
        store, key = self._vault.store, page_key(record.id, index)
        if png := store.get("page", [key])[0]:
            return png
        png = self._lay_out(record, index).draw([index])[0]
        try:
            return store.add("page", {key: png})[key]
        except StoreError:
            return png

    def layout(self, page: int) -> tuple[Layout, int]:
        """The layout that a page belongs to, and the page's index in it."""
        record, index = self._find_page(page)
        return self._lay_out(record, index), index

    def delete(self) -> None:
        reach = self._reach()
        self._vault.delete(reach.retired + reach.shown)

    def recall(self, arguments: Json) -> str:
        """The recall tool's answer. A search that finds nothing exact is repeated tolerantly."""
        numbers = {
            name: _whole_number(name, arguments[name])
            for name in ("turn", "first_line", "last_line", "offset")
            if arguments.get(name) not in (None, "", 0)
        }
        if "turn" in numbers and not arguments.get("query"):
            return str(self.turn(numbers.pop("turn"), limit=TOOL_TURN_CHARS, **numbers))  # type: ignore[arg-type]
        if not arguments.get("query"):
            raise InvalidInputError("give `query` to search, or `turn` to read a turn")
        query, offset = str(arguments["query"]), numbers.get("offset", 0)
        is_misread = not self.search(query, limit=1).matches
        return str(self.search(query, fuzzy=is_misread, offset=offset))

    def answer(self, tool_call: Any, *, api: Api | None = None) -> Json:
        """The vendor's tool result for a call of the recall tool. A mistake is told in it."""
        adapter = adapter_for(api or detect_call_api(tool_call))
        native, call = adapter.read_call(tool_call)
        try:
            arguments = loads(call.arguments) if isinstance(call.arguments, str) else call.arguments
            text = self.recall(arguments if isinstance(arguments, dict) else {})
        except SnapcompactError as error:
            return adapter.tool_result(native, f"Error: {error}", failed=True)
        return adapter.tool_result(native, text, failed=False)

    def _reach(self) -> Reach:
        reach = self._vault.reach(self.id) if _ID.fullmatch(str(self.id)) else None
        if not reach or self.id in reach.missing:
            raise NotFoundError(
                "there is no such archive; it may have expired or been deleted, "
                "or be in another store"
            )
        return reach

    def _messages(self, record: Record) -> dict[int, Any]:
        messages = self._vault.messages(record)
        if messages is None:
            raise NotFoundError("the source of this archive is damaged or gone; compact it again")
        return messages

    def _locate(self, number: int, *, thinking: bool = False) -> tuple[Record, int, Any]:
        records = self._reach().shown
        firsts = first_pages(records)
        holder = next((record for record in records if number in record.turns), None)
        for record in records if thinking else ():
            if message := self._vault.stripped(record).get(number):
                holder = holder or record
                return holder, firsts.get(holder.id, 0), message
        if not holder:
            summary = self.summary()
            raise NotFoundError(
                f"turn {number} is not in the archive, which has turns {summary.first_turn} "
                f"to {summary.last_turn}; later ones are still in the request"
            )
        return holder, firsts[holder.id], self._messages(holder)[number]

    def _find_page(self, number: int) -> tuple[Record, int]:
        records = self._reach().shown
        firsts = first_pages(records)
        for record in records:
            if 0 <= (index := number - firsts.get(record.id, 0)) < len(record.page_starts):
                return record, index
        raise NotFoundError(
            f"there is no page {number}; pages run from 1 to {self.summary().pages}"
        )

    def _lay_out(self, record: Record, index: int) -> Layout:
        layout = record.lay_out(
            (n, record.read(item)) for n, item in self._messages(record).items()
        )
        if index >= len(layout.sizes):
            raise NotFoundError(
                "this release draws the volume on fewer pages; fetch an earlier one"
            )
        return layout

    def _hits(self, finder: Finder) -> Iterator[tuple[Record, int, int, Turn, int, Hit]]:
        records, seen = self._reach().shown, set[int]()
        firsts = first_pages(records)
        for record in (record for record in records if not seen.issuperset(record.turns)):
            for number, message in self._messages(record).items():
                if number not in seen:
                    seen.add(number)
                    turn = record.read(message)
                    for index, text in _texts(turn):
                        for hit in finder.find(text):
                            yield record, firsts[record.id], number, turn, index, hit


def _match(record: Record, first_page: int, number: int, turn: Turn, index: int, hit: Hit) -> Match:
    texts = _texts(turn)
    rank = [position for position, _ in texts].index(index)
    text, part = texts[rank][1], list(_part_infos(turn, texts))[rank]
    line = text.count("\n", 0, hit.start)
    column = hit.start - text.rfind("\n", 0, hit.start) - 1
    is_drawn = number not in record.floating and record.part in (None, index)
    return Match(
        turn=number,
        role=turn.speaker,
        page=first_page + record.page_at((number, index, line, column)) if is_drawn else None,
        line=part.first_line + line,
        offset=part.offset + hit.start,
        match=text[hit.start : hit.end],
        text=text[max(hit.start - _CONTEXT_CHARS, 0) : hit.end + _CONTEXT_CHARS],
        distance=hit.distance,
    )


def _texts(turn: Turn, *, thinking: bool = False) -> list[tuple[int, str]]:
    return [
        (index, flatten(part.arguments) if isinstance(part, Call) else part.text)
        for index, part in enumerate(turn.parts)
        if not isinstance(part, Attachment) and (thinking or not isinstance(part, Thinking))
    ]


def _part_infos(turn: Turn, texts: list[tuple[int, str]]) -> Iterator[PartInfo]:
    line, offset = 1, 0
    for index, text in texts:
        part: Part = turn.parts[index]
        name = part.name if isinstance(part, Call) else ""
        yield PartInfo(type(part).__name__.lower(), name, line, offset, len(text))
        line += text.count("\n") + 1
        offset += len(text) + 1


def _whole_number(name: str, value: Any) -> int:
    """Models also send 14.0, "14" and "#14b"."""
    found = re.fullmatch(r"#?(\d{1,9})(?:[a-z]|\.\d+)?", str(value))
    if not found:
        raise InvalidInputError(f"`{name}` must be a whole number", field=name)
    return int(found[1])


def _require_between(name: str, value: int, least: int, most: int | None = None) -> None:
    if value < least or (most is not None and value > most):
        allowed = f"at least {least}" if most is None else f"between {least} and {most}"
        raise InvalidInputError(f"`{name}` must be {allowed}", field=name)
