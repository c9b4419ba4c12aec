"""Ranking, comparing and inspecting stored runs."""

import json
from typing import Annotated

import typer
from typer import Option

commands = typer.Typer()


@commands.command()
def leaderboard(
    form: Annotated[str, Option("--format")] = "table",
    data: str | None = None,
    split: str | None = None,
    task: str | None = None,
    protocol: str | None = None,
) -> None:
    """Rank the stored runs, and say which gaps are real."""
    from ...boards.ranking import build_boards
    from ...reports.sheet import board_sheet
    from ...reports.terminal import open_console, print_sheets
    from ...settings import load_settings
    from ...store.workspace import Workspace

    boards = build_boards(Workspace(load_settings().home), data=data, split=split, task=task, protocol=protocol)
    if form == "json":
        print(json.dumps([summary for board in boards for summary in board.summaries()], indent=1))
    else:
        print_sheets(open_console(), [board_sheet(board) for board in boards])
