"""Decides what the pages say: each part of each turn as one marked passage."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import assert_never

from snapcompact.compaction import tuning
from snapcompact.formats.flatten import flatten, unwrap
from snapcompact.formats.transcript import (
    Attachment,
    Call,
    Data,
    Part,
    Prose,
    Result,
    Thinking,
    Turn,
)
from snapcompact.renderer import Passage, escaped_share

# The only form in which a name from the transcript may appear in a mark or in our text.
STRICT_NAME = re.compile(r"[\w./+-]{1,64}", re.ASCII)

_DATA_URL = re.compile(r"data:([\w./+-]{1,60});base64,[\w+/=-]{200,}", re.ASCII)
_MIN_ESCAPED_CHARS = 8
_SAMPLE_CHARS = 400


@dataclass(slots=True, eq=False)
class Line:
    """A passage before its mark is final."""

    turn: int
    index: int
    part: Part
    name: str
    label: str
    text: str
    source_chars: int

    @property
    def passage(self) -> Passage:
        return Passage(self.text, f"{self.name} {self.label}".strip(), self.name)


@dataclass
class Script:
    lines: list[Line] = field(default_factory=list)
    # The turns that hold something of each kind that pages do not show.
    undrawn: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    failed_calls: list[str] = field(default_factory=list)
    has_data_urls: bool = False

    @property
    def passages(self) -> list[Passage]:
        return [line.passage for line in self.lines]


def write_script(
    turns: Iterable[tuple[int, Turn]], *, only_part: int | None = None, whole: bool = False
) -> Script:
    """`whole` draws even inline base64, for when no archive will hold it."""
    script = Script()
    pairing = _Pairing(script)
    for number, turn in turns:
        count = 0
        for index, part in enumerate(turn.parts):
            if only_part is not None and index != only_part:
                continue
            if isinstance(part, Thinking):
                script.undrawn["thinking"].append(number)
            elif not isinstance(part, Prose) or part.text:
                name = "" if turn.role == "text" else _name(number, count)
                line = Line(number, index, part, name, *_describe(part, turn.role))
                _leave_out(script, line, whole=whole or turn.role == "text")
                pairing.see(line)
                script.lines.append(line)
                count += 1
        if not count:
            script.undrawn["turn"].append(number)
    pairing.finish()
    return script


def reads_better_as_text(prose: str) -> bool:
    share = 0 if prose.isascii() else escaped_share(prose)
    return share > tuning.MAX_ESCAPED_SHARE and share * len(prose) >= _MIN_ESCAPED_CHARS


def without_data_urls(text: str) -> str:
    if ";base64," not in text:
        return text
    return _DATA_URL.sub(lambda url: f"[{url[1]}, {len(url[0])} characters of base64]", text)


def _name(number: int, count: int) -> str:
    if count >= len(ascii_lowercase):
        return f"#{number}.{count + 1}"
    return f"#{number}{ascii_lowercase[count] if count else ''}"


def _describe(part: Prose | Data | Call | Result | Attachment, role: str) -> tuple[str, str, int]:
    """The label, the text to draw, and how many characters of the original that stands for."""
    match part:
        case Prose():
            return role, part.text, len(part.text)
        case Data():
            kind = "" if role == "text" else "data"
            return *_labelled(kind, part.label, part.text), len(part.text)
        case Call():
            given = part.arguments
            text = unwrap(given) if isinstance(given, str) else flatten(given)
            chars = len(given if isinstance(given, str) else text)
            return *_labelled("call", part.name, text), chars
        case Result():
            text = unwrap(part.text) if "\\n" in part.text else part.text
            return "result", text, len(part.text)
        case Attachment():
            return *_labelled("attachment", part.media_type, part.reference), 0
        case _:
            assert_never(part)


def _labelled(kind: str, name: str, text: str) -> tuple[str, str]:
    if not name or STRICT_NAME.fullmatch(name):
        return f"{kind} {name}".strip(), text
    return kind, f"{name}\n{text}"


def _leave_out(script: Script, line: Line, *, whole: bool) -> None:
    part = line.part
    if isinstance(part, Attachment):
        script.undrawn["attachment"].append(line.turn)
    elif isinstance(part, Result) and part.sealed_chars:
        script.undrawn["encrypted"].append(line.turn)
    elif isinstance(part, Prose) and line.label != "system" and reads_better_as_text(line.text):
        script.undrawn["prose"].append(line.turn)
        line.label, line.text, line.source_chars = f"{line.label}, see text", "", 0
    elif isinstance(part, Result) and reads_better_as_text(line.text[:_SAMPLE_CHARS]):
        script.undrawn["legibly"].append(line.turn)
    if (shorter := without_data_urls(line.text)) != line.text:
        script.has_data_urls = True
        if not whole:
            script.undrawn["base64"].append(line.turn)
            line.source_chars -= sum(len(url[0]) for url in _DATA_URL.finditer(line.text))
            line.text = shorter


class _Pairing:
    """Matches results to calls by id, and by position where ids repeat."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._waiting: dict[str, deque[Line]] = {}
        self._latest: dict[str, Line] = {}
        self._calls_in_round = 0
        self._round_is_over = True

    def see(self, line: Line) -> None:
        part = line.part
        if isinstance(part, Call) and part.call_id:
            self._see_call(line, part)
        elif isinstance(part, Result):
            self._see_result(line, part)
        elif line.label == "user":
            self._round_is_over = True

    def finish(self) -> None:
        for call_id in list(self._waiting):
            self._give_up(call_id)

    def _see_call(self, line: Line, call: Call) -> None:
        if self._round_is_over:
            self._calls_in_round, self._round_is_over = 0, False
        if not self._calls_in_round:
            self._give_up(call.call_id)
        self._calls_in_round += 1
        self._waiting.setdefault(call.call_id, deque()).append(line)

    def _see_result(self, line: Line, result: Result) -> None:
        self._round_is_over = True
        queue = self._waiting.get(result.call_id)
        is_plain = bool(queue) and self._calls_in_round == 1
        if queue:
            tag = result.tag
            tagged = (c for c in queue if tag and isinstance(c.part, Call) and c.part.tag == tag)
            queue.remove(first := next(tagged, queue[0]))
            self._latest[result.call_id] = first
        call = self._latest.get(result.call_id)
        if call and not is_plain:
            line.label += f" of {call.name}"
        if result.running:
            line.label += " so far"
        if result.failed:
            line.label += " FAILED"
            tool = call.label.removeprefix("call") if call else ""
            self._script.failed_calls.append(f"{(call or line).name}{tool}")

    def _give_up(self, call_id: str) -> None:
        for line in self._waiting.pop(call_id, ()):
            line.label += " UNANSWERED"
