"""Release 0.1 fits built-ins and plug-ins on small models. Today's code, and edited copies of it, must reuse them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import earlier_code
import miniature
import pytest
from earlier_code import edit, install, run_with
from support import ROOT, SHARED

import harness
from harness.store.kept_defaults import keep_defaults
from harness.store.workspace import Workspace

PLUGIN = """
import harness
from harness.metrics import Rouge1
from harness.systems import Frequent

class Rarer(Frequent):
    name = "rarer"
    def fit(self, data):
        return super().fit(data)[1:]

class Short(Rouge1):
    name = "short"
    version = "1"
"""
INTERNAL = """
import harness
from harness.systems.multi_hot import multi_hot
from harness.systems.thresholds import decide

class Inside(harness.Tagger):
    name = "inside"
    def fit(self, data):
        return multi_hot(data.train.concepts, ["C0000001", "C0000002"]).mean(0)
    def predict(self, images):
        return decide(self.state[None], ["C0000001", "C0000002"], 0.1, False) * len(images)
"""
VERSIONED = """
import harness

class Numbered(harness.Captioner):
    name = "numbered"
    version = "3"
    def fit(self, data):
        return data.train.captions[0]
    def predict(self, images):
        return [self.state] * len(images)

class Unfitted(harness.Captioner):
    name = "unfitted"
    version = "1"
    def predict(self, images):
        return ["a lung"] * len(images)
"""
NOTEBOOK = """
import harness
WORD = "lung"
def say(): return WORD
class Cell(harness.Captioner):
    name = "cell"
    class Options(harness.Options):
        times: int = 2
    def fit(self, data): return say() * self.options.times
    def predict(self, images): return [self.state] * len(images)
"""
BUILT_INS = [
    "cnn_ffnn",
    "knn",
    "wknn",
    "soft_vote(knn, cnn_ffnn)",
    "union(knn, frequent)",
    "nearest",
    "consensus(instructblip, k=3)",
    "instructblip",
    "rephraser",
    "synthesizer",
    "dmmcs(alpha=auto)",
    "tuples_dmm",
    "tuples_dmm(alpha=0.6, captioner=synthesizer, tags=shuffled)",
    "vlm",
]
PLUG_INS = ["rarer", "inside", "numbered", "unfitted", "cell"]
EVALUATE = f"""
notebook = {{"__name__": "no_such_module"}}
exec({NOTEBOOK!r}, notebook)
plugins = ["mine.py", "internal.py", "versioned.py", notebook["Cell"]]
settings = {{"plugin": plugins, "metrics": "rouge1,short,f1", "split": sys.argv[1]}}
print(json.dumps({{each: harness.evaluate(each, **settings)[0] for each in sys.argv[2:]}}))
"""
BOARD = "print(json.dumps(harness.leaderboard()))"


@pytest.fixture(scope="module")
def released(tmp_path_factory, small_models):
    """A project and its workspace, with the code in a place that an upgrade overwrites."""
    folder = tmp_path_factory.mktemp("upgrade")
    checkout, project = earlier_code.check_out("0.1", folder / "checkout"), folder / "project"
    data = miniature.make_dataset(project / "squares")
    (project / "harness.toml").write_text(miniature.configuration(data, small_models, first_release=True))
    for name, text in {"mine.py": PLUGIN, "internal.py": INTERNAL, "versioned.py": VERSIONED}.items():
        (project / name).write_text(text)
    site = install(checkout, folder / "site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        patch.setenv("HARNESS_HOME", str(folder / "home"))
        runs = run_with(site, EVALUATE, "dev", *BUILT_INS, *PLUG_INS)[0]
        board = run_with(site, BOARD)[0]
    return SimpleNamespace(checkout=checkout, project=project, site=site, home=folder / "home", runs=runs, board=board)


@pytest.fixture
def upgraded(released, monkeypatch, tmp_path):
    shutil.copytree(released.home, tmp_path / "home")
    monkeypatch.chdir(released.project)
    install(ROOT, released.site)
    return released


def evaluate(state, *systems, split="dev", **environment):
    runs, messages = run_with(state.site, EVALUATE, split, *systems, **environment)
    return runs, {
        line.split()[1].partition("(")[0] for line in messages.splitlines() if re.match(r"Fitting [^ :]+(\(|$)", line)
    }


def stale(state):
    return {row["run"]: row["marks"]["stale"] for row in run_with(state.site, BOARD)[0] if "stale" in row["marks"]}


def as_released(now, then):
    """Without the keys that were added since."""
    if isinstance(now, list | tuple) and len(now) == len(then):
        return type(now)(map(as_released, now, then))
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in then if key in now}
    return now


def files_under(folder):
    return {path for path in Path(os.environ["HARNESS_HOME"], folder).rglob("*") if path.is_file()}


def test_its_workspace_is_reused_whole(upgraded):
    # Its p did not allow for the best row having been picked by the scores.
    board = [{key: value for key, value in row.items() if key != "p"} for row in upgraded.board]
    assert as_released(run_with(upgraded.site, BOARD)[0], board) == board
    before = [files_under(folder) for folder in ("runs", "models")]
    runs, fitted = evaluate(upgraded, *BUILT_INS, *PLUG_INS)
    assert as_released(runs, upgraded.runs) == upgraded.runs and fitted == set()
    assert [files_under(folder) for folder in ("runs", "models")] == before and stale(upgraded) == {}


def test_its_models_predict_and_its_cached_features_serve(upgraded, tmp_path):
    expected = {name: miniature.rows_of(run) for name, run in upgraded.runs.items()}
    for folder in ("runs", "cache/predictions"):
        shutil.rmtree(tmp_path / "home" / folder)
    features = {path for path in files_under("cache/values") if path.read_bytes().startswith(b"\x93NUMPY")}
    runs, fitted = evaluate(upgraded, *BUILT_INS, *PLUG_INS)
    assert (
        fitted == set()
        and as_released({name: miniature.rows_of(run) for name, run in runs.items()}, expected) == expected
    )
    assert (
        features
        == {path for path in files_under("cache/values") if path.read_bytes().startswith(b"\x93NUMPY")}
        != set()
    )


def test_fitting_afresh_gives_its_ids_and_its_predictions(upgraded, tmp_path):
    keep_defaults(Workspace(tmp_path / "new"), "0.1")
    for name, run in evaluate(upgraded, *BUILT_INS, HARNESS_HOME=str(tmp_path / "new"))[0].items():
        assert run["run"] == upgraded.runs[name]["run"]
        then = miniature.rows_of(run)
        assert as_released(miniature.rows_of(run, tmp_path / "new"), then) == then, name


def test_a_comment_a_move_or_a_new_option_refits_nothing(upgraded):
    site = upgraded.site
    edit(site, "toolkit/training/trainer.py", "class Trainer:", "# A remark.\nclass Trainer:")
    edit(site, "systems/models/cnn/options.py", "    finetune:", "    flip: bool = False\n    finetune:")
    edit(site, "systems/taggers/controls.py", "        k: int", "        step: int = 1\n        k: int")
    edit(site, "metrics/text.py", "    numbers:", "    stem: bool = False\n    numbers:")
    (site / "harness/systems/taggers/knn.py").rename(site / "harness/systems/taggers/neighbourly.py")
    edit(site, "systems/__init__.py", "taggers.knn", "taggers.neighbourly")
    names = ["knn", "tuples_dmm", "rarer"]
    expected = {name: upgraded.runs[name] for name in names}, set()
    assert as_released(evaluate(upgraded, *names), expected) == expected
    assert stale(upgraded) == {} and len(run_with(site, BOARD)[0]) == len(upgraded.board)
    assert evaluate(upgraded, "cnn_ffnn(flip=true)")[1] == {"cnn_model", "cnn_ffnn"}


def test_moved_on_its_runs_stand_and_a_flag_or_their_labels_reach_them(upgraded, cli):
    old = upgraded.runs["tuples_dmm"]["run"]
    cli("defaults", "0.2")
    board = {row["run"]: row for row in harness.leaderboard()}
    assert "qformer_start=random" in board[old]["label"] and not any("stale" in row["marks"] for row in board.values())
    reproduce = shlex.split(cli("show", old).out.splitlines()[-1])[1:]
    for words in (
        reproduce,
        ["eval", "--system", board[old]["label"]],
        ["eval", "--system", "tuples_dmm", "--defaults", "0.1"],
    ):
        again = cli(*words, "--json")
        assert (again.json[0]["run"], again.json[0]["label"]) == (old, board[old]["label"])
        assert "Fitting" not in again.err
    new = cli("eval", "--system", "tuples_dmm", "--json")
    assert new.json[0]["run"] != old and new.err.index("--defaults 0.1") < new.err.index("Fitting")


SECOND = ["knn(encoder=%s, image_size=42)", "tuples_dmm", "instructblip", "vlm(epochs=1, lora=2)", "rerank(vlm)"]


def test_a_workspace_of_release_0_2_is_reused_whole(small_systems, small_models, tmp_path, cli):
    site = earlier_code.check_out("0.2", tmp_path / "checkout") / "site"
    systems = [each.replace("%s", str(small_models / "dino")) for each in SECOND]
    code = "print(json.dumps([harness.evaluate(each)[0] for each in sys.argv[1:]]))"
    then = run_with(site, code, *systems)[0]
    models = files_under("models")
    assert [harness.evaluate(each)[0]["run"] for each in systems] == [run["run"] for run in then]
    assert files_under("models") == models and not any(row["marks"] for row in harness.leaderboard())
    assert all(run["run"] in cli("show", run["label"]).out for run in then)


def test_old_and_new_runs_of_a_sweep_are_one_method(upgraded):
    evaluate(upgraded, "tuples_dmm(alpha=0.9)")
    rows = run_with(upgraded.site, "print(json.dumps(harness.leaderboard(best_alpha=True, system='tuples_dmm')))")[0]
    assert sorted(row["options"]["captioner"].partition("(")[0] for row in rows) == ["instructblip", "synthesizer"]


def test_a_version_that_it_ignored_now_stands_for_the_code(upgraded, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(upgraded.project, tmp_path / "project"))
    expected = evaluate(upgraded, "numbered", "unfitted")
    Path("versioned.py").write_text(VERSIONED + "# A remark.\n")
    assert stale(upgraded) == {} and evaluate(upgraded, "numbered", "unfitted") == expected


def raise_version(state, file, name):
    edit(state.site, file, f'"{name}"\n    version = "1"', f'"{name}"\n    version = "2"')


@pytest.mark.parametrize("repeated_first", [False, True])
def test_a_raised_version_marks_and_refits_exactly_what_stands_on_it(upgraded, repeated_first):
    names = ["knn", "tuples_dmm", "cnn_ffnn", "nearest"]
    if repeated_first:
        evaluate(upgraded, *names)
    raise_version(upgraded, "systems/taggers/knn.py", "knn")
    marked = stale(upgraded)
    assert [upgraded.runs[name]["run"] in marked for name in names] == [True, True, False, False]
    assert set(marked.values()) == {"knn went from version 1 to 2"}
    runs, fitted = evaluate(upgraded, *names)
    assert fitted == {"knn"} and not {run["run"] for run in runs.values()} & stale(upgraded).keys()


def test_a_built_in_follows_the_versions_of_its_tools(upgraded):
    tool = '"NeighbourIndex": Tool("toolkit.neighbours", "%s")'
    edit(upgraded.site, "identity/tools.py", tool % 1, tool % 2)
    assert "NeighbourIndex" in stale(upgraded)[upgraded.runs["knn"]["run"]]
    runs, fitted = evaluate(upgraded, "knn", "cnn_ffnn")
    assert fitted == {"image_index", "knn"} and runs["knn"]["run"] not in stale(upgraded)


def test_a_plug_in_follows_the_versions_of_what_it_uses(upgraded):
    evaluate(upgraded, *PLUG_INS)
    raise_version(upgraded, "systems/taggers/controls.py", "frequent")
    assert upgraded.runs["rarer"]["run"] in stale(upgraded)
    assert evaluate(upgraded, *PLUG_INS)[1] == {"rarer"}
    edit(
        upgraded.site,
        "identity/tools.py",
        '"multi_hot": Tool("toolkit.thresholds", "1")',
        '"multi_hot": Tool("toolkit.thresholds", "2")',
    )
    assert stale(upgraded)[upgraded.runs["inside"]["run"]] == "toolkit.multi_hot went from version 1 to 2"
    assert evaluate(upgraded, *PLUG_INS)[1] == {"inside"}


def test_every_module_that_a_plug_in_may_have_imported_still_imports(released):
    modules = [
        f"harness.{package}.{path.stem}"
        for package in ("systems", "metrics")
        for path in (released.checkout / package).glob("[!_]*.py")
    ]
    assert len(modules) > 60 and all(__import__(module) for module in modules)


def test_its_own_tests_of_the_public_api_and_its_examples_pass(released, tmp_path):
    for name in ("tests", "examples"):
        shutil.copytree(released.checkout / name, tmp_path / "old" / name)
    if SHARED.is_dir():
        (tmp_path / "shared").symlink_to(SHARED)
    files = [f"old/tests/test_{name}.py" for name in ("commands", "plugins", "stored_workspaces", "submission")]
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


def test_the_record_of_a_run_keeps_its_keys(upgraded, tmp_path):
    [new] = evaluate(upgraded, "knn", split="test")[0].values()
    then, now = (
        json.loads((tmp_path / "home/runs" / run["run"] / "run.json").read_text())
        for run in (upgraded.runs["knn"], new)
    )
    assert then.keys() <= now.keys() and upgraded.runs["knn"].keys() <= new.keys()
