"""Says repeated things once. Every fold leaves a note from which the text can be restored.

    [to 180]            the numbering of this line runs on to 180; only some numbers are shown
    "                   the path before the line number is the previous line's
    [12 lines: §3 #7]   twelve lines, the same as those from the anchor §3 in passage #7
    [9 more alike]      the previous line, nine more times

An anchor always sits on lines that are drawn in full in the same volume, so a reference takes one
step to follow and cannot outlive its target.
"""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import count
from operator import eq

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import as_note
from snapcompact.renderer.lines import Lines

NUMBER_EVERY = 5
_MIN_NUMBERED_LINES = 6
_MIN_HIDDEN_CHARS = 90  # Less saves too little to be worth sending the reader elsewhere.
_DITTO = as_note('"')


@dataclass(frozen=True)
class _Repeat:
    start: int
    stop: int
    source: int


def fold(lines: Lines) -> None:
    numbers = _fold_gutters(lines)
    repeats = _find_repeats(lines, implied=(numbers > 0) | (lines.gutter_lengths == 0))
    _show_numbers(lines, numbers, repeats)
    copies = [repeat for repeat in repeats if repeat.source != repeat.start - 1]
    anchors = dict(zip(sorted({repeat.source for repeat in copies}), count(1)))
    for line, anchor in anchors.items():
        lines.gutters[line] += as_note(f"[§{anchor}]")
    for repeat in repeats:
        start, stop, hidden = repeat.start, repeat.stop, repeat.stop - repeat.start
        if repeat.source == start - 1:
            note = f"[{hidden} more alike]"
        else:
            name = lines.names[bisect_right(lines.first_lines, repeat.source) - 1]
            note = f"[{hidden} lines: §{anchors[repeat.source]} {name}".rstrip() + "]"
        opener = "\n" + lines.gutters[start] + as_note(note)
        for column in lines.openers, lines.gutters, lines.bodies:
            column[start:stop] = [""] * hidden
        lines.openers[start] = opener


def _fold_gutters(lines: Lines) -> NDArray[np.int64]:
    """Drops predictable line numbers and paths. Gives each dropped number, and 0 elsewhere."""
    gutters = lines.gutters
    paths, numbers, successors = {"": ""}, {"": 0}, {"": "\n"}
    for gutter in set(gutters) - {""}:
        path, colon, digits = gutter[:-1].rpartition(":")
        paths[gutter] = path = path + colon
        numbers[gutter] = number = int(digits)
        successors[gutter] = path + str(number + 1).rjust(len(digits)) + gutter[-1]
    follows = np.zeros(len(gutters) + 1, np.bool_)
    follows[1:-1] = list(map(eq, map(successors.__getitem__, gutters), gutters[1:]))
    follows[lines.first_lines] = False
    folded = gutters.copy()
    if any(paths.values()):
        passage_starts = set(lines.first_lines)
        for line in np.flatnonzero((lines.gutter_lengths > 6) & ~follows[:-1]).tolist():
            path = paths[gutters[line]]
            if path and line not in passage_starts and path == paths[gutters[line - 1]]:
                folded[line] = _DITTO + gutters[line][len(path) :]
    dropped = np.zeros(len(gutters), np.int64)
    edges = np.flatnonzero(follows[1:] != follows[:-1]).tolist()
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        last_number = numbers[gutters[last]]
        if last - first + 1 >= _MIN_NUMBERED_LINES or paths[gutters[first]]:
            folded[first] = as_note(f"[to {last_number}]") + folded[first]
            folded[first + 1 : last + 1] = [""] * (last - first)
            dropped[first + 1 : last + 1] = np.arange(numbers[gutters[first]], last_number) + 1
    lines.gutters = folded
    return dropped


def _show_numbers(lines: Lines, numbers: NDArray[np.int64], repeats: list[_Repeat]) -> None:
    """Readers miscount across blank lines and references, so numbers come back after those."""
    is_blank = lines.body_lengths == 0
    shown = np.append((numbers % NUMBER_EVERY == 0) | np.roll(is_blank, 1), False)
    shown[:-1] &= ~is_blank
    for repeat in repeats:
        shown[repeat.start : repeat.stop] = False
        shown[repeat.start] = shown[repeat.stop] = True
    for line in np.flatnonzero(shown[:-1] & (numbers > 0)).tolist():
        lines.gutters[line] = as_note(f"{numbers[line]}:")


def _find_repeats(lines: Lines, implied: NDArray[np.bool_]) -> list[_Repeat]:
    """Greedy, like LZ77 over lines. A repeat's first line stays, to show what it is."""
    bodies = lines.bodies
    first_seen: dict[tuple[str, str, str], int] = {}
    triples = zip(bodies, bodies[1:], bodies[2:], strict=False)
    sources = list(map(first_seen.setdefault, triples, count()))
    is_candidate = np.array(sources) != np.arange(len(sources))
    is_candidate[:-1] |= np.array(sources[1:]) == np.arange(len(sources) - 1)  # An echo's start.
    candidates = np.flatnonzero(is_candidate).tolist()
    chars_before = [0, *np.cumsum(lines.body_lengths + 1).tolist()]
    # One byte a line, so that `find` gives the end of a stretch. The last entry ends them all.
    can_copy = bytearray(b"\1") * len(bodies) + b"\0"
    can_hide = bytearray(implied.tobytes()) + b"\0"
    for line in lines.first_lines:
        can_copy[line] = can_hide[line] = 0

    repeats = []
    resume = 0
    for line in candidates:
        if line < resume:
            continue
        start, source = line + 1, sources[line] + 1
        is_echo = bodies[line] == bodies[start] == bodies[start + 1]
        stop = start
        if is_echo:
            source = line
            while can_hide[stop] and bodies[stop] == bodies[line]:
                stop += 1
        else:
            copied = source
            while (
                can_hide[stop]
                and can_copy[copied]
                and copied < line
                and bodies[stop] == bodies[copied]
            ):
                stop += 1
                copied += 1
        if chars_before[stop] - chars_before[start] >= _MIN_HIDDEN_CHARS:
            repeats.append(_Repeat(start, stop, source))
            can_copy[start:stop] = bytes(stop - start)
            resume = stop
        else:
            resume = stop - 2
    return repeats
