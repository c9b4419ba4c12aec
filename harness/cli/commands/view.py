"""`harness view`."""

from typing import Annotated

import typer
from typer import Option

from .. import flags

commands = typer.Typer()

_PORT = "0 takes any free one. Default: 8765 if it is free."


@commands.command()
def view(
    port: Annotated[int | None, Option("--port", metavar="N", min=0, max=65535, help=_PORT)] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    allow_burned_in: flags.AllowBurnedIn = False,
) -> None:
    """Browse the boards, every image and its errors in a local page."""
    from ...execution.settings import load_settings
    from ...reports.viewer.server import serve
    from ...reports.viewer.site import Site

    serve(Site(load_settings(), allow_burned_in), port, open_browser=not no_browser)
