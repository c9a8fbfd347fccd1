"""Logit lens: at which layer, and how surely, does a patch decode to the word drawn on it?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean, median

import torch

from bench.probes.reader import Reader
from snapcompact.renderer import Layout, Look, Passage, Sheet, typeset

CONDITIONS = {
    "baseline 8x13": Look("8x13", fold=False),
    "repeated 8x13": Look("8x13", ink="sentence", repeat=True, fold=False),
    "aligned 4x2": Look("4x2", fold=False),
    "aligned 2x1": Look("2x1", fold=False),
    "aligned 1x1": Look("1x1", fold=False),
    "aligned 2x1, repeated": Look("2x1", ink="sentence", repeat=True, fold=False),
}
# Shorter pieces of a word turn up by chance.
_MIN_FRAGMENT_LETTERS = 3
# Eight letters fill a row of the smallest page at one letter a patch.
_WORD = re.compile(r"\b[A-Za-z]{6,8}\b")


@dataclass(frozen=True)
class Target:
    text: str
    word: str


def targets(articles: list[dict]) -> Iterator[Target]:
    """From each SQuAD article, the first answer word that its paragraph holds only once."""
    for article in articles:
        candidates = (
            Target(paragraph["context"], word)
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
            for word in _WORD.findall(question["answers"][0]["text"])
            if paragraph["context"].count(word) == 1
        )
        if target := next(candidates, None):
            yield target


def place(target: Target, look: Look, sheet: Sheet) -> Layout:
    """Starts the paragraph as early as leaves the word whole on a row of the first page."""
    for start in range(target.text.index(target.word) + 1):
        layout = typeset([Passage(target.text[start:])], look, sheet)
        if layout.boxes(0, target.word):
            return layout
    raise ValueError(f"{target.word!r} does not fit on one row")


def score(probabilities: torch.Tensor, fragments: list[int]) -> dict:
    """`probabilities` is shaped (layer, patch, vocabulary)."""
    by_layer = probabilities[..., fragments].flatten(1).amax(1)
    locked = torch.isin(probabilities.argmax(-1), torch.tensor(fragments)).any(1)
    return {
        "lock_on_layer": int(locked.int().argmax()) if locked.any() else None,
        "peak": round(by_layer.max().item(), 4),
        "by_layer": by_layer.tolist(),
    }


def run(reader: Reader, sample: list[Target], advance) -> dict:
    """As a control, the same patches are scored against the next target's word."""
    tokens = [[token] for token in range(len(reader.tokenizer))]
    vocabulary = [piece.strip().lower() for piece in reader.tokenizer.batch_decode(tokens)]

    def fragments(word: str) -> list[int]:
        return [
            token
            for token, piece in enumerate(vocabulary)
            if len(piece) >= _MIN_FRAGMENT_LETTERS and piece in word.lower()
        ]

    runs = {name: ([], []) for name in CONDITIONS}
    for target, decoy in zip(sample, sample[1:] + sample[:1], strict=True):
        for name, look in CONDITIONS.items():
            layout = place(target, look, reader.family.sheet)
            boxes = layout.boxes(0, target.word)
            patches = sorted({token for box in boxes for token in reader.tokens_under(box)})
            probabilities = reader.lens(reader.read(layout.draw([0])).patch_states[:, patches])
            for scores, word in zip(runs[name], (target.word, decoy.word), strict=True):
                scores.append(score(probabilities, fragments(word)))
        advance()
    return {
        "words": [target.word for target in sample],
        "conditions": {
            name: _summary(drawn) | {"control": _summary(control)}
            for name, (drawn, control) in runs.items()
        },
    }


def _summary(scores: list[dict]) -> dict:
    layers = [s["lock_on_layer"] for s in scores if s["lock_on_layer"] is not None]
    curves = zip(*(s["by_layer"] for s in scores), strict=True)
    return {
        "locked_on": len(layers),
        "median_lock_on_layer": median(layers) if layers else None,
        "mean_peak": round(mean(s["peak"] for s in scores), 4),
        "peaks": [s["peak"] for s in scores],
        "mean_by_layer": [round(mean(layer), 4) for layer in curves],
    }
