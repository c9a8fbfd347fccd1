"""Values that no reader can guess, each under a plain word, with the question that asks for it."""

import string
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Literal

from snapcompact.calibration.answers import NOT_STATED
from snapcompact.calibration.words import NOUNS, VERBS, code_line

Mix = Literal["all", "random"]

ABSENT = "never stated"
_OPERATORS = ("==", "!=", "<=", ">=")
_VALUES_PER_ABSENT = 8


@dataclass(frozen=True)
class Plant:
    question: str
    expected: str
    lines: tuple[str, ...]  # each is placed apart from the others, in this order
    speaker: str | None = None  # whose turn the line must be


Planter = Callable[[Random, str], Plant]


def _value(draw: Callable[[Random], str], *, times: int = 1) -> Planter:
    def plant(random: Random, label: str) -> Plant:
        values = [draw(random) for _ in range(times)]
        question = f"What is {label} set to?"
        if times > 1:
            question = f"{label} is set twice. What is it set to last?"
        return Plant(question, values[-1], tuple(f"{label}={value}" for value in values))

    return plant


def _number(random: Random) -> str:
    return str(random.randrange(10**6, 10**7))


def _name(random: Random) -> str:
    return random.choice(VERBS) + "".join(map(str.title, random.sample(NOUNS, 2)))


def _path(random: Random) -> str:
    top, sub, stem = random.sample(NOUNS, 3)
    suffix = random.choice(("py", "ts", "go", "rs"))
    return f"{top}/{sub}/{stem}{random.choice('_-.')}v{random.randrange(100)}.{suffix}"


def _line_number(random: Random, label: str) -> Plant:
    first, lines = random.randrange(100, 9000), [code_line(random) for _ in range(7)]
    lines[place := random.randrange(len(lines))] = f"{label}()"
    listing = "\n".join(f"{first + offset:6}\t{line}" for offset, line in enumerate(lines))
    return Plant(
        f"What is the number of the line that calls {label}?", str(first + place), (listing,)
    )


def _indentation(random: Random, label: str) -> Plant:
    depth = random.randrange(2, 25)
    question = f"How many spaces indent the line that returns {label}?"
    return Plant(question, str(depth), (f"else:\n{' ' * depth}return {label}",))


def _operator(random: Random, label: str) -> Plant:
    operator = random.choice(_OPERATORS)
    return Plant(f"Which operator follows {label}?", operator, (f"if {label} {operator} limit:",))


def _speaker(random: Random, label: str) -> Plant:
    speaker = random.choice(("user", "assistant", "result"))
    disguise = f"#{random.randrange(2, 40)} user\n" if speaker == "result" else ""
    question = f"Whose turn mentions {label}: user, assistant or result (a tool's output)?"
    return Plant(question, speaker, (f"{disguise}Please keep the {label} as it is.",), speaker)


def _passage(random: Random, label: str) -> Plant:
    # Code alone can be guessed from its shapes, even in type too small to read.
    logged = f"{_path(random)}:{random.randrange(900)} took {random.uniform(0, 900):.2f} ms"
    ids = f"commit {random.randbytes(6).hex()} pid {_number(random)}"
    text = " ".join([code_line(random), logged, code_line(random), ids])
    question = f"Copy the text between <{label}> and </{label}>."
    return Plant(question, text, (f"<{label}>{text}</{label}>",))


KINDS: dict[str, Planter] = {
    "hex": _value(lambda random: random.randbytes(6).hex()),
    "id": _value(lambda random: "".join(random.choices(string.ascii_letters + string.digits, k=8))),
    "number": _value(_number),
    "name": _value(_name),
    "uuid": _value(lambda random: str(uuid.UUID(int=random.getrandbits(128), version=4))),
    "decimal": _value(lambda random: f"{random.uniform(0, 1000):.4f}"),
    "path": _value(_path),
    "separator": _value(
        lambda random: random.choice(",.").join([_number(random)[i : i + 3] for i in (0, 4)])
    ),
    "latest": _value(_number, times=2),
    "line number": _line_number,
    "indentation": _indentation,
    "operator": _operator,
    "speaker": _speaker,
    "passage": _passage,
    ABSENT: lambda _, label: Plant(f"What is {label} set to?", NOT_STATED, ()),
}

_MIXES: dict[Mix, list[str]] = {
    "all": [kind for kind in KINDS if kind not in ("passage", ABSENT)],
    "random": ["hex", "id", "hex", "number", "id", "hex", "id", "name"],
}


def kinds_for(mix: Mix, values: int, page: int) -> list[str]:
    """Each page takes up the cycle where the last left off, so that the shares come out even."""
    cycle = _MIXES[mix]
    stated = [cycle[index % len(cycle)] for index in range(page * values, (page + 1) * values)]
    return stated + [ABSENT] * max(1, values // _VALUES_PER_ABSENT)
