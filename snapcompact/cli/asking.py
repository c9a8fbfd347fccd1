"""Options and steps shared by the commands that put questions to a model."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol, TypeVar

import typer

from snapcompact.apis import Api
from snapcompact.cli.inputs import read_file
from snapcompact.cli.terminal import complain, counted, progress, say
from snapcompact.errors import InvalidInputError, TooLargeError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from snapcompact.calibration.filler import Said
    from snapcompact.calibration.reader import Prompt, Reader
    from snapcompact.calibration.trials import PageKey, Trial
    from snapcompact.calibration.vendors import Usage
    from snapcompact.models import Profile

MAX_COST_USD = 10.0

Model = Annotated[str | None, typer.Option(help="The model, or for `export` whose grid to use.")]
ApiName = Annotated[Api | None, typer.Option(help="Default: the model's own.")]
BaseUrl = Annotated[
    str | None, typer.Option(help="Another server. One that ends in /v1 is asked as OpenAI Chat.")
]
KeyEnv = Annotated[
    str | None, typer.Option(help="The environment variable with the key for --base-url.")
]
MaxCost = Annotated[float, typer.Option(min=0, help="Stop at this many US dollars.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending.")]
PageSize = Annotated[str | None, typer.Option(help="Such as 1568x784. Default: the model's page.")]
Seed = Annotated[int, typer.Option(help="Another seed gives other pages and values.")]
Filler = Annotated[
    Path | None, typer.Option(help="Your own text or agent log, in place of a made-up session.")
]
TasksOut = Annotated[Path, typer.Option("--out", help="The reader's folder.")]
KeyOut = Annotated[Path, typer.Option("--key", help="Where the answers go, outside --out.")]
ResultsOut = Annotated[Path, typer.Option("--out", help="The folder for results and the plot.")]
KeysIn = Annotated[
    list[Path], typer.Option("--key", metavar="FILE", help="From `export`. Repeat it to pool.")
]
AnswersIn = Annotated[
    list[Path], typer.Argument(help="JSON files of id -> answer, or folders with answers.json.")
]


class _HasAnswers(Protocol):
    @property
    def answers(self) -> Mapping[str, object]: ...


Task = TypeVar("Task", bound=_HasAnswers)


def names(options: Sequence[str]) -> list[str]:
    """An option may be repeated, or hold several names with commas between."""
    return list(dict.fromkeys(name.strip() for option in options for name in option.split(",")))


def refuse_options_before_subcommand(context: typer.Context) -> None:
    sources = map(context.get_parameter_source, context.params)
    if any(source and source.name == "COMMANDLINE" for source in sources):
        raise InvalidInputError(f"put the options after `{context.invoked_subcommand}`")


def find_profile(model: str | None) -> "Profile":
    from snapcompact.models import profile_for
    from snapcompact.settings import Settings

    return profile_for(model, models_file=Settings.from_env().models_file)


def own_text(file: Path | None) -> "list[Said] | None":
    from snapcompact.calibration.filler import from_source
    from snapcompact.settings import Settings

    return from_source(read_file(file, Settings.from_env(), strict_json=False)) if file else None


def open_reader(
    model: str | None,
    out: Path,
    *,
    api: Api | None,
    base_url: str | None,
    key_env: str | None,
    max_cost: float,
) -> "Reader":
    from snapcompact.calibration.reader import Reader

    if not model:
        raise InvalidInputError("name a --model to ask, or use `export` for a reader with no API")
    return Reader(
        find_profile(model),
        cache_dir=out / "cache",
        max_cost_usd=max_cost,
        api=api,
        base_url=base_url,
        key_env=key_env,
    )


def uncached(reader: "Reader", prompts: "Sequence[Prompt]") -> "list[Usage]":
    return [reader.expected_usage(prompt) for prompt in prompts if not reader.cached(prompt)]


def agree_to_cost(reader: "Reader", calls: "Sequence[Usage]", *, yes: bool) -> None:
    """Shows what the calls still to be made should cost. Only a terminal is asked to confirm."""
    if not calls:
        say("Every answer is cached; no call is needed.")
        return
    reader.prepare()
    cost_usd = reader.cost_usd(calls)
    tokens = sum(call.input_tokens for call in calls)
    allowance = sum(call.output_tokens for call in calls)
    say(
        f"{counted(len(calls), 'call')} to {reader.profile.name}: about {tokens:,} tokens in, "
        f"and an assumed {allowance:,} out, thinking included."
    )
    if cost_usd is None:
        complain("this model has no listed price, so --max-cost cannot hold", level="warning")
    elif cost_usd > reader.max_cost_usd:
        raise TooLargeError(
            f"the expected cost of ${cost_usd:.2f} is over the cap of ${reader.max_cost_usd:.2f}; "
            "ask for less, or raise --max-cost"
        )
    else:
        say(f"Expected cost: ${cost_usd:.2f}. Cap: ${reader.max_cost_usd:.2f}.")
    if not yes and sys.stdin.isatty():
        typer.confirm("Go on?", abort=True)


def ask_trials(reader: "Reader", trials: "Sequence[Trial]") -> "tuple[dict[str, str], list[Usage]]":
    from snapcompact.calibration.reader import run_all

    def on_interrupt() -> None:
        complain("waiting to save the answers under way, which are paid for", level="note")

    prompts = [trial.prompt for trial in trials]
    with progress("Asking") as on_progress:
        replies = run_all(reader.ask, prompts, on_progress, on_interrupt=on_interrupt)
    answers = answers_in([trial.key for trial in trials], [reply.text for reply in replies])
    return answers, [reply.usage for reply in replies]


def answers_in(tasks: Sequence[Task], replies: Sequence[str]) -> dict[str, str]:
    from snapcompact.calibration.answers import answers_to

    answers: dict[str, str] = {}
    for task, reply in zip(tasks, replies, strict=True):
        answers |= answers_to(task.answers, reply)
    _warn_missing(tasks, answers)
    return answers


def export(tasks: "Mapping[str, Prompt]", out: Path, key: "BaseModel", key_path: Path) -> None:
    from snapcompact.calibration.answers import write_key, write_task

    write_key(key_path, key, apart_from=out)
    for name, prompt in tasks.items():
        write_task(out / name, prompt)
    say(f"Wrote {counted(len(tasks), 'task')} to {out}, and the key to {key_path}.")
    say("Give a reader a task's prompt.txt and pages. Save its reply there as answers.json.")


def answered_pages(
    key_paths: Sequence[Path], answer_paths: Sequence[Path]
) -> "tuple[str, list[PageKey], dict[str, str]]":
    """The model that the pages were made for, the pages that were read, and the answers."""
    from snapcompact.calibration.answers import read_key
    from snapcompact.calibration.trials import Key

    keys = [read_key(path, Key) for path in key_paths]
    if len({key.model for key in keys}) > 1:
        raise InvalidInputError("the keys are for different models; score each model by itself")
    pages = {name: page for key in keys for name, page in key.pages.items()}
    return keys[0].model, *answered(list(pages.values()), answer_paths)


def answered(tasks: Sequence[Task], paths: Sequence[Path]) -> tuple[list[Task], dict[str, str]]:
    """Leaves out the tasks that nobody has answered."""
    from snapcompact.calibration.answers import read_answers

    answers = read_answers(paths, (name for task in tasks for name in task.answers))
    read = [task for task in tasks if answers.keys() & task.answers.keys()]
    if unread := len(tasks) - len(read):
        complain(f"{counted(unread, 'task')} had no answers and went unscored", level="warning")
    _warn_missing(read, answers)
    return read, answers


def _warn_missing(tasks: Sequence[Task], answers: Mapping[str, str]) -> None:
    if count := sum(len(task.answers) for task in tasks) - len(answers):
        complain(
            f"{counted(count, 'question')} got no answer: scored as abstained", level="warning"
        )
