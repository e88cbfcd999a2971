"""`devtrends mcp`."""

import shlex
import sys
from functools import partial

import click

from devtrends import sources
from devtrends.cli.app import config_path, require_config, with_database
from devtrends.model import DevtrendsError

REQUIREMENT = "mcp>=2.4.1,<3"


@click.command(epilog="Give an assistant this command: devtrends mcp --config /path/to/config.toml")
def mcp() -> None:
    """A read-only MCP server on standard input and output, for an assistant to start.

    Its tools are search, top, digest, story, trends, history and status.
    """
    try:
        from devtrends.mcp.server import serve
    except ImportError as error:
        install = shlex.join([sys.executable, "-m", "pip", "install", REQUIREMENT])
        raise DevtrendsError(
            f"this command needs the extra devtrends[mcp] ({error}). Install it with\n"
            f"  {install}\n"
            "or, in the checkout, with pip install '.[mcp]'"
        ) from None
    load_config = partial(sources.load, config_path())
    with_database(require_config(), lambda db: serve(db, load_config))
