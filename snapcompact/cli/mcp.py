"""`snapcompact mcp`"""


def mcp() -> None:
    """Offer recall to an agent, as an MCP server on standard input and output."""
    from contextlib import closing

    from snapcompact.service.context import Context
    from snapcompact.service.mcp import create_server
    from snapcompact.settings import Settings

    with closing(Context(Settings.from_env())) as context:
        first_key_holder = next(iter(context.callers.values()))
        create_server(lambda _: first_key_holder).run("stdio")
