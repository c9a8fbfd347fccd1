"""The text that values are planted in: a made-up coding session, or the user's own file."""

from collections.abc import Iterator
from random import Random

from snapcompact.calibration.words import code_line, filled
from snapcompact.compaction.script import write_script
from snapcompact.errors import InvalidInputError
from snapcompact.formats import Json, adapter_for, detect_api
from snapcompact.renderer.terminal import clean

Said = tuple[str, str]  # the speaker as a turn mark spells it, and the text

_USER = (
    "The {a} tests fail since we began to {verb} each {b}. Can you find out why?",
    "Please {verb} the {a} before the {b} is written, and leave the {c} alone.",
    "That is slower than before with {n} {a}s. Try again without the extra {b}.",
)
_ASSISTANT = (
    "I will look at how the {a} reaches `{verb}_{b}` first.",
    "The {a} is still empty when we {verb} the {b}, so the {c} is never updated.",
    "That explains the failure: each {a} keeps its own {b}, but they share one {c}.",
    "Next I will {verb} the {a} in one place and run the {b} tests again.",
)
_COMMANDS = {
    "pytest -v tests/test_{a}.py": "tests/test_{a}.py::test_{verb}_{b}_with_{c} PASSED ({n} ms)",
    "git log --oneline -- src/{a}": "{commit} {verb} the {a} when its {b} has no {c}",
    "tail logs/{a}.log": '{{"level": "info", "event": "{a}.{verb}", "{b}": {n}, "id": "{commit}"}}',
    "grep -rn {verb}_ src": "src/{a}/{b}.py:{n}:    {c} = {verb}_{c}(self.{a})",
}


def made_up(random: Random) -> Iterator[Said]:
    """Never ends."""
    while True:
        yield "user", filled(random, random.choice(_USER))
        for _ in range(random.randrange(2, 6)):
            sentences = random.sample(_ASSISTANT, random.randrange(1, 4))
            yield "assistant", " ".join(filled(random, sentence) for sentence in sentences)
            if random.random() < 0.6:
                yield "call Read", filled(random, "file_path: src/{a}/{b}.py")
                yield "result", _listing(random)
            else:
                command, line = random.choice(list(_COMMANDS.items()))
                yield "call Bash", f"command: {filled(random, command)}"
                yield (
                    "result",
                    "\n".join(filled(random, line) for _ in range(random.randint(3, 12))),
                )


def _listing(random: Random) -> str:
    first, depth, lines = random.randrange(1, 400), 0, []
    for number in range(first, first + random.randrange(10, 50)):
        line = code_line(random)
        lines.append(f"{number:6}\t{'    ' * depth}{line}")
        depth = (
            min(depth + 1, 5) if line.endswith(":") else max(0, depth - random.choice((0, 0, 1)))
        )
    return "\n".join(lines)


def from_source(source: str | Json) -> list[Said]:
    """Terminal sequences go now, since they could erase a line that is planted among them."""
    said = [("result", source)] if isinstance(source, str) else _conversation(source)
    visible = [(speaker, shown) for speaker, text in said if (shown := clean(text)[0]).strip()]
    if not visible:
        raise InvalidInputError("the file holds no text to draw; give another, or leave it out")
    return visible


def _conversation(request: Json) -> list[Said]:
    adapter = adapter_for(detect_api(request))
    turns = [(i, adapter.read(message, i)) for i, message in enumerate(adapter.history(request))]
    # Turns are numbered afresh, so "result of #7" would point to nothing.
    return [(line.label.partition(" of #")[0], line.text) for line in write_script(turns).lines]


def from_somewhere(random: Random, said: list[Said]) -> Iterator[Said]:
    """All of `said` once, starting at a random line and wrapping round."""
    index = random.choices(range(len(said)), [len(text) for _, text in said])[0]
    speaker, text = said[index]
    cut = text.rfind("\n", 0, random.randrange(len(text))) + 1
    yield speaker, text[cut:]
    yield from said[index + 1 :]
    yield from said[:index]
    if cut:
        yield speaker, text[: cut - 1]
