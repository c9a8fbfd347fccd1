"""Offline estimates of text tokens, from OpenAI's o200k vocabulary.

A BPE vocabulary cut off after its first entries is still a vocabulary. A short one splits rare
words and other scripts much as Claude's does, so one factor fits them all, and it loads in a
sixth of the time.
"""

import binascii
import functools
import lzma
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import tiktoken

VOCABULARY_FILE = Path(__file__).with_name("o200k_base.tiktoken.xz")
FULL_VOCABULARY = 199_998
EXACT_UP_TO_CHARS = 256

_MEAN_LINE_BYTES = 19  # of the vocabulary file, rounded up; early lines are shorter
_WINDOW_CHARS = 24
_GOLDEN_RATIO = 0.618034

# tiktoken keeps o200k's splitting pattern inside a function that downloads the vocabulary.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_WORDS = f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
_REST = r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"


@dataclass(frozen=True, slots=True)
class Tokenizer:
    """Stands in for a vendor's tokenizer: the first entries of o200k, times a factor."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    factor: float
    vocabulary: int = FULL_VOCABULARY
    digits_per_token: int = 3

    def __post_init__(self) -> None:
        if not 0 < self.factor < math.inf or self.vocabulary < 256 or self.digits_per_token < 1:
            raise ValueError("needs factor > 0, vocabulary >= 256 and digits_per_token >= 1")

    def estimate(self, text: str) -> int:
        encode = encoding(self.vocabulary, self.digits_per_token).encode_ordinary
        if len(text) <= EXACT_UP_TO_CHARS:
            return math.ceil(len(encode(text)) * self.factor)
        sample = _sample(text)
        return math.ceil(len(encode(sample)) * self.factor * _weight(text) / _weight(sample))


@functools.cache
def encoding(vocabulary: int, digits_per_token: int) -> "tiktoken.Encoding":
    import tiktoken

    lines = lzma.LZMADecompressor().decompress(
        VOCABULARY_FILE.read_bytes(), max_length=vocabulary * _MEAN_LINE_BYTES
    )
    tokens = map(binascii.a2b_base64, lines.split()[: 2 * vocabulary : 2])
    return tiktoken.Encoding(
        "o200k_base",
        pat_str=rf"{_WORDS}|\p{{N}}{{1,{digits_per_token}}}|{_REST}",
        mergeable_ranks=dict(zip(tokens, range(vocabulary), strict=False)),
        special_tokens={},
    )


def _sample(text: str) -> str:
    """Short windows from end to end. The words cut at their edges make the count err high."""
    count = math.isqrt(len(text)) // 5
    stride = (len(text) - _WINDOW_CHARS) / count
    # Uneven steps, so that lines of equal length are not all sampled at the same column.
    starts = [int((i + (i * _GOLDEN_RATIO + 0.5) % 1) * stride) for i in range(count)]
    return "".join([text[start : start + _WINDOW_CHARS] for start in starts])


def _weight(text: str) -> int:
    """A rough cost of every character, which catches the hex or CJK that a sample misses."""
    utf8 = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    # Unsigned subtraction wraps, so one comparison finds the lower-case letters.
    cheap = np.count_nonzero((utf8 - ord("a") < 26) | (utf8 == ord(" ")))
    return len(text) + 2 * (len(utf8) - int(cheap))
