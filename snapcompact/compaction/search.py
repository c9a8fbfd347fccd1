"""Finds text exactly, or with up to two characters misread."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from snapcompact.errors import InvalidInputError, TooLargeError

MAX_QUERY_CHARS = 1000
MAX_CANDIDATES = 100_000

_ERRORS_FROM_CHARS = (5, 9)  # the lengths from which one error is allowed, and two


class Hit(NamedTuple):
    start: int
    end: int
    distance: int


class Finder:
    """One query over many texts. Its work is bounded over all of them together."""

    def __init__(self, query: str, *, fuzzy: bool) -> None:
        if not query or len(query) > MAX_QUERY_CHARS:
            raise InvalidInputError(
                f"the query must have 1 to {MAX_QUERY_CHARS} characters", field="q"
            )
        given, query = query, _lower(query)
        self._query = query
        self._errors = sum(len(query) >= chars for chars in _ERRORS_FROM_CHARS)
        # With k errors, one of k + 1 pieces of the query is intact: only those are tried.
        cuts = [len(query) * index // (self._errors + 1) for index in range(self._errors + 2)]
        self._pieces = [(first, query[first:stop]) for first, stop in pairwise(cuts)]
        self._fuzzy = fuzzy
        # Pages show a call's JSON arguments unescaped, so that is how a model asks for them.
        spellings = (given, json.dumps(given, ensure_ascii=False)[1:-1], json.dumps(given)[1:-1])
        self._literal = re.compile("|".join(map(re.escape, dict.fromkeys(spellings))))
        self._candidates = 0

    def find(self, text: str) -> Iterator[Hit]:
        if not self._fuzzy:
            return (Hit(*match.span(), 0) for match in self._literal.finditer(text))
        return self._near(_lower(text))

    def _near(self, text: str) -> Iterator[Hit]:
        starts: set[int] = set()
        for first, piece in self._pieces:
            if not (count := text.count(piece)):
                continue
            self._candidates += count
            if self._candidates > MAX_CANDIDATES:
                raise TooLargeError(
                    "the query is too common for a tolerant search; lengthen it or search exactly",
                    field="q",
                )
            found = re.finditer(re.escape(piece), text)
            starts.update(match.start() - first for match in found)
        best: Hit | None = None
        for start in sorted(starts):
            if hit := self._closest(text, start):
                if best and hit.start >= best.end:
                    yield best
                    best = None
                best = hit if best is None or hit.distance < best.distance else best
        if best:
            yield best

    def _closest(self, text: str, start: int) -> Hit | None:
        from rapidfuzz.distance.Levenshtein import distance

        query, errors = self._query, self._errors
        end = start + len(query)
        around = text[max(start - errors, 0) : end + errors]
        if distance(query, around, score_cutoff=3 * errors) > 3 * errors:
            return None
        shifts = sorted(range(-errors, errors + 1), key=abs)
        spans = [(start + a, min(end + b, len(text))) for a in shifts for b in shifts]
        hits = [
            Hit(a, b, distance(query, text[a:b], score_cutoff=errors)) for a, b in spans if a >= 0
        ]
        return min(
            (h for h in hits if h.distance <= errors), key=lambda h: h.distance, default=None
        )


def _lower(text: str) -> str:
    # Only this one letter grows when lowered, which would shift every later position.
    return text.replace("İ", "i").lower()
