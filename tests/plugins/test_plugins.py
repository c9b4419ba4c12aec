import os
import shutil
import subprocess
import sys
from pathlib import Path

import miniature
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from miniature import values_of
from support import ROOT

import harness

EXAMPLES = ROOT / "examples"


def plugin(body, base="Tagger", name="mine"):
    Path("mine.py").write_text(f"import harness\n\nclass Mine(harness.{base}):\n    name = {name!r}\n    {body}\n")


@pytest.mark.parametrize(
    ("base", "body", "status", "message"),
    [
        ("Tagger", "def predict(self, images): return []", 2, "returned 0 results for 10 images"),
        ("Tagger", "def predict(self, images): pass", 2, "returned a NoneType"),
        ("Tagger", "def predict(self, images): return ['C1' for _ in images]", 2, "must be a list"),
        ("Tagger", "def predict(self, images): return [[1] for _ in images]", 2, "one CUI"),
        ("Tagger", "def predict(self, images): return [['C1;C2'] for _ in images]", 2, "one CUI"),
        ("Tagger", "def predict(self, images): return [[f'C{n}' for n in range(101)] for _ in images]", 2, "100"),
        ("Captioner", "def predict(self, images): return [['a'] for _ in images]", 2, "must be a string"),
        ("Captioner", "def predict(self, images): return 'ten chars!'", 2, "returned a str"),
        ("Captioner", "def predict(self, images): return ['a' * 20001 for _ in images]", 2, "20,000"),
        ("Captioner", "def predict(self, images): return [1 / 0 for _ in images]", 1, "ZeroDivisionError"),
        ("Captioner", "def predict(self, images): yield 1 / 0", 1, "ZeroDivisionError"),
        ("Captioner", "def predict(self, images): raise SystemExit(0)", 1, "SystemExit"),
        ("Captioner", "def predict(self, images): import no_such_package", 2, "pip"),
        ("Captioner", "def predict(self, images): return self.learned", 1, "self.state"),
        ("Captioner", "def fit(self, data): return {1, 2}", 2, "a set cannot be stored"),
        ("Captioner", "def fit(self, data): return {'a': {1: 2}}", 2, "not a string"),
        ("Captioner", "def predict(self images): pass", 2, "SyntaxError"),
        ("Captioner", "limit = undefined", 2, "NameError"),
    ],
)
def test_a_broken_plugin_gets_an_error_that_points_into_its_file(squares, cli, base, body, status, message):
    plugin(body, base)
    error = cli("eval", "--system", "mine", "--plugin", "mine.py", status=status).err
    assert "mine.py:5" in error and message in error and "Traceback" not in error
    assert harness.leaderboard() == [] and cli("eval", "--system", "frequent", "--json").json


@pytest.mark.parametrize(
    ("body", "name", "message"),
    [
        ("pass", "knn", "is taken by"),
        ("pass", "my system", "letters, digits"),
        ("class Options: k = 1", "mine", "harness.Options"),
        ("pass", "mine", "needs a predict method"),
        ("def builds_on(self): return {'me': 'mine'}", "mine", "builds on itself"),
    ],
)
def test_a_badly_declared_plugin_is_refused(squares, cli, body, name, message):
    plugin(body, name=name)
    assert message in cli("eval", "--system", "mine", "--plugin", "mine.py", status=2).err


def test_what_a_plugin_prints_stays_out_of_the_json(squares, cli):
    plugin("print('loading')\n    def predict(self, images): print('hello'); return [['C1']] * len(images)")
    outcome = cli("eval", "--system", "mine", "--plugin", "mine.py", "--json")
    assert outcome.json[0]["system"] == "mine" and "hello" in outcome.err


@pytest.mark.parametrize("result", ["[1.0]", "['a'] * 10", "[float('inf')] * 10"])
def test_a_broken_metric_keeps_the_predictions(squares, cli, result):
    plugin(f"def score(self, candidates, references): return {result}", "Metric")
    arguments = "eval", "--system", "constant", "--plugin", "mine.py", "--metrics", "rouge1,mine"
    error = cli(*arguments, status=2).err
    [stored] = cli("runs", "--json").json
    assert "mine.py:5" in error and stored["run"] in error and stored["state"] == "unscored"
    assert harness.leaderboard() == []
    plugin("def score(self, candidates, references): return [0.5] * len(candidates)", "Metric")
    [run] = cli(*arguments, "--json").json
    assert (run["run"], run["scores"]["mine"]) == (stored["run"], 0.5)


@pytest.mark.parametrize("command", ["--help", "systems", "metrics", "systems tuples_dmm", "leaderboard", "runs"])
def test_listing_imports_no_torch(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", *command.split()], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported and not imported & {"torch", "transformers", "scipy"}


class Echo(harness.Captioner):
    name = "echo"

    class Options(harness.Options):
        text: str = "x"
        inner: harness.CaptionerRef | None = None

    def predict(self, images):
        if self.options.inner:
            return self.parts["inner"].predict(images)
        return [self.options.text] * len(images)


QUICK = settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@QUICK
@given(st.text("()[]=,'\"\\ \nnone1é<", max_size=12))
def test_any_text_survives_nesting_and_the_label(squares, text):
    [run] = harness.evaluate(harness.spec("echo", inner=harness.spec("echo", text=text)), plugin=Echo, limit=1)
    assert values_of(run) == [text]
    assert harness.evaluate(run["label"], plugin=Echo, limit=1) == [run]


@settings(QUICK, max_examples=60)
@given(st.lists(st.sampled_from([*"()[]=,'\"", "union", "frequent", "k", "1", " ", "__import__", "none"]), max_size=9))
def test_any_expression_runs_or_is_refused_clearly(squares, pieces):
    try:
        assert harness.evaluate("".join(["union(", *pieces, ")"]), limit=1)[0]["system"] == "union"
    except harness.InputError as error:
        assert str(error).endswith((".", "?"))


def test_an_expression_is_never_executed(squares, cli):
    cli("eval", "--system", "frequent(k=open('proof', 'w'))", status=2)
    assert not Path("proof").exists()


@pytest.mark.parametrize("task", ["concepts", "captions"])
def test_new_writes_a_short_working_plugin_with_a_test(cli, task):
    cli("new", "my_idea", "--task", task)
    written = Path("my_idea.py").read_text()
    assert len(written.splitlines()) <= 25
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_my_idea.py"], capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
    assert "exists already" in cli("new", "my_idea", status=2).err and Path("my_idea.py").read_text() == written
    for name in ("knn", "json", "../up", "class", "none"):
        cli("new", name, status=2)


def test_the_example_files(small_systems, small_models):
    [tagger] = harness.evaluate("knn(tagger=thumbnail, k=3)", plugin=EXAMPLES / "tagger.py")
    [alone] = harness.evaluate("thumbnail", plugin=EXAMPLES / "tagger.py")
    assert min(tagger["scores"]["f1"], alone["scores"]["f1"]) > harness.evaluate("frequent")[0]["scores"]["f1"]

    captioner = harness.spec("from_tags", model=small_models / "t5")
    [plain] = harness.evaluate(captioner, plugin=EXAMPLES / "captioner.py")
    runs = harness.evaluate("tuples_dmm", captioner=captioner, alpha=[0, 0.99], plugin=EXAMPLES / "captioner.py")
    assert values_of(runs[0]) == values_of(plain) != values_of(runs[1])

    [run] = harness.evaluate("echo(text=one)", metrics="length_match", plugin=[EXAMPLES / "metric.py", Echo])
    gold = miniature.read_table(small_systems / "dev_captions.csv").values()
    assert run["scores"]["length_match"] == pytest.approx(sum(1 / len(text.split()) for text in gold) / len(gold))


def test_the_example_package_and_a_broken_one(squares, tmp_path):
    source, target = shutil.copytree(EXAMPLES / "package", tmp_path / "source"), tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", target, source], check=True)
    arguments, environment = ("eval", "--json", "--system"), {"PYTHONPATH": os.fspath(target)}
    assert miniature.finish(miniature.start(*arguments, "brightness", **environment))[0]["system"] == "brightness"

    (target / "brightness_plugin" / "__init__.py").write_text("\nraise ValueError('broken')\n")
    assert miniature.finish(miniature.start(*arguments, "frequent", **environment))
    process = miniature.start(*arguments, "brightness", **environment)
    assert "__init__.py:2: ValueError: broken" in process.communicate()[1] and process.returncode == 2
