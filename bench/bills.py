"""Replays every long conversation's bill, and sweeps the budget, the tail and the cut depth.

python -m bench.bills
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from unittest import mock

from bench.corpus import LONG_CONVERSATIONS, load
from snapcompact.cli.terminal import dollars, print_table, progress, say
from snapcompact.compaction import Options, tuning
from snapcompact.errors import CannotCompactError
from snapcompact.replay import Replay, replay
from snapcompact.settings import Settings

MODELS = ("claude-fable-5", "gpt-5.6-sol", "gemini-3.8-flash")
RESULTS = Path(__file__).parent / "results" / "bills.json"
STRATEGIES = ("text", "summaries", "snapcompact")


@dataclass(frozen=True)
class Setting:
    budget_tokens: int | None = None
    tail_tokens: int = tuning.TAIL_TOKENS
    shed_above: float = tuning.SHED_ABOVE
    shed_to: float = tuning.SHED_TO


DEFAULT = Setting()
# Low enough that pages must be shed, which is when the depth matters.
TIGHT = Setting(budget_tokens=60_000)
SWEEPS = {
    "budget": [Setting(1000 * k) for k in (40, 60, 80, 100, 120, 160, 200, 600)],
    "tail": [Setting(120_000, tail_tokens=1000 * k) for k in (2, 4, 8, 16)],
    "depth": [
        replace(TIGHT, shed_above=above, shed_to=to)
        for above, to in ((0.5, 0.3), (0.6, 0.4), (0.75, 0.5), (0.9, 0.7))
    ],
}


def run(body: dict, model: str, setting: Setting) -> Replay | None:
    """None where the budget cannot be met."""
    with mock.patch.multiple(
        tuning,
        TAIL_TOKENS=setting.tail_tokens,
        SHED_ABOVE=setting.shed_above,
        SHED_TO=setting.shed_to,
    ):
        options = Options(model=model, budget_tokens=setting.budget_tokens)
        try:
            return replay(body, options, Settings(budget_tokens=None))
        except CannotCompactError:
            return None


def totals(results: list[Replay | None]) -> dict:
    done = [result for result in results if result]
    row = {"conversations": len(done), "calls": sum(result.calls for result in done)}
    for name in STRATEGIES:
        bills = [getattr(result, name) for result in done]
        row[name] = {
            "usd": round(sum(bill.total_usd for bill in bills), 2),
            "uncached_usd": round(sum(bill.uncached_total_usd for bill in bills), 2),
            "cuts": sum(bill.compactions for bill in bills),
            "last_in_view": round(fmean(bill.last_in_view for bill in bills), 3),
        }
    row["losses_to_text"] = sum(r.snapcompact.total_usd > r.text.total_usd for r in done)
    return row


def show(title: str, rows: dict[str, dict]) -> None:
    print_table(
        [title, "Runs", "Text", "Summaries", "In view", "snapcompact", "In view", "Cuts", "Losses"],
        (
            [
                label,
                str(row["conversations"]),
                dollars(row["text"]["usd"]),
                dollars(row["summaries"]["usd"]),
                f"{row['summaries']['last_in_view']:.0%}",
                dollars(row["snapcompact"]["usd"]),
                f"{row['snapcompact']['last_in_view']:.0%}",
                str(row["snapcompact"]["cuts"]),
                str(row["losses_to_text"]),
            ]
            for label, row in rows.items()
        ),
    )
    say()


def main() -> None:
    bodies = {name: load(name) for name in LONG_CONVERSATIONS}
    settings = list(dict.fromkeys([DEFAULT, *(s for sweep in SWEEPS.values() for s in sweep)]))
    jobs = [(model, name) for model in MODELS for name in bodies]
    runs = {}
    with progress("Replaying") as on_progress:
        for done, (model, name) in enumerate(jobs, 1):
            runs |= {(model, name, s): run(bodies[name], model, s) for s in settings}
            on_progress(done, len(jobs))

    results: dict[str, dict] = {}
    for model in MODELS:
        each = {name: totals([runs[model, name, DEFAULT]]) for name in bodies}
        tables = {"defaults": each | {"all": totals([runs[model, n, DEFAULT] for n in bodies])}}
        for title, sweep in SWEEPS.items():
            tables[title] = {
                " ".join(map(str, asdict(s).values())): totals([runs[model, n, s] for n in bodies])
                for s in sweep
            }
        results[model] = tables
        for title, rows in tables.items():
            show(f"{model}: {title}", rows)
    say("A sweep's label is: budget, tail, shed above, shed to. Losses: runs dearer than text.")
    RESULTS.write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    main()
