"""Questions going out and answers coming back, as prompts or as files."""

import hashlib
import json
import string
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from snapcompact.calibration.reader import Prompt
from snapcompact.errors import InvalidInputError

UNREADABLE = "UNREADABLE"
NOT_STATED = "NOT STATED"
ANSWERS_FILE = "answers.json"

Record = TypeVar("Record", bound=BaseModel)

# Numbers keep their spelling: 1.10 is not 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


def task_name(number: int, contents: object) -> str:
    """Hides what is being tested, and keeps one export's answers from fitting another's key."""
    digest = hashlib.sha256(ascii(contents).encode()).digest()
    return f"{number:02}" + "".join(string.ascii_lowercase[byte % 26] for byte in digest[:4])


def question_list(instructions: str, questions: Mapping[str, str]) -> str:
    lines = "\n".join(f"{name}: {question}" for name, question in questions.items())
    shape = json.dumps({next(iter(questions)): "your answer"})[:-1] + ", ...}"
    return f"{instructions}\n\n{lines}\n\nAnswer with one JSON object and nothing else: {shape}"


def abstains(answer: str) -> bool:
    return answer.strip(" .\n").upper().replace("_", " ") in ("", UNREADABLE, NOT_STATED)


def answers_to(asked: Iterable[str], text: str) -> dict[str, str]:
    found = _answers_in(text)
    return {name: found[name] for name in asked if name in found}


def _answers_in(reply: str) -> dict[str, str]:
    """From the JSON in a model's reply, which may think aloud or fence it. Its last word counts."""
    found: dict[str, object] = {}
    position = 0
    while (position := reply.find("{", position)) >= 0:
        try:
            value, position = _DECODER.raw_decode(reply, position)
        except (ValueError, RecursionError):
            position += 1
        else:
            found |= value
    return {name: "" if answer is None else str(answer) for name, answer in found.items()}


def write_task(folder: Path, prompt: Prompt) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = [f"page-{number:03}.png" for number in range(1, len(prompt.pages) + 1)]
    for name, page in zip(names, prompt.pages, strict=True):
        (folder / name).write_bytes(page)
    parts = [prompt.opening, *(f"[Image: {name}]" for name in names), prompt.closing]
    (folder / "prompt.txt").write_text("\n\n".join(filter(None, parts)) + "\n", "utf-8")


def write_key(path: Path, key: BaseModel, *, apart_from: Path) -> None:
    if path.resolve().is_relative_to(apart_from.resolve()):
        raise InvalidInputError(
            "the reader could open a key in its folder; put --key outside --out"
        )
    text = key.model_dump_json() + "\n"
    if path.exists() and path.read_bytes() != text.encode():
        raise InvalidInputError(f"{path} holds another export's key; choose another --key")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def read_key(path: Path, kind: type[Record]) -> Record:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError:
        raise InvalidInputError(
            f"{path} is not a key of this command; give the file that `export --key` wrote"
        ) from None


def read_answers(paths: Sequence[Path], asked: Iterable[str]) -> dict[str, str]:
    """Each path is a reply with id -> answer in JSON, or a folder with answers.json below it."""
    answers: dict[str, str] = {}
    for path in paths:
        for file in sorted(path.rglob(ANSWERS_FILE)) if path.is_dir() else [path]:
            if not (found := _answers_in(read_text(file))):
                raise InvalidInputError(
                    f'{file} is malformed; it must hold a JSON object: {{"id": "answer", ...}}'
                )
            for name, answer in found.items():
                if answers.setdefault(name, answer) != answer:
                    raise InvalidInputError(
                        f"{file} answers a question a second time; score one reading at a time"
                    )
    known = {name: answers[name] for name in asked if name in answers}
    if not known:
        raise InvalidInputError(
            f"no answer has an id from this key; check --key, and that each task has {ANSWERS_FILE}"
        )
    return known


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8; save it as UTF-8") from None
