"""Does a question leave the same state whether its passage came as text or as pages?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench.probes.reader import Reader
from snapcompact.renderer import Look, Passage, typeset

QUESTIONS_PER_CHUNK = 12


@dataclass(frozen=True)
class Chunk:
    text: str
    questions: list[tuple[str, str]]  # Question and gold answer.


def chunks(articles: list[dict]) -> Iterator[Chunk]:
    """From each SQuAD article, as many opening paragraphs as give twelve questions."""
    for article in articles:
        texts, questions = [], []
        for paragraph in article["paragraphs"]:
            texts.append(paragraph["context"])
            questions += [(q["question"], q["answers"][0]["text"]) for q in paragraph["qas"]]
            if len(questions) >= QUESTIONS_PER_CHUNK:
                spread = np.linspace(0, len(questions) - 1, QUESTIONS_PER_CHUNK).astype(int)
                yield Chunk("\n".join(texts), [questions[i] for i in spread])
                break


def compare(text: np.ndarray, image: np.ndarray) -> dict[str, np.ndarray]:
    """Per-layer agreement of two carriers' states, each shaped (layer, question, width)."""
    text, image = _centred_unit(text), _centred_unit(image)
    count = text.shape[1]
    cross = text @ image.transpose(0, 2, 1)
    same = np.eye(count, dtype=bool)
    pairs = np.triu_indices(count, 1)
    return {
        "matched": cross[:, same].mean(1),
        "unmatched": cross[:, ~same].mean(1),
        "retrieval": (cross.argmax(2) == np.arange(count)).mean(1),
        "geometry": np.array(
            [
                np.corrcoef((t @ t.T)[pairs], (i @ i.T)[pairs])[0, 1]
                for t, i in zip(text, image, strict=True)
            ]
        ),
    }


def run(reader: Reader, sample: list[Chunk], styles: list[str], advance) -> dict:
    """The last chunk only lends its text to the control, which asks about the wrong pages."""

    def pages(text: str, style: str) -> list[bytes]:
        return typeset([Passage(text)], Look(style, fold=False), reader.family.sheet).draw()

    scores, right = {}, {}
    for chunk, other in pairwise(sample):
        carriers = {"text": chunk.text}
        for style in styles:
            carriers[style] = pages(chunk.text, style)
            carriers[f"{style}, wrong pages"] = pages(other.text, style)
        states = {}
        for name, carrier in carriers.items():
            states[name], hits = _ask_all(reader, carrier, chunk)
            right.setdefault(name, []).extend(hits)
            if name != "text":
                scores.setdefault(name, []).append(compare(states["text"], states[name]))
        advance()
    return {
        "questions": len(right["text"]),
        "answers_containing_gold": {name: sum(hits) for name, hits in right.items()},
        "from_layer_1": {
            name: {key: np.mean([r[key] for r in runs], 0).round(3).tolist() for key in runs[0]}
            for name, runs in scores.items()
        },
    }


def _ask_all(reader: Reader, carrier: str | list[bytes], chunk: Chunk):
    context = reader.read(carrier)
    states, hits = [], []
    for question, gold in chunk.questions:
        state, answer = reader.ask(context, f"\nQuestion: {question}\nAnswer in a few words.")
        states.append(state[1:])  # Layer 0 is the same token's embedding for every question.
        hits.append(gold.lower() in answer.lower())
    return np.stack(states, axis=1), hits


def _centred_unit(states: np.ndarray) -> np.ndarray:
    centred = states - states.mean(1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=2, keepdims=True)
