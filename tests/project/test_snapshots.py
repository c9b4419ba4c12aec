"""Nothing that a release had is removed, and no default or suite changes."""

import json
from pathlib import Path

import pytest
import snapshot
from earlier_code import edit, install, run_with
from support import ROOT

import harness
from harness.compat import releases
from harness.plugins.identity.defaults import defaults_over
from harness.plugins.identity.versions import neutral_options
from harness.plugins.registry import Registry

RELEASED = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).with_name("snapshots").iterdir())}


def today(release):
    defaults = releases.defaults_named(release)
    first = lambda path: releases.first_form_of_suite(path) if defaults == releases.FIRST else None  # noqa: E731
    return snapshot.take(lambda cls, size: defaults_over(cls, size, defaults), lambda path: first(path) or path)


@pytest.mark.parametrize("release", RELEASED)
def test_all_that_a_release_had_is_still_there(release):
    then, now, registry = RELEASED[release], today(release), Registry()
    if release == "0.1":
        # Its plots were all of α, and those are still written to alpha.pdf.
        now["command harness plot"]["--out"] = "alpha.pdf"
    assert snapshot.broken(then, now) == []
    # An option that came later must default to the behaviour that the release had.
    for group in (group for group in then if group.startswith(("system ", "metric "))):
        neutral = snapshot.plain(neutral_options(registry.get(*group.split()[:2])))
        later = {name: value for name, value in now[group].items() if name not in then[group]}
        assert later == {name: neutral.get(name, "(mark it with harness.Added)") for name in later}, group


def test_this_release_has_a_snapshot():
    assert harness.__version__.rpartition(".")[0] in RELEASED, "Run: make snapshot"
    assert f'version = "{harness.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_each_kind_of_break_is_caught(tmp_path):
    site = install(ROOT, tmp_path / "site")
    edit(site, "systems/taggers/knn.py", "k: int = Field(33", "k: int = Field(31")
    edit(site, "cli/flags.py", '"--per-image"', '"--each-image"')
    edit(site, "store/runs.py", '"seed_group": record', '"group": record')
    edit(site, "leaderboards/baselines.toml", 'system = "nearest"', 'system = "knn"')
    edit(site, "__init__.py", '    "score_concepts",\n', "")
    found = "\n".join(
        snapshot.broken(RELEASED["0.2"], run_with(site, "import snapshot; print(json.dumps(snapshot.take()))")[0])
    )
    for words in (
        "knn: k was 33",
        "eval: --per-image",
        "eval: seed_group",
        "suite baselines",
        "score_concepts is gone",
    ):
        assert words in found
