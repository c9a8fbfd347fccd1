"""Reduces terminal output to the text that stayed on the screen."""

import re
from collections.abc import Iterator, Sequence

# Anything unterminated does not match, and is later drawn as an escape with its text intact.
_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]_P^X][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-B]|[78=>c])"
)
_DECORATION = re.compile(r"\x1b(?:\[[0-9;]*+m|_[^\x07\x1b\n]*+\x07)")
_RESTART = "\x1b[G"
_RESTARTS = re.compile(r"\r\x1b\[[02]?K|\x1b\[(?:[01]?G|2K|[1-9]\d\d+D)")
_VERTICAL_MOVE = re.compile(r"\x1b\[(\d{0,4})([ABEF])")
_GAP = re.compile(r"\x1b\[[\d;]*+[CGHf]")
_BACKSPACES = re.compile(r"(\x08+)")
_PERCENTAGE = re.compile(r"\d ?%")
_WORD = re.compile(r"[^\W\d_]+")
_NOT_WORDS = re.compile(r"[\W\d_]+")


def clean(text: str) -> tuple[str, Sequence[int] | None]:
    """The visible text and, where lines moved, the raw line that each of its lines came from."""
    text = text.removeprefix("\ufeff")
    if "\x1b" in text:
        text = _DECORATION.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r\n", "\n")
    if "\x1b" not in text and "\r" not in text and "\b" not in text:
        return text, None
    # Old Macs end lines with a bare return, so without line feeds only percentages are progress.
    has_line_feeds = "\n" in text
    lines, origins = [], []
    for origin, line in _screen(_RESTARTS.sub(_RESTART, text)):
        for kept in _final_states(line, has_line_feeds):
            lines.append(kept)
            origins.append(origin)
    return "\n".join(lines), origins


def _screen(text: str) -> list[tuple[int, str]]:
    """Follows the cursor up and down. Each line comes with the raw line that first held it."""
    screen: list[tuple[int, str]] = []
    row = raw_line = 0
    pieces = _VERTICAL_MOVE.split(text)
    for piece, count, direction in zip(
        pieces[::3], [*pieces[1::3], "0"], [*pieces[2::3], "B"], strict=True
    ):
        for line in piece.split("\n"):
            if row == len(screen):
                screen.append((raw_line, line))
            elif line and _strip(line).strip():
                screen[row] = (screen[row][0], line)
            row += 1
            raw_line += 1
        raw_line -= 1
        steps = int(count or 1) * (-1 if direction in "AF" else 1)
        row = min(max(row - 1 + steps, 0), len(screen))
    return screen


def _final_states(line: str, has_line_feeds: bool) -> Iterator[str]:
    if "\x1b" in line:
        states = map(_strip, reversed(line.split(_RESTART)))
        line = next((state for state in states if state.strip()), "")
    if "\b" in line:
        line = _erase_backwards(line)
    current, *later_states = line.split("\r")
    for later in later_states:
        if has_line_feeds and not later.strip():
            continue
        if not _is_redrawn(current, later, has_line_feeds):
            yield current
        current = later
    yield current


def _is_redrawn(earlier: str, later: str, has_line_feeds: bool) -> bool:
    """A bare return hides text on a terminal. Here it hides only an earlier state of progress."""
    if later.strip() and _PERCENTAGE.search(earlier):
        is_same_task = _first_word(earlier) in ("", _first_word(later))
        return is_same_task and (has_line_feeds or bool(_PERCENTAGE.search(later)))
    return has_line_feeds and (
        not earlier.strip() or _NOT_WORDS.sub("", earlier) == _NOT_WORDS.sub("", later)
    )


def _first_word(text: str) -> str:
    word = _WORD.search(text)
    return word[0] if word else ""


def _strip(line: str) -> str:
    if "\x1b" not in line:
        return line
    return _SEQUENCE.sub("", _GAP.sub(" ", line.replace(_RESTART, "")))


def _erase_backwards(line: str) -> str:
    kept: list[str] = []
    pieces = _BACKSPACES.split(line.rstrip("\b"))
    for text, backspaces in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        kept += text
        del kept[max(len(kept) - len(backspaces), 0) :]
    return "".join(kept)
