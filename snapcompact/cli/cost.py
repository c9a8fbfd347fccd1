"""`snapcompact cost`"""

import re
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snapcompact.cli import inputs
from snapcompact.cli.chart import chart
from snapcompact.cli.terminal import (
    change,
    counted,
    dollars,
    print_json,
    print_table,
    progress,
    say,
)
from snapcompact.errors import InvalidInputError

if TYPE_CHECKING:
    from snapcompact.replay import Replay

_SIZE = re.compile(r"([1-9]\d{0,5})[x×]([1-9]\d{0,5})", re.IGNORECASE)


def cost(
    subject: Annotated[
        str,
        typer.Argument(
            help="An image size such as 1920x1080, a text file, or a request or agent's log "
            "to replay; - reads standard input."
        ),
    ],
    model: Annotated[
        str | None, typer.Option(help="Default: a conversation's own; otherwise every model.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=1, help="Replay with this many tokens. Default: the proxy's.")
    ] = None,
    keep_recent: inputs.KeepRecent = None,
    style: inputs.Style = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Price an image or a text on each model, or replay a conversation's bill."""
    from snapcompact.compaction import Options
    from snapcompact.models import all_profiles
    from snapcompact.replay import quotes, replay
    from snapcompact.settings import Settings

    settings = Settings.from_env()
    size = _SIZE.fullmatch(subject)
    source = "" if size else inputs.read_file(Path(subject), settings, strict_json=True)
    if not isinstance(source, str):
        options = Options(
            model=model, budget_tokens=budget, keep_recent_tokens=keep_recent, style=style
        )
        with progress("Replaying") as on_progress:
            result = replay(source, options, settings, on_progress=on_progress)
        print_json(result.to_dict()) if as_json else _print_replay(result)
        return
    if budget or keep_recent is not None:
        raise InvalidInputError("--budget and --keep-recent need a request or an agent's log")

    profiles = all_profiles(models_file=settings.models_file)
    names = [model] if model else [each.name for each in profiles if each.known and each.vision]
    if size:
        rows = quotes.for_image(int(size[1]), int(size[2]), names, settings)
    else:
        with progress("Typesetting") as on_progress:
            rows = quotes.for_text(source, names, settings, style=style, on_progress=on_progress)
    if as_json:
        print_json({"models": rows})
    else:
        (_print_image if size else _print_text)(rows)
        say("\nDollars are list prices for one uncached call.")


def _print_image(rows: list[dict[str, Any]]) -> None:
    print_table(
        ["Model", "Seen as (px)", "Tokens", "Cost"],
        (
            [r["model"], "{}x{}".format(*r["seen_px"]), f"{r['tokens']:,}", dollars(r["usd"])]
            for r in rows
        ),
    )


def _print_text(rows: list[dict[str, Any]]) -> None:
    print_table(
        ["Model", "Style", "Pages", "Text tokens", "Image tokens", "Change", "As text", "As pages"],
        (
            [
                row["model"],
                row["style"],
                *(f"{row[key]:,}" for key in ("pages", "tokens_as_text", "tokens_as_pages")),
                change(row["tokens_as_text"], row["tokens_as_pages"]),
                dollars(row["usd_as_text"]),
                dollars(row["usd_as_pages"]),
            ]
            for row in rows
        ),
    )


def _print_replay(result: "Replay") -> None:
    bills = {
        "Plain text (t)": result.text,
        "Summaries (s)": result.summaries,
        "snapcompact (#)": result.snapcompact,
    }
    say(
        f"{counted(result.calls, 'call')} to {result.model}, with a budget of "
        f"{result.budget_tokens:,} tokens and {result.style} pages.\n"
    )
    print_table(
        ["", "Bill", "Overhead", "No cache", "Cuts", "Peak tokens", "In view"],
        (
            [
                name,
                *map(dollars, (bill.total_usd, bill.overhead_usd, bill.uncached_total_usd)),
                f"{bill.compactions:,}",
                f"{bill.peak_tokens:,}",
                f"{bill.last_in_view:.0%}",
            ]
            for name, bill in bills.items()
        ),
    )
    say(f"\n{chart({name[-2]: bill.cumulative_usd for name, bill in bills.items()})}\n")
    for sentence in _verdict(result):
        say(fill(sentence, 80))
    say("\nOverhead: the part of the bill for writing summaries or reading pages.")
    say("In view: the share of the history that the last call sees word for word.\nAssumptions:")
    for assumption in result.assumptions:
        say(fill(assumption, 80, initial_indent="- ", subsequent_indent="  "))


def _verdict(result: "Replay") -> list[str]:
    ours, text, summaries = result.snapcompact, result.text, result.summaries
    if not ours.compactions:
        return [
            "The conversation never passes the budget, so snapcompact changes nothing.",
            "Try a lower --budget.",
        ]
    sentences = []
    for name, other in (("plain text", text), ("summaries", summaries)):
        outcome = "loses to" if ours.total_usd > other.total_usd else "beats"
        sentences.append(
            f"snapcompact {outcome} {name} by {dollars(abs(ours.total_usd - other.total_usd))}: "
            f"it costs {change(other.total_usd, ours.total_usd)}."
        )
    if text.peak_tokens > result.window_tokens:
        sentences.append(
            f"Plain text is priced as if it fitted the window of {result.window_tokens:,} tokens; "
            "it would be refused."
        )
    return sentences
