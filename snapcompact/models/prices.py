"""List prices, from the snapshot that ships inside genai-prices. Nothing is fetched."""

import functools
import re

from genai_prices import Usage, calc_price

from snapcompact.models.catalog import bare_name, profile_for


def price(
    model: str,
    *,
    input_tokens: int,
    output_tokens: int = 0,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """US dollars for one call, or None where no price is known.

    `input_tokens` is the part that is neither read from the cache nor written to it. Long-context
    tiers apply to the call's whole input, so price calls one at a time.
    """
    listed = _listed_name(model)
    if listed is None:
        return None
    usage = Usage(
        input_tokens=input_tokens + cache_read_tokens + cache_write_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
    )
    return float(calc_price(usage, listed).total_price)


@functools.lru_cache(maxsize=256)
def _listed_name(model: str) -> str | None:
    name = bare_name(model)
    names = [name]
    if profile_for(model).vendor == "anthropic":
        # Gateways write 4.8 for 4-8. Mythos is priced as Fable, and is not always listed.
        dashed = re.sub(r"(?<=\d)\.", "-", name)
        names = [dashed, dashed.replace("mythos", "fable")]
    for candidate in names:
        try:
            calc_price(Usage(input_tokens=1), candidate)
        except LookupError:
            continue
        return candidate
    return None
