"""Counts exact, wrong and abstained answers for each look."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from snapcompact.calibration.answers import abstains
from snapcompact.calibration.plants import ABSENT
from snapcompact.calibration.trials import PageKey
from snapcompact.renderer import Look

MIN_EXACT = 0.97
MAX_INVENTED = 0.01
MIN_VALUES = 96  # Fewer cannot tell 97% from 90%.
Z_95 = 1.96


def wilson(count: int, total: int) -> tuple[float, float]:
    """The 95% score interval for a proportion."""
    if not total:
        return 0.0, 1.0
    centre = count + Z_95**2 / 2
    reach = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    return max(0, centre - reach) / (total + Z_95**2), min(1, (centre + reach) / (total + Z_95**2))


def look_name(look: Look) -> str:
    return " ".join(
        [look.style, look.ink, *["repeat"] * look.repeat, *["no-fold"] * (not look.fold)]
    )


@dataclass
class Tally:
    exact: int = 0
    wrong: int = 0
    abstained: int = 0

    @property
    def total(self) -> int:
        return self.exact + self.wrong + self.abstained


@dataclass
class Score:
    look: Look
    pages: int = 0
    source_chars: int = 0
    image_tokens: int = 0
    values: Tally = field(default_factory=Tally)
    by_kind: dict[str, Tally] = field(default_factory=dict)
    never_stated: int = 0
    invented: int = 0
    misreadings: list[dict[str, str]] = field(default_factory=list)

    @property
    def chars_per_token(self) -> float:
        return self.source_chars / self.image_tokens

    @property
    def passes(self) -> bool:
        return (
            self.values.total >= MIN_VALUES
            and self.values.exact >= MIN_EXACT * self.values.total
            and self.invented <= MAX_INVENTED * self.never_stated
        )

    def add(self, page: PageKey, answers: Mapping[str, str]) -> None:
        self.pages += 1
        self.source_chars += page.source_chars
        self.image_tokens += page.image_tokens
        for name, (kind, expected) in page.answers.items():
            given = answers.get(name, "").strip()
            if kind == ABSENT:
                self.never_stated += 1
                self.invented += not abstains(given)
                continue
            is_exact = (given.lower() if kind == "speaker" else given) == expected
            is_wrong = not is_exact and not abstains(given)
            for tally in self.values, self.by_kind.setdefault(kind, Tally()):
                tally.exact += is_exact
                tally.wrong += is_wrong
                tally.abstained += abstains(given)
            if is_wrong:
                self.misreadings.append({"id": name, "expected": expected, "given": given})

    def to_dict(self) -> dict[str, Any]:
        intervals = {
            outcome: wilson(count, self.values.total)
            for outcome, count in asdict(self.values).items()
        } | {"invented": wilson(self.invented, self.never_stated)}
        return asdict(self) | {
            "chars_per_token": round(self.chars_per_token, 2),
            "intervals": {name: [round(x, 4) for x in ends] for name, ends in intervals.items()},
            "passes": self.passes,
        }


def score(pages: Iterable[PageKey], answers: Mapping[str, str]) -> list[Score]:
    """Densest first. A question with no answer counts as abstained."""
    scores: dict[Look, Score] = {}
    for page in pages:
        scores.setdefault(page.look, Score(page.look)).add(page, answers)
    return sorted(scores.values(), key=lambda each: -each.chars_per_token)


def densest_passing(scores: Iterable[Score]) -> Score | None:
    """Among the looks that a profile can name: it sets neither `repeat` nor `fold`."""
    fit = [each for each in scores if each.passes and each.look.fold and not each.look.repeat]
    return max(fit, key=lambda each: each.chars_per_token, default=None)
