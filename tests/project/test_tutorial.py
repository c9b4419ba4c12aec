"""The tutorial, the Python page and the README's first example run as they are written."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from support import ROOT

import harness


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def test_the_tutorial_ends_with_a_valid_submission(cli, small_systems, monkeypatch):
    # A reader starts each command in a new process, where no other test's file is imported or on the path.
    monkeypatch.delitem(sys.modules, "my_tagger", raising=False)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if not Path(each, "my_tagger.py").exists()])
    for command in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        printed = cli(*shlex.split(command)[1:]).out
    assert "submission.zip is a valid" in printed


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_put_a_function_on_the_board_and_submit_it(page, squares):
    exec("".join(blocks(page, "python")), {"predict": lambda images: ["The lung."] * len(images)})
    assert "ours" in [row["name"] for row in harness.leaderboard()] and Path("submission.zip").is_file()
