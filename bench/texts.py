"""Texts of any size, of the kinds that are most likely to find a slow path."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, repeat

from bench import corpus

# The length of one tool result, where a text is made into a conversation.
RESULT_CHARS = 3000

_WORD = re.compile(r"\b[a-z]{2,12}\b")


@cache
def _transcript() -> str:
    return "\n".join(p.text for name in corpus.LONG_CONVERSATIONS for p in corpus.passages(name))


def _plain() -> Iterator[str]:
    """Real conversations. Each further lap swaps their words, so that it is no repeat."""
    text = _transcript()
    by_use = [word for word, _ in Counter(_WORD.findall(text)).most_common()]
    words = sorted(by_use, key=len)
    yield text
    for lap in count(1):
        swapped = dict(zip(words, words[lap:] + words[:lap], strict=True))
        yield _WORD.sub(lambda word, swapped=swapped: swapped[word[0]], text)


def _cjk() -> Iterator[str]:
    """Characters as frequent as in real Chinese, in random order."""
    real = re.findall("[\u3000-\u9fff，]", (corpus.CORPUS / "qa/xquad-zh.json").read_text("utf-8"))
    chance = random.Random(0)
    while True:
        yield "".join(chance.choices(real, k=chance.randint(10, 120))) + "\n"


def _ansi() -> Iterator[str]:
    """Every word has a colour, and every tenth line overwrites a progress bar."""
    bar = "".join(f"\r\x1b[2K[{'#' * step:<10}] {step}0%" for step in range(10)) + "\r\x1b[2K"
    for number, line in enumerate(line for lap in _plain() for line in lap.split("\n")):
        words = (f"\x1b[1;3{len(word) % 8}m{word}\x1b[0m" for word in line.split())
        yield bar * (number % 10 == 0) + " ".join(words) + "\n"


def _hashes() -> Iterator[str]:
    chance = random.Random(0)
    while True:
        yield chance.randbytes(20).hex() + "\n"


KINDS: dict[str, Callable[[], Iterator[str]]] = {
    "plain": _plain,
    "cjk": _cjk,
    "ansi": _ansi,
    "one-line": lambda: (re.sub(r"[\r\n]", " ", lap) for lap in _plain()),
    "hashes": _hashes,
    "repeats": lambda: repeat("warning: connection refused, retrying in 5 seconds\n"),
}


@cache
def text_of(kind: str, size_bytes: int) -> str:
    data = bytearray()
    for piece in KINDS[kind]():
        data += piece.encode(errors="replace")
        if len(data) >= size_bytes:
            break
    return data[:size_bytes].decode(errors="ignore")
