import sys

import typer

from snapcompact.cli.terminal import complain
from snapcompact.errors import SnapcompactError


def run_app(app: typer.Typer) -> None:
    try:
        app()
    except (SnapcompactError, OSError) as error:
        complain(str(error))
        sys.exit(1)
