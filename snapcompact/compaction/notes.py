"""The text block that closes a volume. It holds all that is needed to carry the volume on.

    [snapcompact archive 3f9a1c07...: turns 1-40]
    Pages above: 1-3
    Files changed: src/app.py
    [3f9a1c07 #1 user]
    Fix the parser.
    [3f9a1c07 end p3 5be2 c0ffee12]

Quotes are fenced with the start of the archive id. That is a hash of the quoted text, which
therefore cannot contain it. The last line has the last page, the target's fingerprint, a checksum.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from snapcompact.compaction import tuning
from snapcompact.compaction.digest import LABELS, Digest
from snapcompact.compaction.memo import KEY_CHARS, key_of
from snapcompact.compaction.script import without_data_urls

Speaker = Literal["user", "user, with results", "assistant"]

HEADER = re.compile(rf"\[snapcompact archive ([0-9a-f]{{{KEY_CHARS}}}): ")

_RANGE = re.compile(r"turns (\d{1,9})-(\d{1,9})\]\n")
_FOOTER = re.compile(r"end p(\d{1,9}) (\w+) (\w{8})\]")
_QUOTE = re.compile(rf"#(\d{{1,9}}) ({'|'.join(get_args(Speaker))})(, shortened)?\]\n")
_PAGES = "Pages above"
_UNFOLDED = " (without folds)"
_NO_PAGES = "Its pages are no longer shown."
_NUMBER_LISTS = {
    "attached": "Attachments above, from turns",
    "detached": "Attachments no longer shown, from turns",
    "kept": "Turns that follow this message unchanged",
    "words_from": "Some of the user's words are left out before turn",
}
_MOST_DETACHED = 20


@dataclass(slots=True)
class Quote:
    turn: int
    speaker: Speaker
    text: str
    is_shortened: bool = False

    def shortened(self) -> "Quote":
        if self.is_shortened or len(self.text) <= tuning.PASTE_CHARS:
            return self
        text = excerpt(self.text, tuning.PASTE_CHARS // 2, tuning.PASTE_CHARS // 4)
        return Quote(self.turn, self.speaker, text, is_shortened=True)


@dataclass(frozen=True, kw_only=True)
class Note:
    archive_id: str
    fingerprint: str
    first_turn: int
    last_turn: int
    last_page: int
    pages_shown: int
    is_unfolded: bool = False  # then no page refers to another, and the first ones may be gone
    attached: tuple[int, ...] = ()
    detached: tuple[int, ...] = ()
    kept: tuple[int, ...] = ()
    words_from: tuple[int, ...] = ()  # one number, once older quotes are dropped
    digest: Digest = ()
    quotes: tuple[Quote, ...] = ()

    @property
    def shown(self) -> range:
        return range(self.last_page - self.pages_shown + 1, self.last_page + 1)

    def write(self) -> str:
        fence = f"[{self.archive_id[:8]} "
        pages = f"{_PAGES}: {self.shown.start}-{self.last_page}{_UNFOLDED * self.is_unfolded}"
        lines = [
            header(self.archive_id, f"turns {self.first_turn}-{self.last_turn}"),
            pages if self.pages_shown else _NO_PAGES,
        ]
        for name, label in _NUMBER_LISTS.items():
            numbers = getattr(self, name)[-_MOST_DETACHED if name == "detached" else 0 :]
            lines += [f"{label}: {', '.join(map(str, numbers))}"] if numbers else []
        lines += [f"{label}: {', '.join(items)}" for label, items in self.digest]
        for quote in self.quotes:
            shortened = ", shortened" * quote.is_shortened
            lines += [f"{fence}#{quote.turn} {quote.speaker}{shortened}]", quote.text]
        lines.append(f"{fence}end p{self.last_page} {self.fingerprint} ")
        text = valid_utf8("\n".join(lines))
        return f"{text}{key_of(text)[:8]}]"

    def shortened(self, whole_turns: Collection[int]) -> "Note":
        quotes = (
            quote if quote.turn in whole_turns else quote.shortened() for quote in self.quotes
        )
        return replace(self, quotes=tuple(quotes))


def header(archive_id: str, subject: str) -> str:
    return f"[snapcompact archive {archive_id}: {subject}]"


def read_note(text: str) -> Note | None:
    """None for any text that `Note.write` did not write, to the character."""
    opening = HEADER.match(text)
    turns = opening and _RANGE.match(text, opening.end())
    if not opening or not turns or text[-9:-1] != key_of(text[:-9])[:8]:
        return None
    head, *fenced = text[turns.end() :].split(f"\n[{opening[1][:8]} ")
    footer = _FOOTER.fullmatch(fenced.pop()) if fenced else None
    quotes = [quote for piece in fenced if (quote := _QUOTE.match(piece))]
    if not footer or len(quotes) < len(fenced):
        return None
    values = {label: rest for label, _, rest in (line.partition(": ") for line in head.split("\n"))}
    first_shown = _numbers(values.get(_PAGES, ""))[:1] or (int(footer[1]) + 1,)
    lists = {name: _numbers(values.get(label, "")) for name, label in _NUMBER_LISTS.items()}
    return Note(
        archive_id=opening[1],
        fingerprint=footer[2],
        first_turn=int(turns[1]),
        last_turn=int(turns[2]),
        last_page=int(footer[1]),
        pages_shown=max(int(footer[1]) - first_shown[0] + 1, 0),
        is_unfolded=values.get(_PAGES, "").endswith(_UNFOLDED),
        attached=lists["attached"],
        detached=lists["detached"],
        kept=lists["kept"],
        words_from=lists["words_from"],
        digest=tuple((key, tuple(values[key].split(", "))) for key in LABELS if key in values),
        quotes=tuple(map(_read_quote, quotes)),
    )


def merge(notes: Sequence[Note]) -> Note:
    """Neighbours as one note with no pictures and no digest, named after the newest."""
    return replace(
        notes[-1],
        first_turn=notes[0].first_turn,
        pages_shown=0,
        is_unfolded=False,
        attached=(),
        detached=(),
        kept=tuple(number for note in notes for number in note.kept),
        words_from=max(note.words_from for note in notes),
        digest=(),
        quotes=tuple(q for note in notes for q in note.quotes if q.speaker != "assistant"),
    )


def latest_request(newest_first: Iterable[Quote]) -> set[int]:
    """The turns of the last prompt, which may span messages, and of the user's very last words."""
    turns: set[int] = set()
    prompt_start = 0
    for quote in newest_first:
        if quote.turn < prompt_start - 1:
            break
        if quote.speaker == "user":
            prompt_start = quote.turn
        if quote.speaker == "user" or (quote.speaker != "assistant" and not turns):
            turns.add(quote.turn)
    return turns


def excerpt(text: str, head_chars: int, tail_chars: int) -> str:
    text = without_data_urls(text)
    if (skipped := len(text) - head_chars - tail_chars) <= 0:
        return text
    return f"{text[:head_chars]}\n[... {skipped} characters ...]\n{text[-tail_chars:]}"


def valid_utf8(text: str) -> str:
    """Vendors reject a lone surrogate, so it is spelled as an escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _read_quote(opening: re.Match[str]) -> Quote:
    speaker: Speaker = opening[2]  # type: ignore[assignment]
    return Quote(int(opening[1]), speaker, opening.string[opening.end() :], bool(opening[3]))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", text)))
