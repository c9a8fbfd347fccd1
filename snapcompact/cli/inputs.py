"""Arguments and options that several commands take, and the reading of their file."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from snapcompact.apis import Api
from snapcompact.cli.terminal import complain
from snapcompact.errors import InvalidInputError, TooLargeError

if TYPE_CHECKING:
    from snapcompact.settings import Settings

STDIN = Path("-")
_CHUNK_BYTES = 1 << 20

File = Annotated[
    Path, typer.Argument(help="A text, a request body or an agent's log; - reads standard input.")
]
Model = Annotated[
    str | None, typer.Option(help="Default: the file's own; for text, claude-fable-5.")
]
ApiName = Annotated[Api | None, typer.Option(help="Default: by the body, else the model's own.")]
Style = Annotated[
    str | None, typer.Option(help="dense, compact, clear, large, 8x13... Default: the model's.")
]
Ink = Annotated[
    Literal["sentence", "black"] | None,
    typer.Option(help="A colour for each sentence, or black. Default: the model's."),
]
Repeat = Annotated[bool, typer.Option("--repeat", help="Draw each row twice.")]
Fold = Annotated[bool, typer.Option(help="Draw repeated output once and refer to it.")]
KeepRecent = Annotated[
    int | None, typer.Option(min=0, help="Tokens of the newest history that stay as they are.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def read_file(file: Path, settings: "Settings", *, strict_json: bool) -> str | dict[str, Any]:
    return parse(file, read_bytes(file, settings), strict_json=strict_json)


def read_bytes(file: Path, settings: "Settings") -> bytes:
    data = io.BytesIO()
    try:
        with nullcontext(sys.stdin.buffer) if file == STDIN else file.open("rb") as stream:
            while data.tell() <= settings.max_body_bytes and (chunk := stream.read(_CHUNK_BYTES)):
                data.write(chunk)
    except OSError as error:
        raise InvalidInputError(
            f"cannot read {_name(file)}: {error.strerror}; check the path"
        ) from None
    if data.tell() > settings.max_body_bytes:
        raise TooLargeError(
            f"{_name(file)} is too large, over {settings.max_body_bytes:,} bytes; "
            "split it or raise SNAPCOMPACT_MAX_BODY_BYTES"
        )
    return data.getvalue()


def parse(file: Path, data: bytes, *, strict_json: bool) -> str | dict[str, Any]:
    from snapcompact.formats.files import read_input

    def warn(message: str) -> None:
        complain(f"{_name(file)}: {message}", level="note")

    try:
        return read_input(data, strict_json=strict_json, warn=warn)
    except InvalidInputError as error:
        raise InvalidInputError(f"{_name(file)}: {error}") from None


def _name(file: Path) -> str:
    return "standard input" if file == STDIN else str(file)
