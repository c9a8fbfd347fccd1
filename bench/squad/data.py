"""Reads a file in SQuAD's format and packs its passages into chunks."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from snapcompact.calibration.answers import read_text
from snapcompact.errors import InvalidInputError

QUESTIONS_PER_CHUNK = 30


class Answer(BaseModel):
    text: str
    answer_start: int = 0


class Question(BaseModel):
    id: str
    question: str
    answers: list[Answer]


class Paragraph(BaseModel):
    context: str
    qas: list[Question]


class _Article(BaseModel):
    paragraphs: list[Paragraph]


class _File(BaseModel):
    data: list[_Article]


@dataclass(frozen=True)
class Chunk:
    text: str
    questions: list[Question]  # in the order of their answers, top to bottom


def load(path: Path) -> list[Paragraph]:
    try:
        articles = _File.model_validate_json(read_text(path)).data
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise InvalidInputError(
            f"{path} is not in SQuAD's format ({where}: {problem['msg']}); give dev-v1.1.json"
        ) from None
    paragraphs = [paragraph for article in articles for paragraph in article.paragraphs]
    if not _answerable(paragraphs):
        raise InvalidInputError(f"{path} has no question with an answer; give dev-v1.1.json")
    return paragraphs


def chunks(
    paragraphs: Sequence[Paragraph], fits: Callable[[str], bool], limit: int | None
) -> Iterator[Chunk]:
    """Each takes as many whole paragraphs as fit, and at least one. `limit` counts questions."""
    while paragraphs and limit != 0:
        count = _how_many_fit(paragraphs, fits)
        taken, paragraphs = paragraphs[:count], paragraphs[count:]
        pool = _answerable(taken)
        wanted = min(len(pool), QUESTIONS_PER_CHUNK, limit or QUESTIONS_PER_CHUNK)
        if wanted:
            spread = [pool[(2 * i + 1) * len(pool) // (2 * wanted)] for i in range(wanted)]
            yield Chunk(_joined(taken), spread)
        if limit:
            limit -= wanted


def _how_many_fit(paragraphs: Sequence[Paragraph], fits: Callable[[str], bool]) -> int:
    def overflows(count: int) -> bool:
        return not fits(_joined(paragraphs[:count]))

    # Doubling first keeps a large file from being laid out whole for every chunk.
    bound = 2
    while bound < len(paragraphs) and not overflows(bound):
        bound *= 2
    return max(1, bisect.bisect(range(1, min(bound, len(paragraphs)) + 1), False, key=overflows))


def _joined(paragraphs: Sequence[Paragraph]) -> str:
    return "\n".join(paragraph.context for paragraph in paragraphs)


def _answerable(paragraphs: Sequence[Paragraph]) -> list[Question]:
    return [
        question
        for paragraph in paragraphs
        for question in sorted(
            (each for each in paragraph.qas if each.answers),
            key=lambda each: each.answers[0].answer_start,
        )
    ]
