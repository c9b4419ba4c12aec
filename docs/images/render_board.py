"""Draw a workspace's terminal board as an SVG that loads no font and names no address.

Usage, after running the demo: python docs/images/render_board.py [--task captions] [--out docs/images/board.svg]
"""

import argparse
import io
import re
from pathlib import Path

from rich.console import Console

from harness.boards.ranking import build_boards
from harness.reports.board_sheet import brief_sheet
from harness.reports.formats.terminal import print_sheets
from harness.store.workspace import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task")
    parser.add_argument("--split")
    parser.add_argument("--width", type=int, default=80)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("board.svg"))
    arguments = parser.parse_args()
    boards = build_boards(Workspace(), task=arguments.task, split=arguments.split)
    if not boards:
        raise SystemExit("The workspace has no scored runs. Run the demo first.")
    console = Console(file=io.StringIO(), record=True, width=arguments.width)
    print_sheets(console, [brief_sheet(board, arguments.width).exported() for board in boards])
    svg = console.export_svg(title="harness leaderboard", unique_id="board")
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace")
    arguments.out.write_text(re.sub(r"\n\s*\n", "\n", svg), "utf-8")


if __name__ == "__main__":
    main()
