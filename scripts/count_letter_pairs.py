"""Rebuilds snapcompact/renderer/letter_pairs.txt from the words of Python's standard library."""

import math
import re
import sysconfig
from collections import Counter
from itertools import pairwise
from pathlib import Path
from string import ascii_letters

HEADER = """\
# Bits of surprise, in hex, at a letter (columns) after a letter (rows), in the order a-z A-Z.
# Made by scripts/count_letter_pairs.py.
"""


def main() -> None:
    library = Path(sysconfig.get_path("stdlib"))
    words: Counter[str] = Counter()
    for path in library.rglob("*.py"):
        if not {"site-packages", "encodings"} & set(path.parts):
            words.update(set(re.findall(r"\b[A-Za-z]{2,30}\b", path.read_text("latin-1"))))
    pairs: Counter[tuple[str, str]] = Counter()
    for word, files in words.items():
        # The library is mostly snake_case, so each word also counts as part of a camelCase name.
        for pair in pairwise(word):
            pairs[pair] += 8 * files
        if word.islower():
            for pair in pairwise(word.title()[:2]):
                pairs[pair] += 2 * files
            for pair in pairwise(word.upper()):
                pairs[pair] += files // 2
            for initial in "ABCDEFGHILMNOPRSTUVW":
                pairs[word[-1], initial] += files // 8
    rows = []
    for first in ascii_letters:
        total = sum(pairs[first, second] + 1 for second in ascii_letters)
        bits = (math.log2(total / (pairs[first, second] + 1)) for second in ascii_letters)
        rows.append("".join(f"{min(round(surprise), 15):x}" for surprise in bits))
    target = Path(__file__).parents[1] / "snapcompact/renderer/letter_pairs.txt"
    target.write_text(HEADER + "\n".join(rows) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
