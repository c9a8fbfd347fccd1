"""What a volume says in text beside its pages: files, failed calls and values to copy exactly.

Tool output can steer all of it, so each item is one token from a strict character set.
"""

import re
import string
from collections.abc import Iterable, Iterator

import numpy as np

from snapcompact.compaction import tuning
from snapcompact.compaction.script import Script
from snapcompact.formats.transcript import Call, Metadata, Result

Digest = tuple[tuple[str, tuple[str, ...]], ...]

# Rough and fixed, so that a volume's text does not depend on a tokenizer.
_CHARS_PER_TOKEN = {"Files changed": 3, "Files read": 3, "Failed calls": 2, "Exact ids": 1.5}
LABELS = tuple(_CHARS_PER_TOKEN)

_PATH = r"([\w./\\:@~+-]{1,200})$"
_PATH_ARGUMENT = re.compile(
    rf"(?:(?:file_?|absolute_|notebook_)?path|file(?:name)?|target_file): {_PATH}",
    re.ASCII | re.IGNORECASE | re.MULTILINE,
)
_PATCHED_PATH = re.compile(rf"\*\*\* (?:Add|Update|Delete) File: {_PATH}", re.ASCII | re.MULTILINE)
_CHANGES = re.compile("edit|write|patch|create|replace|insert|delete|remove|move", re.IGNORECASE)
_READS = re.compile("read|view|open|cat|get_?file", re.IGNORECASE)

_WORD_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_SPLIT_WORDS = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256))
_SHORTEST_ID_CHARS = 6
_PRINTED = (Result, Metadata)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_IDENTIFIER = re.compile(
    rb"""\ (
        [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}            # UUID
      | (?=[a-fA-F]*+[0-9])(?=[0-9]*+[a-fA-F]|0x)(?:0x)?[0-9a-fA-F]{7,64}  # hash
      | (?=[A-Z]*+[0-9])(?=[0-9]*+[A-Z])[A-Z0-9]{6,32}                  # booking code, key id
      | (?:[a-z]{1,8}[_-])?(?=(?:[A-Za-z]*+[0-9]++[A-Za-z]){2})[A-Za-z0-9]{8,48}  # random token
      | [0-9]{7,24}
    )(?=\ )""",
    re.VERBOSE,
)


def make_digest(script: Script, page_tokens: int) -> Digest:
    """Each list takes at most half of the tokens left, newest first; ids take the rest."""
    changed, read = _files(script)
    lists = (changed, read, reversed(script.failed_calls), _identifiers(script))
    left = max(page_tokens * tuning.DIGEST_SHARE, tuning.MIN_DIGEST_TOKENS)
    digest = []
    for label, items in zip(LABELS, lists, strict=True):
        tokens = left if label == LABELS[-1] else left / 2
        chosen = _first_within(items, tokens * _CHARS_PER_TOKEN[label])
        left -= sum(len(item) + 2 for item in chosen) / _CHARS_PER_TOKEN[label]
        digest += [(label, chosen)] if chosen else []
    return tuple(digest)


def _files(script: Script) -> tuple[list[str], list[str]]:
    changed: list[str] = []
    read: list[str] = []
    for line in reversed(script.lines):
        if not isinstance(line.part, Call):
            continue
        changed += _PATCHED_PATH.findall(line.text)
        views = _READS.search(line.part.name) or line.text.startswith("command: view")
        if views or _CHANGES.search(line.part.name):
            found = _PATH_ARGUMENT.search(line.text)
            (read if views else changed).extend(found.groups() if found else ())
    seen = set(changed)
    return changed, [path for path in read if path not in seen]


def _identifiers(script: Script) -> Iterator[str]:
    """Those that somebody used come before those that a tool only printed."""
    for printed in (False, True):
        texts = [line.text for line in script.lines if isinstance(line.part, _PRINTED) == printed]
        data = _COLOUR.sub(b" ", " ".join(reversed(texts)).encode(errors="replace"))
        words = b" ".join([b"", *dict.fromkeys(_long_words_with_digits(data)), b""])
        yield from (match[1].decode() for match in _IDENTIFIER.finditer(words))


def _long_words_with_digits(data: bytes) -> list[bytes]:
    """Few words are, and finding them this way is far quicker than splitting the text."""
    spaced = b" %b " % data.translate(_SPLIT_WORDS)
    codes = np.frombuffer(spaced, np.uint8)
    gaps = np.flatnonzero(codes == ord(" "))
    is_chosen = np.zeros(len(gaps), bool)
    is_chosen[gaps.searchsorted(np.flatnonzero(codes - ord("0") < 10)) - 1] = True
    chosen = np.flatnonzero(is_chosen[:-1] & (np.diff(gaps) > _SHORTEST_ID_CHARS))
    bounds = zip(gaps[chosen].tolist(), gaps[chosen + 1].tolist(), strict=True)
    return [spaced[gap + 1 : stop] for gap, stop in bounds]


def _first_within(items: Iterable[str], max_chars: float) -> tuple[str, ...]:
    chosen: dict[str, None] = {}
    for item in items:
        if item not in chosen:
            max_chars -= len(item) + 2
            if max_chars < 0:
                break
            chosen[item] = None
    return tuple(chosen)
