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
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import SPACE, Cells, as_note, to_cells
from snapcompact.renderer.lines import Lines

NUMBER_EVERY = 5
_MIN_NUMBERED_LINES = 6
_MIN_HIDDEN_CHARS = 90  # Less saves too little to be worth sending the reader elsewhere.
_HASH_MIXER = 0x5851F42D4C957F2D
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
    gutters, lengths = lines.gutters, lines.gutter_lengths
    numbers, digit_counts, separators, has_path = _read_gutters(lines)
    is_like_previous = np.zeros(len(gutters), np.bool_)
    is_like_previous[1:] = (numbers[:-1] > 0) & (has_path[1:] == has_path[:-1])
    is_like_previous[lines.first_lines[:-1]] = False
    path_lengths = np.where(has_path, lengths - digit_counts - 1, 0)
    pathed = np.flatnonzero(is_like_previous & has_path)
    is_like_previous[pathed] = [
        gutters[line - 1].startswith(gutters[line][:length])
        for line, length in zip(pathed.tolist(), path_lengths[pathed].tolist(), strict=True)
    ]
    follows = np.append(is_like_previous, False)
    follows[1:-1] &= (
        (numbers[1:] == numbers[:-1] + 1)
        & (separators[1:] == separators[:-1])
        & (has_path[1:] | (lengths[1:] == np.maximum(lengths[:-1], digit_counts[1:] + 1)))
    )
    for line in np.flatnonzero(is_like_previous & has_path & ~follows[:-1]).tolist():
        gutters[line] = _DITTO + gutters[line][path_lengths[line] :]
    dropped = np.zeros(len(gutters), np.int64)
    edges = np.flatnonzero(follows[1:] != follows[:-1]).tolist()
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        if last - first + 1 >= _MIN_NUMBERED_LINES or has_path[first]:
            gutters[first] = as_note(f"[to {numbers[last]}]") + gutters[first]
            gutters[first + 1 : last + 1] = [""] * (last - first)
            dropped[first + 1 : last + 1] = numbers[first + 1 : last + 1]
    return dropped


def _read_gutters(
    lines: Lines,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Cells, NDArray[np.bool_]]:
    """Each line's number (or 0), its count of digits, the sign after it, and if a path leads it."""
    cells = to_cells("".join(lines.gutters) + "\n")
    ends = lines.gutter_lengths.cumsum()
    numbers, digit_counts = np.zeros((2, len(ends)), np.int64)
    unfinished, place = np.flatnonzero(lines.gutter_lengths), 0
    while len(unfinished):
        digits = cells[ends[unfinished] - 2 - place] - ord("0")
        unfinished, digits = unfinished[digits < 10], digits[digits < 10]
        numbers[unfinished] += digits * 10**place
        digit_counts[unfinished] = place = place + 1
    is_padded = cells[ends - lines.gutter_lengths] == SPACE
    has_path = (lines.gutter_lengths > digit_counts + 1) & ~is_padded
    return numbers, digit_counts, cells[ends - 1], has_path


def _show_numbers(lines: Lines, numbers: NDArray[np.int64], repeats: list[_Repeat]) -> None:
    """Readers miscount across blank lines and references, so numbers come back after those."""
    is_blank = lines.body_lengths == 0
    shown = np.append((numbers % NUMBER_EVERY == 0) | np.roll(is_blank, 1), False)
    shown[:-1] &= ~is_blank
    for repeat in repeats:
        shown[repeat.start : repeat.stop] = False
        shown[repeat.start] = shown[repeat.stop] = True
    numbered = np.flatnonzero(shown[:-1] & (numbers > 0))
    for line, number in zip(numbered.tolist(), numbers[numbered].tolist(), strict=True):
        lines.gutters[line] = _number_note(number)


@lru_cache(maxsize=4096)
def _number_note(number: int) -> str:
    return as_note(f"{number}:")


def _find_repeats(lines: Lines, implied: NDArray[np.bool_]) -> list[_Repeat]:
    """Greedy, like LZ77 over lines. A repeat's first line stays, to show what it is."""
    bodies = lines.bodies
    # Hashes only say where to look: the lines themselves are compared below.
    hashes = np.fromiter(map(hash, bodies), np.int64, len(bodies))
    triples = (hashes[:-2] * _HASH_MIXER + hashes[1:-1]) * _HASH_MIXER + hashes[2:]
    _, first_seen, kinds = np.unique(triples, return_index=True, return_inverse=True)
    sources = first_seen[kinds]
    is_candidate = sources != np.arange(len(sources))
    is_candidate[:-1] |= sources[1:] == np.arange(len(sources) - 1)  # An echo's start.
    candidates = np.flatnonzero(is_candidate).tolist()
    chars_before = np.append(0, np.cumsum(lines.body_lengths + 1)).data
    # The last entry ends every stretch.
    can_copy = bytearray(b"\1") * len(bodies) + b"\0"
    can_hide = bytearray(implied.tobytes()) + b"\0"
    for line in lines.first_lines:
        can_copy[line] = can_hide[line] = 0

    repeats = []
    resume = 0
    for line in candidates:
        if line < resume:
            continue
        start, source = line + 1, sources.item(line) + 1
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
