"""What the caller is told when a request cannot fit, or fits with a catch."""

from collections.abc import Sequence

from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.planner import Planner
from snapcompact.compaction.records import Record
from snapcompact.compaction.report import OverBudgetError
from snapcompact.compaction.target import Target
from snapcompact.formats import Json

SOURCE_NOT_STORED = (
    "the store is unavailable: the source was not stored, there is no recall, "
    "and nothing was dropped that only recall could bring back"
)
SOURCE_GONE = "part of this archive has expired or was deleted; recall no longer reaches it"

# Another budget gives other ids, which differ by a few tokens.
SLACK_TOKENS = 50


def over_budget(
    planner: Planner, limits: Cost, preamble: Cost, untouched: Cost | None
) -> OverBudgetError:
    least = planner.cost
    shares = {
        "system prompt and tools": preamble,
        "turns that must stay": total(entry.cost for entry in planner.kept),
        "archive text, with the latest request if it is there": planner.shelf.cost,
        "newest turns": total(entry.cost for entry in planner.tail),
    }
    smallest_tokens = least.tokens + SLACK_TOKENS
    if untouched and untouched.tokens <= smallest_tokens:
        smallest_tokens = untouched.tokens
    unit, field = least.first_over(limits) or ("tokens", "budget_tokens")
    size = smallest_tokens if unit == "tokens" else getattr(least, unit)
    parts = ", ".join(
        f"{name} {getattr(cost, unit)}" for name, cost in shares.items() if getattr(cost, unit)
    )
    remedy = f"raise {field} or shorten the largest part"
    if unit == "tokens" and size > planner.target.profile.window_tokens:
        remedy = "that is more than the model's window, so shorten the largest part"
    if limits.images < planner.target.limits.images and unit == "images":
        edge_px = planner.target.profile.many_images_max_edge_px
        remedy = f"scale your images to at most {edge_px} px"
    if not planner.drafter.has_store:
        remedy = f"the store is unavailable, so no page may be dropped: restore it, or {remedy}"
    return OverBudgetError(
        f"the smallest possible request has about {size} {unit} ({parts}), "
        f"over the limit of {getattr(limits, unit)}; {remedy}",
        field=field,
        smallest_tokens=smallest_tokens,
    )


def warnings_for(
    target: Target, body: Json, planner: Planner | None, records: Sequence[Record]
) -> list[str]:
    warnings = []
    if body.get("cachedContent") or body.get("cached_content"):
        warnings.append("what `cachedContent` holds is on the vendor's server, and is not counted")
    if not planner:
        return warnings
    open_calls = sorted(i for i in planner.rounds.unanswered if i >= planner.start)
    if open_calls:
        turns = ", ".join(str(planner.entries[index].number) for index in open_calls[:10])
        warnings.append(f"a tool call has no result (turn {turns}); the vendor may reject that")
    if target.ceiling(planner.cost).images < target.limits.images:
        warnings.append(
            f"an image is over {target.profile.many_images_max_edge_px} px, so the request is "
            f"held to {target.profile.many_images_over} images"
        )
    if planner.pages_cost_more and planner.rewritten_at:
        warnings.append("some pages would cost more than their text; try a denser style")
    return warnings + escape_warnings(records)


def escape_warnings(records: Sequence[Record]) -> list[str]:
    turns = [turn for record in records for turn in record.undrawn.get("legibly", ())]
    if not turns:
        return []
    return [
        f"some tool output, first in turn {turns[0]}, is in a script that is drawn as escapes; "
        "recall gives it as text"
    ]
