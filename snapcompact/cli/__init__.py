"""The `snapcompact` command. Each sub-command imports what it needs when it runs."""

import io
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
    run_app(app, name="snapcompact")


def run_app(application: typer.Typer, *, name: str | None = None) -> NoReturn:
    """Runs it with this process's arguments. Any failure becomes one line and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        exit_code = application(prog_name=name, standalone_mode=False)
    except SnapcompactError as error:
        _fail(str(error), EXIT_CODES.get(error.status, 1))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except typer.Abort:
        _fail("stopped", 1)
    except OSError as error:
        _fail(": ".join(map(str, filter(None, (error.filename, error.strerror or error)))), 1)
    except MemoryError:
        _fail("out of memory; split the input", 4)
    except Exception as error:
        # Its message could quote a transcript.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
        _fail(f"a bug ({type(error).__name__} at {place}); please report it", 1)
    sys.exit(exit_code)


def _fail(message: str, exit_code: int) -> NoReturn:
    complain(message)
    sys.exit(exit_code)
