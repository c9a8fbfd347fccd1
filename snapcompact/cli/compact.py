"""`snapcompact compact`"""

from contextlib import closing
from typing import Annotated, Literal

import typer

from snapcompact.cli import inputs
from snapcompact.cli.terminal import complain, print_json


def compact(
    file: inputs.File,
    model: inputs.Model = None,
    budget: Annotated[
        int | None,
        typer.Option(
            min=1, help="Tokens. A request that fits is left alone. Default: compact now."
        ),
    ] = None,
    keep_recent: inputs.KeepRecent = None,
    output: Annotated[
        Literal["request", "blocks"],
        typer.Option(help="The next request, or all of it as content blocks. Text gives blocks."),
    ] = "request",
    api: inputs.ApiName = None,
    route: Annotated[
        str | None, typer.Option(help="A host with lower limits, such as azure or bedrock.")
    ] = None,
    style: inputs.Style = None,
    ink: inputs.Ink = None,
    repeat: inputs.Repeat = False,
    fold: inputs.Fold = True,
    max_images: Annotated[int | None, typer.Option(min=0, help="Default: the model's.")] = None,
    max_request_bytes: Annotated[
        int | None, typer.Option(min=1, help="Default: the model's.")
    ] = None,
    recall_tool: Annotated[
        bool, typer.Option("--recall-tool", help="You give the model the recall tool.")
    ] = False,
    strip_thinking: Annotated[
        bool, typer.Option("--strip-thinking", help="Drop all of Claude's thinking.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only report; draw and store nothing.")
    ] = False,
) -> None:
    """Compact a request, and print the JSON that POST /compact would answer."""
    from snapcompact.compaction import Options
    from snapcompact.compaction.compactor import Compactor
    from snapcompact.settings import Settings
    from snapcompact.store import open_store

    settings = Settings.from_env()
    source = inputs.read_file(file, settings, strict_json=True)
    options = Options(
        model=model,
        api=api,
        route=route,
        budget_tokens=budget,
        keep_recent_tokens=keep_recent,
        style=style,
        ink=ink,
        repeat=repeat,
        fold=fold,
        max_images=max_images,
        max_request_bytes=max_request_bytes,
        recall_tool=recall_tool,
        strip_thinking=strip_thinking,
        dry_run=dry_run,
    )
    with closing(open_store(settings)) as store:
        compactor = Compactor(store, settings)
        done = (
            compactor.blocks(source, options)
            if isinstance(source, str) or output == "blocks"
            else compactor.compact(source, options)
        )
    print_json(done.to_dict())
    for warning in done.report.warnings:
        complain(warning, level="note")
