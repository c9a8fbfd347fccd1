"""Prices each strategy's calls at the model's list prices."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import accumulate
from statistics import fmean

from snapcompact.compaction import Options
from snapcompact.compaction.compactor import Compactor
from snapcompact.compaction.target import Target
from snapcompact.errors import CannotCompactError, InvalidInputError
from snapcompact.formats import Json
from snapcompact.models.prices import price
from snapcompact.replay import strategies
from snapcompact.replay.strategies import SUMMARY_TOKENS, Call, Conversation
from snapcompact.settings import Settings
from snapcompact.sidecar.budgets import default_budget, highest_budget
from snapcompact.store import open_store

# Thinking that a page causes, per token of the page. From the 6x10 runs of the article
# (https://blog.can.ac/2026/06/10/snapcompact/): thinking with pages less thinking with text, over
# input with pages, for Fable 5, GPT-5.5 and Gemini 3.5 Flash.
READING_TOKENS = {"anthropic": 0.7, "openai": 1.1, "google": 2.6}


@dataclass(frozen=True, kw_only=True)
class Bill:
    total_usd: float
    # Part of the total: writing summaries, or the allowance for reading pages.
    overhead_usd: float
    uncached_total_usd: float
    compactions: int
    peak_tokens: int
    mean_in_view: float
    last_in_view: float
    cumulative_usd: list[float]


@dataclass(frozen=True, kw_only=True)
class Replay:
    model: str
    style: str
    budget_tokens: int
    window_tokens: int
    calls: int
    text: Bill
    summaries: Bill
    snapcompact: Bill
    assumptions: list[str]

    def to_dict(self) -> Json:
        return asdict(self)


def replay(
    request: Json,
    options: Options,
    settings: Settings,
    *,
    on_progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Cuts come from dry runs of the real compaction; nothing is drawn, stored or sent."""
    target = Target.resolve(options, request, models_file=settings.models_file, max_pages=None)
    profile = target.profile
    target.require_vision()
    if price(profile.name, input_tokens=1) is None:
        raise CannotCompactError(
            f"{profile.name} has no listed price; give --model with one that has", field="model"
        )
    given = options.budget_tokens or settings.budget_tokens
    budget, highest = given or default_budget(profile), given or highest_budget(profile)
    options = replace(options, budget_tokens=budget, max_budget_tokens=highest, dry_run=True)
    target = Target.resolve(options, request, models_file=settings.models_file, max_pages=None)
    talk = Conversation(request, target)
    if not talk.ends:
        raise InvalidInputError("this conversation never calls the model; give one with a prompt")

    compactor = Compactor(open_store(settings), settings)
    paged = []
    for call in strategies.with_pages(talk, partial(compactor.compact, options=options)):
        paged.append(call)
        if on_progress:
            on_progress(len(paged), len(talk.ends))
    reading = READING_TOKENS.get(profile.vendor, READING_TOKENS["openai"])
    # Until the first cut the three strategies make the same calls, and pricing is the slow part.
    charge = cache(partial(price, profile.name))
    return Replay(
        model=profile.name,
        style=target.look.style,
        budget_tokens=target.limits.tokens,
        window_tokens=profile.window_tokens,
        calls=len(talk.ends),
        text=_bill(charge, list(strategies.as_text(talk)), reading),
        summaries=_bill(charge, list(strategies.with_summaries(talk)), reading),
        snapcompact=_bill(charge, paged, reading),
        assumptions=[
            "List prices with their long-context tiers. Text tokens are offline estimates that "
            "err high, which favours pages.",
            "The prompt cache never expires: a call reads what the last one sent and writes the "
            "rest. A compaction keeps only the system prompt and unchanged volumes cached.",
            f"A summary is {SUMMARY_TOKENS:,} tokens, written by the same model in one more call, "
            "at the same budget and with the same tail.",
            f"Each new page costs {reading} output tokens of thinking per page token, once.",
            "The agent says and does the same in all three, and never looks anything up again.",
            *[f"As in the proxy, our budget doubles, up to {highest:,}, rather than shed pages."]
            * (highest > budget),
        ],
    )


def _bill(
    charge: Callable[..., float | None], calls: Sequence[Call], reading_tokens: float
) -> Bill:
    def cached(call: Call) -> float:
        usd = charge(
            input_tokens=0,
            output_tokens=call.output_tokens,
            cache_read_tokens=call.cached_tokens,
            cache_write_tokens=call.input_tokens - call.cached_tokens,
        )
        return usd or 0

    def uncached(call: Call) -> float:
        return charge(input_tokens=call.input_tokens, output_tokens=call.output_tokens) or 0

    def with_overhead(priced: Callable[[Call], float], call: Call) -> float:
        thinking = round(call.new_page_tokens * reading_tokens)
        own = priced(replace(call, output_tokens=call.output_tokens + thinking))
        return own + (priced(call.summarising) if call.summarising else 0)

    cumulative = list(accumulate(with_overhead(cached, call) for call in calls))
    return Bill(
        total_usd=cumulative[-1],
        overhead_usd=sum(with_overhead(cached, c) - cached(c) for c in calls if c.is_compacted),
        uncached_total_usd=sum(with_overhead(uncached, call) for call in calls),
        compactions=sum(call.is_compacted for call in calls),
        peak_tokens=max(call.input_tokens for call in calls),
        mean_in_view=fmean(call.in_view for call in calls),
        last_in_view=calls[-1].in_view,
        cumulative_usd=cumulative,
    )
