"""`snapcompact calibrate`"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from snapcompact.cli import asking
from snapcompact.cli.terminal import complain, print_table, say, say_wrapped

if TYPE_CHECKING:
    from snapcompact.calibration.scoring import Score
    from snapcompact.models import Profile
    from snapcompact.renderer import Look

LADDER = "dense,compact,clear,large"
RESULTS = Path("calibration")

Styles = Annotated[
    list[str] | None, typer.Option("--style", metavar="NAMES", help=f"Default: {LADDER}.")
]
Inks = Annotated[
    list[str] | None,
    typer.Option(
        "--ink", metavar="NAMES", help="black, sentence or black,sentence. Default: the model's."
    ),
]
Repeat = Annotated[bool, typer.Option("--repeat", help="Draw each row twice.")]
Fold = Annotated[bool, typer.Option(help="Draw repeated lines once.")]
Pages = Annotated[int, typer.Option(min=1, max=100, help="Pages for each style and ink.")]
Values = Annotated[int, typer.Option(min=1, max=120, help="Values planted on each page.")]
Mix = Annotated[
    Literal["all", "random"], typer.Option(help="Every kind of value, or mostly random strings.")
]

app = typer.Typer()


@app.callback(invoke_without_command=True)
def calibrate(
    context: typer.Context,
    model: asking.Model = None,
    style: Styles = None,
    ink: Inks = None,
    repeat: Repeat = False,
    fold: Fold = True,
    pages: Pages = 5,
    values: Values = 24,
    mix: Mix = "all",
    seed: asking.Seed = 0,
    file: asking.Filler = None,
    page_size: asking.PageSize = None,
    out: asking.ResultsOut = RESULTS,
    api: asking.ApiName = None,
    base_url: asking.BaseUrl = None,
    key_env: asking.KeyEnv = None,
    max_cost: asking.MaxCost = asking.MAX_COST_USD,
    yes: asking.Yes = False,
) -> None:
    """Find the densest style that a model reads exactly."""
    if context.invoked_subcommand:
        asking.refuse_options_before_subcommand(context)
        return
    from snapcompact.calibration import scoring
    from snapcompact.calibration.trials import Setup, sheet_for
    from snapcompact.calibration.vendors import total_usage

    reader = asking.open_reader(
        model, out, api=api, base_url=base_url, key_env=key_env, max_cost=max_cost
    )
    profile = reader.profile
    setup = Setup(profile, sheet_for(profile, page_size), seed, asking.own_text(file))
    looks = _looks(profile, style, ink, repeat=repeat, fold=fold)
    trials = setup.trials(looks, pages=pages, values=values, mix=mix)
    prompts, first_page = [trial.prompt for trial in trials], trials[0].prompt.pages[0]
    calls = asking.uncached(reader, [*reader.bill_prompts(first_page), *prompts])
    asking.agree_to_cost(reader, calls, yes=yes)

    bill = reader.check_bill(first_page)
    say(f"A page was billed {bill.billed_tokens:,} tokens; we expect {bill.expected_tokens:,}.")
    if not bill.agrees:
        complain(
            "the bill differs from the profile, and a lower one suggests that pages are shrunk; "
            "try a smaller --page-size, then set it in your models file",
            level="warning",
        )
    answers, usages = asking.ask_trials(reader, trials)
    usage = total_usage(usages)
    say(
        f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out, of which "
        f"{usage.thinking_tokens:,} thinking."
    )
    _report(
        profile.name,
        scoring.score([trial.key for trial in trials], answers),
        out,
        usage=asdict(usage),
        cost_usd=reader.cost_usd(usages),
        bill=asdict(bill) | {"agrees": bill.agrees},
    )


@app.command()
def export(
    out: asking.TasksOut,
    key: asking.KeyOut,
    model: asking.Model = None,
    style: Styles = None,
    ink: Inks = None,
    repeat: Repeat = False,
    fold: Fold = True,
    pages: Pages = 5,
    values: Values = 24,
    mix: Mix = "all",
    seed: asking.Seed = 0,
    file: asking.Filler = None,
    page_size: asking.PageSize = None,
) -> None:
    """Write pages and questions for a reader with no API."""
    from snapcompact.calibration.trials import Setup, sheet_for

    profile = asking.find_profile(model)
    setup = Setup(profile, sheet_for(profile, page_size), seed, asking.own_text(file))
    looks = _looks(profile, style, ink, repeat=repeat, fold=fold)
    trials = setup.trials(looks, pages=pages, values=values, mix=mix)
    asking.export({trial.name: trial.prompt for trial in trials}, out, setup.key(trials), key)


@app.command()
def score(answers: asking.AnswersIn, key: asking.KeysIn, out: asking.ResultsOut = RESULTS) -> None:
    """Score a reader's answers against the key from `export`."""
    from snapcompact.calibration import scoring

    model, pages, given = asking.answered_pages(key, answers)
    _report(model, scoring.score(pages, given), out)


def _looks(
    profile: "Profile", styles: list[str] | None, inks: list[str] | None, **options: bool
) -> "list[Look]":
    from snapcompact.renderer import Look

    return [
        Look(style, ink, **options)  # type: ignore[arg-type]  # Look checks the ink.
        for style in asking.names(styles or [LADDER])
        for ink in asking.names(inks or [profile.ink])
    ]


def _report(model: str, scores: "Sequence[Score]", out: Path, **more: Any) -> None:
    from snapcompact.calibration import scoring
    from snapcompact.calibration.results import OVERRIDE_FILE, write_results

    def share(count: int, total: int) -> str:
        low, high = scoring.wilson(count, total)
        return f"{count}/{total}\n{count / (total or 1):.1%}\n({100 * low:.1f}-{100 * high:.1f})"

    write_results(out, model, scores, **more)
    print_table(
        ["Look", "Chars/token", "Exact", "Wrong", "Abstained", "Invented"],
        (
            [
                scoring.look_name(each.look),
                f"{each.chars_per_token:.1f}",
                *(share(count, each.values.total) for count in asdict(each.values).values()),
                share(each.invented, each.never_stated),
            ]
            for each in scores
        ),
    )
    say("\nIn brackets: 95% intervals. By kind, exact/wrong/abstained:")
    for each in scores:
        kinds = sorted(each.by_kind.items())
        counts = ", ".join(f"{kind} {t.exact}/{t.wrong}/{t.abstained}" for kind, t in kinds)
        say_wrapped(counts, label=f"  {scoring.look_name(each.look)}: ")
    say(f"\nResults and a plot are in {out}.")
    if best := scoring.densest_passing(scores):
        say(f"Densest that passes: {scoring.look_name(best.look)}. To make it {model}'s default,")
        say(f"set SNAPCOMPACT_MODELS_FILE to {(out / OVERRIDE_FILE).resolve()}")
        say("or copy its entry to the models file that you have.")
    else:
        say(
            f"No default to suggest. That takes {scoring.MIN_VALUES} or more values, "
            f"{scoring.MIN_EXACT:.0%} exact and at most {scoring.MAX_INVENTED:.0%} invented, "
            "without --repeat or --no-fold."
        )
