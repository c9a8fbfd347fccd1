"""The three things that a request can run out of, as one value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_OPTIONS = {"tokens": "budget_tokens", "images": "max_images", "bytes": "max_request_bytes"}


@dataclass(slots=True)
class Cost:
    """Never changed once made. It is not frozen because that triples the time to make one."""

    tokens: int = 0
    images: int = 0
    bytes: int = 0
    # Images too wide for a request with many images: one of them lowers the image limit.
    oversized: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.tokens + other.tokens,
            self.images + other.images,
            self.bytes + other.bytes,
            self.oversized + other.oversized,
        )

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(
            self.tokens - other.tokens,
            self.images - other.images,
            self.bytes - other.bytes,
            self.oversized - other.oversized,
        )

    def scaled(self, share: float) -> "Cost":
        """Images round up, so that a share of a little space still holds one."""
        images = math.ceil(self.images * share)
        return Cost(int(self.tokens * share), images, int(self.bytes * share))

    def fits(self, space: "Cost") -> bool:
        return (
            self.tokens <= space.tokens
            and self.images <= space.images
            and self.bytes <= space.bytes
        )

    def first_over(self, limits: "Cost") -> tuple[str, str] | None:
        """The unit in which this is over its limit, and the option that sets that limit."""
        units = (unit for unit in _OPTIONS if getattr(self, unit) > getattr(limits, unit))
        return next(((unit, _OPTIONS[unit]) for unit in units), None)


def count_within(costs: Iterable[Cost], space: Cost) -> int:
    """How many of the leading costs fit together."""
    tokens, images, size, count = space.tokens, space.images, space.bytes, 0
    for cost in costs:
        tokens -= cost.tokens
        images -= cost.images
        size -= cost.bytes
        if tokens < 0 or images < 0 or size < 0:
            break
        count += 1
    return count


def total(costs: Iterable[Cost]) -> Cost:
    tokens = images = size = oversized = 0
    for cost in costs:
        tokens += cost.tokens
        images += cost.images
        size += cost.bytes
        oversized += cost.oversized
    return Cost(tokens, images, size, oversized)
