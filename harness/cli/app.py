"""The `harness` command."""

import atexit
import errno
import gc
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from .. import __version__
from ..console import say
from ..errors import HarnessError
from . import commands
from .help import ByJob

_FAULTS_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE)

app = typer.Typer(
    cls=ByJob,
    help="Evaluate and rank radiology image taggers and captioners.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"harness {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn an error that is no fault of the code into a message and an exit status."""
    # Python's last search for garbage among torch's and transformers' objects would take about a second.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="harness")
    except (HarnessError, OSError) as error:
        if os.environ.get("HARNESS_DEBUG"):
            raise
        if isinstance(error, HarnessError):
            say(f"error: {error}")
            sys.exit(error.exit_status)
        place = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some space (harness cache prune) and repeat the command: it resumes."
            say(f"error: {place}The disk is full. {remedy}")
        else:
            say(f"error: {place}{error.strerror or error}")
        sys.exit(2 if error.filename and error.errno not in _FAULTS_OF_THE_MACHINE else 1)
