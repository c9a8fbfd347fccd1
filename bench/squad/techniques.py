"""The ways to carry a chunk to the reader, and the tasks that they make."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from bench.squad.data import Chunk, Paragraph, chunks
from snapcompact.calibration.answers import UNREADABLE, question_list, task_name
from snapcompact.calibration.reader import Prompt, Reader
from snapcompact.calibration.vendors import Reply, Usage
from snapcompact.compaction.guide import write_guide
from snapcompact.errors import InvalidInputError
from snapcompact.models import Profile
from snapcompact.renderer import Layout, Look, Passage, Sheet, typeset

TEXT_CHUNK_CHARS = 40_000  # about what the article's 6x10 page holds

# The writer of a note never sees the questions.
_NOTE_REQUESTS = {
    "handoff": "Your context is about to be cleared. Write a handoff note for the agent that "
    "takes over, so that it can carry on without the passages above.",
    "compact": "Summarise the conversation so far. The summary will replace it in your context.",
}
_WITHOUT_PAGES = ("text", "none", *_NOTE_REQUESTS)
_WITH_PAGES = re.compile(r"img-(\w+)(-sent|-bw)?(-repeat)?")
_FROM_CONTEXT = (
    "Answer each question from the material above alone, not from memory, with the shortest "
    f"phrase from it that answers. If you cannot find the answer there, answer {UNREADABLE}."
)
_FROM_MEMORY = (
    "Answer each question from memory, with the shortest phrase that answers. "
    f"If you do not know, answer {UNREADABLE}."
)


class TaskKey(BaseModel):
    """Holds no passage and no question: only ids and the short answers."""

    technique: str
    source_chars: int
    text_tokens: int
    image_tokens: int
    answers: dict[str, tuple[str, list[str]]]  # our id -> the data's id, accepted answers


class Key(BaseModel):
    version: Literal[1] = 1
    model: str
    tasks: dict[str, TaskKey]


@dataclass(frozen=True)
class Task:
    name: str
    key: TaskKey
    first: Prompt  # asks the questions or, in two stages, for the note
    questions: str

    @property
    def has_two_stages(self) -> bool:
        return self.key.technique in _NOTE_REQUESTS

    def after_note(self, note: str) -> Prompt:
        return Prompt(f"Notes from earlier in this conversation:\n\n{note}", (), self.questions)


@dataclass(frozen=True)
class Outcome:
    text: str
    usages: list[Usage]
    by_vendor: bool = False  # compacted by the vendor's own method


def tasks_for(
    technique: str,
    paragraphs: Sequence[Paragraph],
    profile: Profile,
    sheet: Sheet,
    *,
    chunk_chars: int | None,
    limit: int | None,
) -> Iterator[Task]:
    look = _look(technique, profile)

    def fits(text: str) -> bool:
        if look and not chunk_chars:
            return len(typeset([Passage(text)], look, sheet).sizes) == 1
        return len(text) <= (chunk_chars or TEXT_CHUNK_CHARS)

    for number, chunk in enumerate(chunks(paragraphs, fits, limit), 1):
        layout = typeset([Passage(chunk.text)], look, sheet) if look else None
        yield _task(number, technique, chunk, layout, profile)


def _look(technique: str, profile: Profile) -> Look | None:
    if technique in _WITHOUT_PAGES:
        return None
    if not (match := _WITH_PAGES.fullmatch(technique)):
        raise InvalidInputError(
            f"unknown technique {technique!r:.40}; use {', '.join(_WITHOUT_PAGES)} "
            "or img-STYLE[-sent|-bw][-repeat]"
        )
    ink = {"-sent": "sentence", "-bw": "black", None: profile.ink}[match[2]]
    return Look(match[1], ink, repeat=bool(match[3]))


def _task(
    number: int, technique: str, chunk: Chunk, layout: Layout | None, profile: Profile
) -> Task:
    sizes = layout.sizes if layout else []
    name = task_name(number, (technique, chunk.text, sizes, [q.id for q in chunk.questions]))
    asked = {f"{name}-{index}": each for index, each in enumerate(chunk.questions, 1)}
    questions = question_list(
        _FROM_MEMORY if technique == "none" else _FROM_CONTEXT,
        {id_: each.question for id_, each in asked.items()},
    )
    if layout:
        guide = write_guide(layout.look, is_conversation=False, promises_recall=False)
        first = Prompt(guide, layout.draw(), questions)
    elif technique == "none":
        first = Prompt(questions)
    else:
        passages = f"Reference passages for the work ahead:\n\n{chunk.text}"
        first = Prompt(passages, (), _NOTE_REQUESTS.get(technique, questions))
    key = TaskKey(
        technique=technique,
        source_chars=len(chunk.text),
        text_tokens=profile.text_tokens(chunk.text),
        image_tokens=sum(profile.image_tokens(*size) for size in sizes),
        answers={
            id_: (each.id, list(dict.fromkeys(answer.text for answer in each.answers)))
            for id_, each in asked.items()
        },
    )
    return Task(name, key, first, questions)


def ask(reader: Reader, task: Task) -> Outcome:
    usages = []
    if task.key.technique == "compact":
        compacted = reader.compact(_to_compact(reader, task))
        usages.append(compacted.usage)
        if compacted.history:
            reply = reader.ask(Prompt(task.questions, history=compacted.history))
            return Outcome(reply.text, [*usages, reply.usage], by_vendor=True)
    reply = reader.ask(task.first)
    if task.has_two_stages:
        usages.append(reply.usage)
        reply = reader.ask(task.after_note(reply.text))
    return Outcome(reply.text, [*usages, reply.usage])


def calls_to_make(reader: Reader, task: Task) -> list[Usage]:
    """The expected usage of each call in `ask` that is not cached."""
    first: Reply | None = reader.cached(task.first)
    if not task.has_two_stages:
        return [] if first else [reader.expected_usage(task.first)]
    second = task.after_note(first.text if first else "")
    if task.key.technique == "compact":
        compacted = reader.cached(_to_compact(reader, task), "compact")
        if compacted and compacted.history:
            first, second = compacted, Prompt(task.questions, history=compacted.history)
    if first:
        return [] if reader.cached(second) else [reader.expected_usage(second)]
    note, answer = reader.expected_usage(task.first), reader.expected_usage(second)
    return [note, replace(answer, input_tokens=answer.input_tokens + note.output_tokens)]


def _to_compact(reader: Reader, task: Task) -> Prompt:
    """The model says the passages, since a compaction may keep the user's messages as they are."""
    request = reader.said_by_user("Fetch the reference passages.")
    return Prompt("Thank you.", history=[request, reader.said_by_model(task.first.opening)])
