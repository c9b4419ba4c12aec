"""Edited copies of today's code, in a stored workspace: only a raised version marks a row or moves a key."""

import pytest
from edited_code import edit, install, run_with
from stored_workspaces import unpack
from support import ROOT

SYSTEMS = ["cnn_ffnn", "knn", "tuples_dmm", "rarer"]
SURVEY = """
from harness.execution.job import Job
from harness.execution.settings import load_settings

job = Job(load_settings())
parts = [part for name in sys.argv[1:] for part in job.planner.resolve(name).lineage]
models = job.workspace.models
unfitted = {part.cls.name for part in parts if part.model_name and not (models / part.model_name).exists()}
rows = [row for row in harness.leaderboard() if row["system"] in sys.argv[1:] and "stale" in row["marks"]]
print(json.dumps([sorted(unfitted), {row["system"]: row["marks"]["stale"] for row in rows}]))
"""


@pytest.fixture
def site(tmp_path):
    unpack("0.3")
    return install(ROOT, tmp_path / "site")


def survey(site):
    """The parts that would be fitted, and why each stale system is."""
    return tuple(run_with(site, SURVEY, *SYSTEMS)[0])


def test_a_comment_a_move_or_a_new_option_refits_nothing(site):
    edit(site, "toolkit/training/trainer.py", "class Trainer:", "# A remark.\nclass Trainer:")
    edit(site, "systems/models/cnn/options.py", "    finetune:", "    flip: bool = False\n    finetune:")
    edit(site, "systems/taggers/controls.py", "        k: int", "        step: int = 1\n        k: int")
    (site / "harness/systems/taggers/knn.py").rename(site / "harness/systems/taggers/neighbourly.py")
    edit(site, "systems/__init__.py", "taggers.knn", "taggers.neighbourly")
    assert survey(site) == ([], {})


def test_a_raised_version_marks_and_refits_exactly_what_stands_on_it(site):
    edit(site, "systems/taggers/knn.py", '"knn"\n    version = "1"', '"knn"\n    version = "2"')
    edit(site, "systems/taggers/controls.py", '"frequent"\n    version = "1"', '"frequent"\n    version = "2"')
    reason = "{} went from version 1 to 2".format
    stale = {"knn": reason("knn"), "tuples_dmm": reason("knn"), "rarer": reason("frequent")}
    assert survey(site) == (["knn", "rarer"], stale)


def test_a_built_in_follows_the_versions_of_its_tools(site):
    tool = '"NeighbourIndex": Tool("toolkit.neighbours", "%s")'
    edit(site, "plugins/identity/tools.py", tool % 1, tool % 2)
    unfitted, stale = survey(site)
    assert "knn" in unfitted and "cnn_model" not in unfitted
    assert "NeighbourIndex" in stale["knn"] and "cnn_ffnn" not in stale
