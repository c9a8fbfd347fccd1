"""The `snapcompact` command. Each sub-command imports what it needs when it runs."""

import atexit
import gc
import io
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from snapcompact.cli import calibrate, compact, cost, mcp, models, recall, render, run, serve
from snapcompact.cli.terminal import complain, say
from snapcompact.errors import SnapcompactError

# By the error's HTTP status. Anything else exits with 1.
EXIT_CODES = {400: 2, 404: 3, 413: 4, 422: 4, 503: 5}
_OPTIONS: dict[str | None, str] = {
    "budget_tokens": "--budget",
    "max_images": "--max-images",
    "max_request_bytes": "--max-request-bytes",
}
_ALLOCATIONS_PER_COLLECTION = 50_000
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    render.render,
    compact.compact,
    recall.recall,
    cost.cost,
    models.models,
    serve.serve,
    mcp.mcp,
):
    app.command()(command)
# What follows the agent's name is the agent's own.
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.add_typer(calibrate.app, name="calibrate")


@app.callback(invoke_without_command=True, context_settings=_HELP)
def snapcompact(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Draw logs and the old turns of LLM agents as dense PNG pages that vision models read."""
    if version:
        from importlib import metadata

        say(f"snapcompact {metadata.version('snapcompact')}")
        raise typer.Exit
    if not context.invoked_subcommand:
        say(context.get_help())


def main() -> None:
    # Imports and parsed JSON make many objects and next to no garbage. Searching them for it, on
    # the way and again at exit, would take a fifth of a short run.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    run_app(app, name="snapcompact")


def run_app(application: typer.Typer, *, name: str | None = None) -> NoReturn:
    """Runs it with this process's arguments. Any failure becomes one line and an exit code."""
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # It was closed, as by `>&-`.
            setattr(sys, stream, Path(os.devnull).open("r+"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        exit_code = application(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except SnapcompactError as error:
        _fail(_in_option_names(error), EXIT_CODES.get(error.status, 1))
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}; see --help", error.exit_code)
    except typer.Abort:
        _fail("stopped", 1)
    except BrokenPipeError:
        _fail(None, 1)
    except OSError as error:
        cause = ": ".join(map(str, filter(None, (error.filename, error.strerror or error))))
        _fail(cause, 2 if error.filename else 1)
    except MemoryError:
        _fail("out of memory; split the input", 4)
    except Exception as error:
        # Its message could quote a transcript.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
        _fail(f"a bug ({type(error).__name__} at {place}); please report it", 1)
    sys.exit(exit_code)


def _in_option_names(error: SnapcompactError) -> str:
    """The library's messages name the HTTP API's fields."""
    if option := _OPTIONS.get(error.field):
        return str(error).replace(f"raise {error.field}", f"raise {option}")
    return str(error)


def _fail(message: str | None, exit_code: int) -> NoReturn:
    if message:
        complain(message)
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python tries again at exit, and prints the failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(exit_code)
