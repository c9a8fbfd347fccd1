"""A trial is one full page with planted values, the questions about them, and their key."""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from pydantic import BaseModel, PositiveInt

from snapcompact.calibration import filler
from snapcompact.calibration.answers import NOT_STATED, UNREADABLE, question_list, task_name
from snapcompact.calibration.filler import Said
from snapcompact.calibration.plants import KINDS, Mix, Plant, kinds_for
from snapcompact.calibration.reader import Prompt
from snapcompact.calibration.words import LABELS
from snapcompact.compaction.guide import write_guide
from snapcompact.errors import InvalidInputError
from snapcompact.models import Profile
from snapcompact.renderer import Layout, Look, Passage, Sheet, typeset

_MOST_CHARS_PER_PATCH = 70
_LINE_END_WITHIN_CHARS = 200
_PAGE_SIZE = re.compile(r"(\d{2,4})[x×](\d{2,4})")
_INSTRUCTIONS = (
    "Answer these questions from the page alone. Give just the value, exactly as it is written. "
    f"Answer {NOT_STATED} if the page does not have it, and {UNREADABLE} if you cannot read it."
)


class PageKey(BaseModel):
    """Enough to score a page, and none of its filler."""

    look: Look
    size_px: tuple[PositiveInt, PositiveInt]
    source_chars: PositiveInt
    image_tokens: PositiveInt
    answers: dict[str, tuple[str, str]]  # question id -> kind, expected answer


class Key(BaseModel):
    version: Literal[1] = 1
    model: str
    seed: int
    pages: dict[str, PageKey]


@dataclass(frozen=True)
class Trial:
    name: str
    prompt: Prompt
    key: PageKey
    layout: Layout


def sheet_for(profile: Profile, page_size: str | None = None) -> Sheet:
    """The model's own page, or one of `page_size` ("1568x784") on its grid."""
    if not profile.vision:
        raise InvalidInputError(f"{profile.name} takes no images; choose a model with vision")
    width_px, height_px = profile.page_width_px, profile.page_height_px
    if page_size:
        if not (match := _PAGE_SIZE.fullmatch(page_size)):
            raise InvalidInputError("--page-size must be a width and a height, such as 1568x784")
        width_px, height_px = int(match[1]), int(match[2])
    if profile.resized(width_px, height_px) != (width_px, height_px):
        raise InvalidInputError(
            f"{profile.name} would resize that page; its own is "
            f"{profile.page_width_px}x{profile.page_height_px}"
        )
    return Sheet(width_px, height_px, profile.patch_px, min(profile.min_page_height_px, height_px))


@dataclass(frozen=True)
class Setup:
    """What the trials of one run have in common."""

    profile: Profile
    sheet: Sheet
    seed: int = 0
    own_text: list[Said] | None = None

    def trials(self, looks: Sequence[Look], *, pages: int, values: int, mix: Mix) -> list[Trial]:
        return [
            self.trial(look, page, kinds_for(mix, values, page))
            for look in looks
            for page in range(pages)
        ]

    def key(self, trials: Sequence[Trial]) -> Key:
        pages = {trial.name: trial.key for trial in trials}
        return Key(model=self.profile.name, seed=self.seed, pages=pages)

    def trial(self, look: Look, page: int, kinds: Sequence[str]) -> Trial:
        # No two looks share values, so that one reader can be shown them all.
        random = Random(f"{self.seed} {look.style} {look.ink} {look.repeat} {look.fold} {page}")
        text = self._filler(random)
        labels = _labels(random, text, len(kinds))
        kinds = random.sample(kinds, len(kinds))
        plants = [KINDS[kind](random, label) for kind, label in zip(kinds, labels, strict=True)]
        passages = _full_page(text, _scattered(random, plants), look, self.sheet)
        layout = typeset(passages, look, self.sheet)

        name = task_name(page + 1, (plants, layout.sizes, len(passages)))
        ids = [f"{name}-{number}" for number in range(1, len(plants) + 1)]
        questions = {id_: plant.question for id_, plant in zip(ids, plants, strict=True)}
        key = PageKey(
            look=look,
            size_px=layout.sizes[0],
            source_chars=sum(len(passage.text) for passage in passages),
            image_tokens=self.profile.image_tokens(*layout.sizes[0]),
            answers={i: (k, p.expected) for i, k, p in zip(ids, kinds, plants, strict=True)},
        )
        prompt = Prompt(
            write_guide(look, promises_recall=False),
            layout.draw(),
            question_list(_INSTRUCTIONS, questions),
        )
        return Trial(name, prompt, key, layout)

    def _filler(self, random: Random) -> list[Said]:
        """More than a page can hold."""
        patches = self.sheet.width_px * self.sheet.height_px // self.sheet.patch_px**2
        own = self.own_text
        said = filler.from_somewhere(random, own) if own else filler.made_up(random)
        return list(_first_chars(said, patches * _MOST_CHARS_PER_PATCH))


def _first_chars(said: Iterator[Said], chars: int) -> Iterator[Said]:
    for speaker, text in said:
        if chars <= 0:
            return
        yield speaker, text[:chars]
        chars -= len(text)


def _labels(random: Random, text: Sequence[Said], count: int) -> list[str]:
    taken = "\n".join(part for said in text for part in said).lower()
    free = [label for label in LABELS if label not in taken]
    if len(free) < count:
        raise InvalidInputError(
            f"only {len(free)} label words are absent from the text; ask for fewer --values"
        )
    return random.sample(free, count)


Spot = tuple[float, str, str | None]  # share of the way down the page, line, speaker


def _scattered(random: Random, plants: Sequence[Plant]) -> list[Spot]:
    """One line in each equal stretch of the page, in no relation to the order of the questions."""
    count = sum(len(plant.lines) for plant in plants)
    shares = [(slot + random.random()) / count for slot in random.sample(range(count), count)]
    spots = []
    for plant in plants:
        own = sorted(shares.pop() for _ in plant.lines)
        spots += [(s, line, plant.speaker) for s, line in zip(own, plant.lines, strict=True)]
    return sorted(spots)


def _full_page(text: list[Said], spots: list[Spot], look: Look, sheet: Sheet) -> list[Passage]:
    def planted(chars: int) -> list[Passage]:
        return _planted(list(_first_chars(iter(text), chars)), spots)

    def overflows(chars: int) -> bool:
        return len(typeset(planted(chars), look, sheet).sizes) > 1

    if overflows(1):
        raise InvalidInputError(
            f"the values alone overflow a page of {look.style}; ask for fewer --values"
        )
    # Folding can make more text take less room, but bisection still ends on a size that fits.
    sizes = range(1, sum(len(said[1]) for said in text) + 32, 32)
    return planted(sizes[bisect.bisect(sizes, False, key=overflows) - 1])


def _planted(text: list[Said], spots: list[Spot]) -> list[Passage]:
    total = sum(len(body) for _, body in text)
    waiting = spots[::-1]
    turns: list[tuple[str, list[str]]] = []
    offset = 0
    for speaker, body in text:
        turns.append((speaker, []))
        start = 0
        while waiting and (wanted := int(waiting[-1][0] * total) - offset) < len(body):
            _, line, own_speaker = waiting.pop()
            cut = max(start, _break_near(body, wanted))
            turns[-1][1].append(body[start:cut].removesuffix("\n"))
            if own_speaker:
                turns += [(own_speaker, [line]), (speaker, [])]
            else:
                turns[-1][1].append(line)
            start = cut
        turns[-1][1].append(body[start:])
        offset += len(body)
    joined = [(speaker, "\n".join(filter(None, pieces))) for speaker, pieces in turns]
    return [
        Passage(body, f"#{number} {speaker}", f"#{number}")
        for number, (speaker, body) in enumerate((turn for turn in joined if turn[1]), 1)
    ]


def _break_near(body: str, position: int) -> int:
    """The start of a line if one is close before `position`, else of a word."""
    floor = max(0, position - _LINE_END_WITHIN_CHARS)
    if (line_end := body.rfind("\n", floor, position)) >= 0 or not floor:
        return line_end + 1
    return body.rfind(" ", floor, position) + 1 or position
