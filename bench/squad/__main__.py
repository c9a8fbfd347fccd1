"""python -m bench.squad --help"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bench.squad import data as squad
from bench.squad.metrics import summarise
from bench.squad.report import report
from bench.squad.techniques import Key, Task, ask, calls_to_make, tasks_for
from snapcompact.calibration.answers import read_key, read_text
from snapcompact.calibration.reader import Prompt, run_all
from snapcompact.calibration.trials import sheet_for
from snapcompact.calibration.vendors import total_usage
from snapcompact.cli import asking, run_app
from snapcompact.cli.terminal import counted, progress, say
from snapcompact.errors import InvalidInputError
from snapcompact.models import Profile

GRID = "none,text,handoff,compact,img-dense,img-6x10-sent,img-5x8-bw"
RESULTS = Path("out/squad")
NOTE_FILE = "note.txt"

Data = Annotated[Path | None, typer.Option(help="A file in SQuAD v1.1's format.")]
Techniques = Annotated[
    str, typer.Option(help="none, text, handoff, compact, img-STYLE-sent, img-STYLE-bw")
]
Limit = Annotated[int | None, typer.Option(min=1, help="Questions for each technique.")]
ChunkChars = Annotated[
    int | None, typer.Option(min=1, help="Give every technique the same chunks and questions.")
]

app = typer.Typer(add_completion=False)


@app.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    data: Data = None,
    model: asking.Model = None,
    techniques: Techniques = GRID,
    limit: Limit = None,
    chunk_chars: ChunkChars = None,
    page_size: asking.PageSize = None,
    out: asking.ResultsOut = RESULTS,
    api: asking.ApiName = None,
    base_url: asking.BaseUrl = None,
    key_env: asking.KeyEnv = None,
    max_cost: asking.MaxCost = asking.MAX_COST_USD,
    yes: asking.Yes = False,
) -> None:
    """Ask a model SQuAD questions over text, summaries and pages."""
    if context.invoked_subcommand:
        asking.refuse_options_before_subcommand(context)
        return
    reader = asking.open_reader(
        model, out, api=api, base_url=base_url, key_env=key_env, max_cost=max_cost
    )
    tasks = _tasks(data, techniques, reader.profile, page_size, chunk_chars, limit)
    asking.agree_to_cost(
        reader, [c for task in tasks for c in calls_to_make(reader, task)], yes=yes
    )
    with progress("Asking") as on_progress:
        outcomes = run_all(lambda task: ask(reader, task), tasks, on_progress)
    keys = [task.key for task in tasks]
    rows = _rows(keys, asking.answers_in(keys, [outcome.text for outcome in outcomes]))
    for technique, row in rows.items():
        own = [o for t, o in zip(tasks, outcomes, strict=True) if t.key.technique == technique]
        usages = [usage for outcome in own for usage in outcome.usages]
        row |= {"usage": asdict(total_usage(usages)), "cost_usd": reader.cost_usd(usages)}
        if technique == "compact":
            row["chunks_compacted_by_vendor"] = native = sum(outcome.by_vendor for outcome in own)
            say(f"compact: {native} of {len(own)} chunks by the vendor's method, else a summary.")
    report(reader.profile.name, rows, out)


@app.command()
def export(
    out: asking.TasksOut,
    key: asking.KeyOut,
    data: Data = None,
    model: asking.Model = None,
    techniques: Techniques = GRID,
    limit: Limit = None,
    chunk_chars: ChunkChars = None,
    page_size: asking.PageSize = None,
) -> None:
    """Write tasks for a reader with no API. Run it again once the notes are written."""
    profile = asking.find_profile(model)
    tasks = _tasks(data, techniques, profile, page_size, chunk_chars, limit)
    prompts: dict[str, Prompt] = {}
    for task in tasks:
        if not task.has_two_stages:
            prompts[task.name] = task.first
            continue
        prompts[f"write-{task.name}"] = task.first
        if (note := out / f"write-{task.name}" / NOTE_FILE).exists():
            prompts[task.name] = task.after_note(read_text(note))
    keys = {task.name: task.key for task in tasks}
    asking.export(prompts, out, Key(model=profile.name, tasks=keys), key)
    if waiting := len(keys.keys() - prompts.keys()):
        say(
            f"Waiting for {counted(waiting, 'note')}: save the reply to each write-* task as "
            f"{NOTE_FILE} instead, then run this command again for its questions."
        )


@app.command()
def score(answers: asking.AnswersIn, key: asking.KeysIn, out: asking.ResultsOut = RESULTS) -> None:
    """Score a reader's answers against the key from `export`."""
    keys = [read_key(path, Key) for path in key]
    tasks = {name: task for each in keys for name, task in each.tasks.items()}
    report(keys[0].model, _rows(*asking.answered(list(tasks.values()), answers)), out)


def _tasks(
    data: Path | None,
    techniques: str,
    profile: Profile,
    page_size: str | None,
    chunk_chars: int | None,
    limit: int | None,
) -> list[Task]:
    if not data:
        raise InvalidInputError("give --data, a file in SQuAD v1.1's format")
    paragraphs, sheet = squad.load(data), sheet_for(profile, page_size)
    return [
        task
        for name in asking.names([techniques])
        for task in tasks_for(
            name, paragraphs, profile, sheet, chunk_chars=chunk_chars, limit=limit
        )
    ]


def _rows(tasks: list, answers: dict[str, str]) -> dict[str, dict]:
    return {
        technique: summarise([task for task in tasks if task.technique == technique], answers)
        for technique in dict.fromkeys(task.technique for task in tasks)
    }


if __name__ == "__main__":
    run_app(app)
