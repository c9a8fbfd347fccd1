"""`snapcompact cost`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snapcompact.cli import inputs
from snapcompact.cli.chart import chart
from snapcompact.cli.terminal import (
    change,
    complain,
    counted,
    dollars,
    print_json,
    print_table,
    progress,
    say,
    say_wrapped,
)
from snapcompact.errors import InvalidInputError

if TYPE_CHECKING:
    from snapcompact.replay import Replay
    from snapcompact.settings import Settings

_SIZE = re.compile(r"([1-9]\d{0,5})[x×]([1-9]\d{0,5})", re.IGNORECASE)
_TEXT_HEADINGS = [
    "Model",
    "Style",
    "Pages",
    "Text\ntokens",
    "Image\ntokens",
    "Change",
    "As text",
    "As pages",
]


def cost(
    subject: Annotated[
        str,
        typer.Argument(
            help="An image, or its size such as 1920x1080; a text file; or a request or agent's "
            "log to replay. - reads standard input."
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
    from snapcompact.models import all_profiles, profile_for
    from snapcompact.replay import quotes, replay
    from snapcompact.settings import Settings

    settings = Settings.from_env()
    source = _read(subject, settings)
    if isinstance(source, dict):
        options = Options(
            model=model or _priced_stand_in(source),
            budget_tokens=budget,
            keep_recent_tokens=keep_recent,
            style=style,
        )
        with progress("Replaying") as on_progress:
            result = replay(source, options, settings, on_progress=on_progress)
        print_json(result.to_dict()) if as_json else _print_replay(result)
        return
    if budget or keep_recent is not None:
        raise InvalidInputError("--budget and --keep-recent need a request or an agent's log")
    if style and not isinstance(source, str):
        raise InvalidInputError("--style needs a text or a conversation")

    if model and not profile_for(model, models_file=settings.models_file).known:
        complain(f"{model} is not a known model, so its tokens are a guess", level="note")
    profiles = all_profiles(models_file=settings.models_file)
    names = [model] if model else [each.name for each in profiles if each.known and each.vision]
    if isinstance(source, str):
        with progress("Typesetting") as on_progress:
            rows = quotes.for_text(source, names, settings, style=style, on_progress=on_progress)
    else:
        rows = quotes.for_image(*source, names, settings)
    if as_json:
        print_json({"models": rows})
    else:
        (_print_text if isinstance(source, str) else _print_image)(rows)
        say()
        say_wrapped("Dollars are list prices for one uncached call.")


def _priced_stand_in(request: dict[str, Any]) -> str | None:
    """Logs often name a gateway's alias. None where the request's own model will do."""
    from snapcompact.models import DEFAULT_MODEL
    from snapcompact.models.prices import price

    own = request.get("model")
    if not isinstance(own, str) or price(own, input_tokens=1) is not None:
        return None
    complain(
        f"{own} has no listed price, so this is the bill for {DEFAULT_MODEL}; see --model",
        level="note",
    )
    return DEFAULT_MODEL


def _read(subject: str, settings: "Settings") -> tuple[int, int] | str | dict[str, Any]:
    """An image's size, a text or a request."""
    from pybase64 import b64encode_as_string

    from snapcompact.formats.media import image_size

    if size := _SIZE.fullmatch(subject):
        return int(size[1]), int(size[2])
    file = Path(subject)
    data = inputs.read_bytes(file, settings)
    try:
        return inputs.parse(file, data, strict_json=True)
    except InvalidInputError:
        if size_px := image_size(b64encode_as_string(data)):
            return size_px
        raise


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
        _TEXT_HEADINGS,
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
    say_wrapped(
        f"{counted(result.calls, 'call')} to {result.model}, with a budget of "
        f"{result.budget_tokens:,} tokens and {result.style} pages."
    )
    say()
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
        say_wrapped(sentence)
    say()
    say_wrapped("Overhead: the part of the bill for writing summaries or reading pages.")
    say_wrapped("In view: the share of the history that the last call sees word for word.")
    say("Assumptions:")
    for assumption in result.assumptions:
        say_wrapped(assumption, label="- ")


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
