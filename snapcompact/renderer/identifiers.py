"""Finds what a reader cannot guess from context: numbers, hashes and random strings.

A word is scored by how surprising its letter pairs are in ordinary code and prose.
"""

import string
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.cells import EXACT, Cells

LETTERS = string.ascii_letters
# Words average under 4 bits a pair, and random letters over 8.
_ORDINARY_BITS = 6
_THRESHOLD_BITS = 4
_DIGIT_BITS = 1000
_JOINERS = np.isin(np.arange(128), [ord(char) for char in ".,:-_/+"])
_WORD_CHARS = bytes(chr(code) in LETTERS + string.digits for code in range(256))


@cache
def _excess_bits() -> NDArray[np.int32]:
    """Indexed by the second character times 256 plus the first."""
    rows = (Path(__file__).parent / "letter_pairs.txt").read_text(encoding="ascii").splitlines()
    bits = [[int(digit, 16) for digit in row] for row in rows if not row.startswith("#")]
    letters = list(LETTERS.encode())
    table = np.zeros((256, 256), np.int32)
    table[np.ix_(letters, letters)] = np.array(bits).T - _ORDINARY_BITS
    table[:, ord("0") : ord("9") + 1] = _DIGIT_BITS
    return table.ravel()


def promote_identifiers(cells: Cells) -> None:
    """Moves unguessable words, and the punctuation that joins two of them, to the exact face."""
    padded = np.zeros(len(cells) + 2, np.uint8)
    np.minimum(cells, 127, out=padded[1:-1], casting="unsafe")
    ascii_bytes = padded.tobytes()
    in_word = np.frombuffer(ascii_bytes.translate(_WORD_CHARS), np.bool_)
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    if not len(edges):
        return
    # Overlapping two-byte reads give every pair without building the pairs.
    pairs = np.ndarray(len(cells), "<u2", ascii_bytes, offset=1, strides=(1,))
    totals = _excess_bits().take(pairs).cumsum(dtype=np.int32)
    scores = np.diff(totals.take(edges[1::2] - 1), prepend=0)
    chosen = np.flatnonzero(scores >= _THRESHOLD_BITS)
    starts, stops = edges[2 * chosen], edges[2 * chosen + 1]
    stops[:-1] += (starts[1:] - stops[:-1] == 1) & _JOINERS[padded[stops[:-1] + 1]]
    lengths = stops - starts
    cells[np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())] += EXACT
