"""No built-in changes without a decision: raise its version, or confirm its outputs with `make lock`."""

import json
from pathlib import Path

import pytest
import version_lock
from edited_code import edit, install, run_with
from support import ROOT

from harness.plugins.identity.built_in import built_ins
from harness.plugins.identity.versions import present_versions
from harness.store.staleness import built_in_version

LOCKED = json.loads(version_lock.LOCK.read_text())
TREES = "import version_lock; print(json.dumps(version_lock.trees()))"


def test_every_built_in_declares_a_version():
    assert [
        name for name, cls in built_ins().items() if not (cls.version if " " in name else vars(cls).get("version"))
    ] == []


def test_the_code_is_as_it_was_locked():
    present = version_lock.trees()
    changed = [name for name in present.keys() | LOCKED["parts"] if present.get(name) != LOCKED["parts"].get(name)]
    assert sorted(changed) == [], "Raise the version of each whose results change, and then run: make lock"


def test_the_outputs_are_as_they_were_locked():
    Path("models").mkdir()
    present = version_lock.outputs()
    assert version_lock.changed_outputs(LOCKED["runs"], present) == []
    assert {name: run["versions"] for name, run in present.items()} == {
        name: run["versions"] for name, run in LOCKED["runs"].items()
    }
    covered = {name for run in present.values() for name in run["versions"]}
    assert {name for name in built_ins() if " " not in name} <= covered


@pytest.fixture
def site(tmp_path):
    return install(ROOT, tmp_path / "site")


def unlocked(site):
    return {name for name, entry in run_with(site, TREES)[0].items() if entry != LOCKED["parts"][name]}


def test_comments_docstrings_and_annotations_are_free(site):
    edit(
        site, "systems/taggers/knn.py", "        state, predictions", "        # A remark.\n        state, predictions"
    )
    edit(site, "systems/taggers/knn.py", "Up to four of", "At most four of")
    edit(site, "toolkit/thresholds.py", "def f1_of(hits: np.ndarray", "def f1_of(hits: object")
    assert unlocked(site) == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "names"),
    [
        ("systems/taggers/knn.py", "< limit", "<= limit", {"knn"}),
        ("systems/taggers/genetic.py", "_MUTATION_SIZE = 0.1", "_MUTATION_SIZE = 0.2", {"wknn"}),
        (
            "toolkit/training/trainer.py",
            "rate / 10 **",
            "rate / 5 **",
            {"cnn_model", "rewriter_model", "toolkit.Trainer"},
        ),
        ("toolkit/search/lanes.py", "40 / 3", "40 / 4", {"dmmcs", "tuples_dmm", "toolkit.Guided"}),
        ("metrics/lexical/unigrams.py", "return 2 * _overlap", "return 3 * _overlap", {"metric rouge1"}),
    ],
)
def test_a_change_of_arithmetic_breaks_the_lock_of_all_that_stands_on_it(site, file, old, new, names):
    edit(site, file, old, new)
    found = unlocked(site)
    assert names <= found and "frequent" not in found


OBJECTIONS = """
import os, version_lock as v
os.mkdir("models")
print(json.dumps(v.objections(json.loads(v.LOCK.read_text()), v.trees(), v.outputs(["frequent"]))))
"""


@pytest.mark.parametrize("raised", [False, True])
def test_other_outputs_are_recorded_only_with_a_new_version(site, raised):
    edit(site, "systems/taggers/controls.py", "(-counts[concept], concept)", "(counts[concept], concept)")
    if raised:
        edit(site, "systems/taggers/controls.py", '"frequent"\n    version = "1"', '"frequent"\n    version = "2"')
    edit(site, "systems/captioners/dmm.py", "harness.Added(2)", "harness.Added(3)")
    found = run_with(site, OBJECTIONS)[0]
    assert ["frequent gives other outputs" in each for each in found] == [True] * (not raised) + [False]
    assert "tuples_dmm: mark size" in found[-1]


def test_the_core_is_not_taken_for_a_library(site):
    edit(site, "data/split.py", "[row[:] for row in value]", "[row[:1] for row in value]")
    [found] = run_with(site, OBJECTIONS)[0]
    assert "frequent gives other outputs, and the core has changed" in found


def test_the_board_reads_the_same_versions_without_loading_the_built_ins():
    assert {name: built_in_version(name) for name in present_versions()} == present_versions()
