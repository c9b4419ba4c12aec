"""No public name, flag, default or JSON key of the last release goes or changes by accident."""

import json

import snapshot
from support import ROOT

import harness


def test_all_that_the_last_release_had_is_still_there():
    released = json.loads(snapshot.FILE.read_text())
    remedy = "If users gain from the break, give its upgrade step in CHANGELOG.md and run: make snapshot"
    assert snapshot.broken(released, snapshot.take()) == [], remedy


def test_a_changed_default_and_a_lost_name_are_breaks_and_an_addition_is_not():
    released = {"system knn": {"k": 33}, "command harness eval": {"--json": False}, "function harness.score": {}}
    today = {"system knn": {"k": 31, "later": 1}, "command harness eval": {}}
    assert snapshot.broken(released, today) == [
        "system knn: k was 33, and is 31",
        "command harness eval: --json was False, and is '(gone)'",
        "function harness.score is gone",
    ]


def test_the_package_and_the_changelog_name_this_release():
    assert f'version = "{harness.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"## {harness.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
