"""The font sweep: transcription and identifier recall against pixels per character.

python -m bench.sweep --help
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer
from matplotlib.figure import Figure
from rapidfuzz.distance import Levenshtein

from snapcompact.calibration.answers import abstains
from snapcompact.calibration.results import write_json
from snapcompact.calibration.scoring import wilson
from snapcompact.calibration.trials import PageKey, Setup, Trial, sheet_for
from snapcompact.calibration.vendors import total_usage
from snapcompact.cli import asking, run_app
from snapcompact.cli.terminal import print_table, say
from snapcompact.models import Profile
from snapcompact.renderer import Look

STYLES = "8x13,6x10,5x8,5x7,4x6,large,clear,compact,dense"
RESULTS = Path("out/sweep")
KINDS = ["passage"] * 3 + ["name"] * 20
ARTICLE_CLIFF_PX2 = (35, 40)

Styles = Annotated[str, typer.Option(help="Style names, with commas between.")]
Ink = Annotated[str, typer.Option(help="black or sentence.")]
Pages = Annotated[int, typer.Option(min=1, max=100, help="Pages for each style.")]

app = typer.Typer(add_completion=False)


@app.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    model: asking.Model = None,
    styles: Styles = STYLES,
    ink: Ink = "black",
    pages: Pages = 1,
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
    """Have a model copy passages and identifiers from a full page of each style."""
    if context.invoked_subcommand:
        asking.refuse_options_before_subcommand(context)
        return
    reader = asking.open_reader(
        model, out, api=api, base_url=base_url, key_env=key_env, max_cost=max_cost
    )
    trials = _trials(_setup(reader.profile, page_size, seed, file), styles, ink, pages)
    asking.agree_to_cost(reader, asking.uncached(reader, [t.prompt for t in trials]), yes=yes)
    answers, usages = asking.ask_trials(reader, trials)
    bill = {"usage": asdict(total_usage(usages)), "cost_usd": reader.cost_usd(usages)}
    _report(reader.profile.name, [trial.key for trial in trials], answers, out, **bill)


@app.command()
def export(
    out: asking.TasksOut,
    key: asking.KeyOut,
    model: asking.Model = None,
    styles: Styles = STYLES,
    ink: Ink = "black",
    pages: Pages = 1,
    seed: asking.Seed = 0,
    file: asking.Filler = None,
    page_size: asking.PageSize = None,
) -> None:
    """Write pages and questions for a reader with no API."""
    setup = _setup(asking.find_profile(model), page_size, seed, file)
    trials = _trials(setup, styles, ink, pages)
    asking.export({trial.name: trial.prompt for trial in trials}, out, setup.key(trials), key)


@app.command()
def score(answers: asking.AnswersIn, key: asking.KeysIn, out: asking.ResultsOut = RESULTS) -> None:
    """Score a reader's answers against the key from `export`."""
    _report(*asking.answered_pages(key, answers), out)


def similarity(given: str, expected: str) -> float:
    """One minus the edit distance over the longer length. A row's end may be read as any space."""
    if abstains(given):
        return 0.0
    return Levenshtein.normalized_similarity(" ".join(given.split()), expected)


def _setup(profile: Profile, page_size: str | None, seed: int, file: Path | None) -> Setup:
    return Setup(profile, sheet_for(profile, page_size), seed, asking.own_text(file))


def _trials(setup: Setup, styles: str, ink: str, pages: int) -> list[Trial]:
    # Unfolded, so that a page's area is shared only among characters that are on it.
    looks = [Look(style, ink, fold=False) for style in asking.names([styles])]
    return [setup.trial(look, page, KINDS) for look in looks for page in range(pages)]


def _row(pages: Sequence[PageKey], answers: Mapping[str, str]) -> dict:
    marked = [
        (kind, answers.get(name, "").strip(), expected)
        for page in pages
        for name, (kind, expected) in page.answers.items()
    ]
    copies = [similarity(given, expected) for kind, given, expected in marked if kind == "passage"]
    names = [given == expected for kind, given, expected in marked if kind == "name"]
    chars = sum(page.source_chars for page in pages)
    return {
        "style": pages[0].look.style,
        "ink": pages[0].look.ink,
        "px2_per_char": round(sum(page.size_px[0] * page.size_px[1] for page in pages) / chars, 1),
        "chars_per_token": round(chars / sum(page.image_tokens for page in pages), 1),
        "passages": len(copies),
        "similarity": round(statistics.fmean(copies), 3) if copies else 0,
        "identifiers": len(names),
        "recalled": sum(names),
        "recall_interval": [round(end, 3) for end in wilson(sum(names), len(names))],
    }


def _report(
    model: str, pages: Sequence[PageKey], answers: Mapping[str, str], out: Path, **more: object
) -> None:
    looks = dict.fromkeys(page.look for page in pages)
    rows = [_row([page for page in pages if page.look == look], answers) for look in looks]
    rows.sort(key=lambda row: -row["px2_per_char"])
    write_json(out / "results.json", {"model": model, "styles": rows, **more})
    _plot(rows).savefig(out / "sweep.png", dpi=110)
    cells = (
        "{style} {ink}|{px2_per_char}|{chars_per_token}|{similarity:.3f}|{recalled}/{identifiers}"
    )
    print_table(
        ["Style", "px²/char", "Chars/token", "Transcription", "Identifiers"],
        (cells.format(**row).split("|") for row in rows),
    )
    fixed = [row for row in rows if _is_fixed_cell(row)]
    drops = [
        (a["similarity"] - b["similarity"], a["style"], b["style"]) for a, b in pairwise(fixed)
    ]
    if drops and max(drops)[0] > 0:
        say("\nSteepest fall among the fixed cells: {:.2f}, from {} to {}.".format(*max(drops)))
    say(f"results.json and sweep.png are in {out}.")


def _is_fixed_cell(row: dict) -> bool:
    return row["style"][0].isdigit()


def _plot(rows: Sequence[dict]) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels = {
        "Transcription similarity": lambda row: row["similarity"],
        "Identifier recall": lambda row: row["recalled"] / max(1, row["identifiers"]),
    }
    for axes, (title, value) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.axvspan(*ARTICLE_CLIFF_PX2, color="0.9", label="the article's cliff")
        for label, is_fixed in (("fixed cells", True), ("proportional", False)):
            own = [row for row in rows if _is_fixed_cell(row) == is_fixed]
            axes.plot(
                [row["px2_per_char"] for row in own], list(map(value, own)), "o-", label=label
            )
            for row in own:
                point, offset = (row["px2_per_char"], value(row)), (3, -12 if is_fixed else 5)
                axes.annotate(row["style"], point, offset, textcoords="offset points", fontsize=8)
        axes.set(title=title, xlabel="Page area per character, px²", ylim=(-0.08, 1.1))
    axes.legend(loc="lower right")
    return figure


if __name__ == "__main__":
    run_app(app)
