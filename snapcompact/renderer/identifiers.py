"""Finds what a reader cannot guess from context: numbers, hashes and random strings.

A word is scored by how surprising its letter pairs are in ordinary code and prose.
"""

import string
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import EXACT, RANDOM, Cells

LETTERS = string.ascii_letters
# Words average under 4 bits a pair, and random letters over 8.
_ORDINARY_BITS = 5
_THRESHOLD_BITS = 6
_DIGIT_BITS = 1000
# A hash switches between letters and digits again and again; `sha256` switches once.
_SWITCH_BITS = 5
_RANDOM_BITS = 10
_RANDOM_BITS_PER_CHAR = 1.3
_MIN_RANDOM_CHARS = 6
_MIN_HASH_CHARS = 7  # Six digits are mostly colours, too common to give each a taller row.
_DIGITS = slice(ord("0"), ord("9") + 1)
_JOINERS = np.isin(np.arange(128), [ord(char) for char in ".,:-_/+"])
# The x is that of 0x.
_NOT_HEX = np.isin(np.arange(128), [ord(char) for char in LETTERS if char not in "abcdefABCDEFx"])
_WORD_CHARS = bytes(chr(code) in LETTERS + string.digits for code in range(256))


@cache
def _pair_scores() -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Scores for being unguessable and for being random, at second character * 256 + first."""
    rows = (Path(__file__).parent / "letter_pairs.txt").read_text(encoding="ascii").splitlines()
    bits = [[int(digit, 16) for digit in row] for row in rows if not row.startswith("#")]
    letters = list(LETTERS.encode())
    random = np.zeros((256, 256), np.int32)
    random[np.ix_(letters, letters)] = np.array(bits).T - _ORDINARY_BITS
    unguessable = random.copy()
    unguessable[:, _DIGITS] = _DIGIT_BITS
    random[letters, _DIGITS] = random[_DIGITS, letters] = _SWITCH_BITS
    return unguessable.ravel(), random.ravel()


def promote_identifiers(cells: Cells) -> None:
    """Gives unguessable words their roles. Words joined by punctuation are one value."""
    padded = np.zeros(len(cells) + 2, np.uint8)
    np.minimum(cells, 127, out=padded[1:-1], casting="unsafe")
    ascii_bytes = padded.tobytes()
    in_word = np.frombuffer(ascii_bytes.translate(_WORD_CHARS), np.bool_)
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    # Overlapping two-byte reads give every pair without building the pairs.
    pairs = np.ndarray(len(cells), "<u2", ascii_bytes, offset=1, strides=(1,))
    unguessable, random = _pair_scores()
    totals = unguessable.take(pairs).cumsum(dtype=np.int32)
    chosen = np.flatnonzero(np.diff(totals.take(edges[1::2] - 1), prepend=0) >= _THRESHOLD_BITS)
    if not len(chosen):
        return
    starts, stops = edges[2 * chosen], edges[2 * chosen + 1]
    word_lengths = stops - starts
    is_joined = (starts[1:] - stops[:-1] == 1) & _JOINERS[padded[stops[:-1] + 1]]
    stops[:-1] += is_joined
    lengths = stops - starts
    ends = lengths.cumsum()
    members = np.repeat(stops - ends, lengths) + np.arange(ends[-1])
    randomness = np.add.reduceat(random.take(pairs[members]), ends - lengths)
    is_random = np.where(
        np.logical_or.reduceat(_NOT_HEX[padded[members + 1]], ends - lengths),
        (word_lengths >= _MIN_RANDOM_CHARS)
        & (randomness >= np.maximum(_RANDOM_BITS, _RANDOM_BITS_PER_CHAR * word_lengths)),
        (word_lengths >= _MIN_HASH_CHARS) & (randomness != 0),  # Plain numbers score 0.
    )
    values = np.concatenate([[0], np.cumsum(~is_joined)])
    roles = np.where(np.bincount(values, is_random)[values], RANDOM, EXACT)
    cells[members] += np.repeat(roles.astype(np.uint32), lengths)
