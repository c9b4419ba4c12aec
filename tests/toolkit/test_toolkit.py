"""`harness.toolkit`, as a plug-in uses it, and the versions of plug-ins."""

import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import plain_decoding
import pytest
import torch
from edited_code import edit, install, run_with
from miniature import rows_of, values_of
from PIL import Image
from support import ROOT
from test_decoding import Toy, language_model, prompt_for, vectors  # noqa: F401

import harness
from harness import toolkit
from harness.plugins.identity.tools import TOOLS

EXAMPLES = ROOT / "examples"


def test_every_tool_has_a_version_and_is_in_the_manual():
    manual = (ROOT / "docs/toolkit.md").read_text("utf-8")
    assert sorted(TOOLS) == sorted(toolkit.__all__)
    assert all(getattr(toolkit, name) and f"`{name}" in manual for name in toolkit.__all__)


def wordiness(image, words):
    return (len(words) - image % 4) ** 2 / 20 + 0.3 * sum("a" in word for word in words) - 0.1 * len(set(words))


class Wordy(toolkit.Guided):
    name = "wordy"
    calls = []

    def penalty(self, images):
        numbers = [int(image_id[-3:]) for image_id in images.ids]
        return lambda image, words: self.calls.append((image, words)) or wordiness(numbers[image], words)


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_a_penalty_of_ones_own_gives_the_plain_searchs_captions(squares, kind):
    sweep = {"alpha": [0, 0.3, 0.9], "scoring": ["paper", "cumulative"], "batch_size": 4}
    runs = harness.evaluate(Wordy, plugin=Toy, captioner=f"toy(kind={kind})", **sweep)
    assert len({tuple(values_of(run)) for run in runs}) > 3
    for number in range(10):
        prompt = prompt_for([Image.open(squares / f"dev/dev_{number:03}.png")], kind)
        log_probs = cache(lambda tokens, p=prompt: plain_decoding.next_log_probs(p.model, p.inputs, tokens))
        for run in runs:
            row, options = rows_of(run)[number], run["options"]
            penalty = lambda text, n=number: wordiness(n, plain_decoding.Equations.words(text))  # noqa: E731
            expected = plain_decoding.search(prompt, log_probs, penalty, options["alpha"], options["scoring"])
            assert (row["value"], row["stats"]["penalty"]) == (expected[0], pytest.approx(expected[1]))


def test_the_example_penalty_sweeps_in_one_search_beside_the_built_in_ones(vectors, cli):  # noqa: F811
    encoded = []
    hook = language_model("t5")[0].encoder.register_forward_hook(lambda *call: encoded.append(len(call[2][0])))
    settings = {"plugin": [EXAMPLES / "penalty.py", Toy], "captioner": "toy", "tags": "gold"}
    runs = harness.evaluate("mention", alpha=np.arange(8) / 8, **settings)
    hook.remove()
    assert sum(encoded) == 10 and runs[-1]["stats"]["penalty"] < 0.8 * runs[0]["stats"]["penalty"]
    lines = [f'plugin = "{EXAMPLES.as_posix()}/penalty.py"', 'home = "mixed"']
    for system in ("mention(0.875, ", "dmmcs(words.vec, "):
        lines += ["[[run]]", f'system = "{system}captioner=toy, tags=gold)"']
    Path("toy.py").write_text("from test_decoding import Toy\n")
    Path("suite.toml").write_text("\n".join(lines))
    own, built_in = cli("suite", "suite.toml", "--plugin", "toy.py", "--json").json
    assert values_of(own, "mixed") == values_of(runs[-1])
    assert values_of(built_in, "mixed") == values_of(
        harness.evaluate("dmmcs(words.vec, captioner=toy, tags=gold)", plugin=Toy)[0]
    )


def test_runs_that_differ_in_alpha_share_the_penaltys_calls(squares):
    counts = []
    for alphas in ([0.01], np.arange(2, 10) / 1000):
        Wordy.calls.clear()
        harness.evaluate(Wordy, plugin=Toy, captioner="toy", alpha=alphas)
        counts.append(len(Wordy.calls))
    assert counts[0] > 100 and counts[1] < 1.5 * counts[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "needs a penalty method"),
        ("def penalty(self, images): return lambda image, words: 1 / 0", "mine.py:4: ZeroDivisionError"),
        ("def penalty(self, images): return lambda image, words: float('nan')", "must be a finite number"),
        ("def penalty(self, images): return 0.5", "must return a function"),
    ],
)
def test_a_broken_penalty_is_named(squares, body, message):
    Path("mine.py").write_text(f"from harness import toolkit\nclass Mine(toolkit.Guided):\n name = 'mine'\n {body}\n")
    with pytest.raises(harness.HarnessError, match=message):
        harness.evaluate("mine", plugin=["mine.py", Toy], captioner="toy")


def test_the_example_tagger_learns(squares, small_models):
    options = {"plugin": EXAMPLES / "trained_tagger.py", "encoder": small_models / "resnet", "learning_rate": 0.1}
    untrained, trained = harness.evaluate("probe", epochs=[0, 60], patience=60, split="train", **options)
    assert trained["scores"]["f1"] > untrained["scores"]["f1"]


@pytest.mark.parametrize("name", ["penalty.py", "trained_tagger.py"])
def test_the_examples_are_short(name):
    assert len((EXAMPLES / name).read_text("utf-8").splitlines()) < 40


def test_the_trainer_stops_early_resumes_and_keeps_its_epochs_when_a_read_fails(tmp_path, monkeypatch):
    def train(epochs, folder):
        torch.manual_seed(0)
        model, inputs = torch.nn.Linear(2, 1), torch.randn(40, 2)
        examples = [
            toolkit.Examples(lambda rows, w=weight: ((model(inputs[rows]) - w * inputs[rows, :1]) ** 2).sum(), [1] * 40)
            for weight in (3, 1)
        ]
        (tmp_path / folder).mkdir(exist_ok=True)
        options = toolkit.TrainingOptions(epochs=epochs, learning_rate=0.05, patience=2)
        trainer = toolkit.Trainer(model, options, "cpu")
        return trainer.fit(*examples, tmp_path / folder), trainer.mean_loss(examples[1])

    losses, final = train(100, "whole")
    assert 4 < len(losses) < 100 and final == min(losses) == losses[-3]
    train(2, "halves")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, *_: (_ for _ in ()).throw(PermissionError(13, "denied", str(path))))
        with pytest.raises(PermissionError):
            train(100, "halves")
    assert train(100, "halves") == (losses, final)


@pytest.mark.parametrize("seed", range(5))
def test_the_neighbour_index_equals_a_plain_sort(seed):
    pool = np.random.default_rng(seed).normal(size=(30, 5))
    index, ids = toolkit.NeighbourIndex(pool, list(map(str, range(30)))), ["3", "elsewhere"]
    rows, cosines = index.search(pool[[3, 4]] * 7, 6, ids)
    for query, found, values, skipped in zip(pool[[3, 4]], rows, cosines, (3, None), strict=True):
        plain = {row: plain_decoding.Equations.cosine(query, pool[row]) for row in range(30) if row != skipped}
        assert found.tolist() == sorted(plain, key=plain.get, reverse=True)[:6]
        assert values == pytest.approx([plain[row] for row in found], abs=1e-6)


VERSIONED = """
import harness
from typing import Annotated

class Mine(harness.Captioner):
    name = "mine"
    version = "1"
    class Options(harness.Options):
        word: str = "lung"
    def fit(self, data):
        return self.options.word
    def predict(self, images):
        return [self.state] * len(images)
"""


def test_a_plug_in_with_a_version_is_keyed_by_it(squares, cli):
    def change(old, new):
        Path("mine.py").write_text(Path("mine.py").read_text().replace(old, new))
        marks = [row["marks"].get("stale") for row in harness.leaderboard()]
        return marks, "Fitting" in cli("eval", "--system", "mine", "--plugin", "mine.py").err

    Path("mine.py").write_text(VERSIONED)
    assert change("", "") == ([], True)
    assert change("    def fit", "    # A remark.\n    def fit") == ([None], False)
    assert change("        word:", "        loud: Annotated[bool, harness.Added(False)] = False\n        word:") == (
        [None],
        False,
    )
    assert change('version = "1"', 'version = "2"') == (["Mine went from version 1 to 2"], True)
    assert change('version = "2"', "") == (["Mine went from version 2 to none"], True)
    assert change("# A remark.", "") == (["mine.py changed after it ran"], True)


@pytest.mark.parametrize(
    "option",
    ["z: Annotated[int, harness.Added(None)] | None = None", "z: Annotated[list[int], harness.Added((1, 2))] = [1, 2]"],
)
def test_an_added_option_is_seen_in_any_form(squares, option):
    runs = []
    for text in (VERSIONED, VERSIONED.replace("        word:", f"        {option}\n        word:")):
        Path("mine.py").write_text(text)
        runs += harness.evaluate("mine", plugin="mine.py")
    assert runs[0]["run"] == runs[1]["run"]


def test_a_version_that_is_no_literal_still_marks_its_row(squares):
    Path("mine.py").write_text("V = '1'\n" + VERSIONED.replace('version = "1"', "version = V"))
    harness.evaluate("mine", plugin="mine.py")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("V = '1'", "V = '2'"))
    assert "stale" in harness.leaderboard()[0]["marks"]


USES = {
    "from harness import toolkit\nf = toolkit.preprocess": "preprocess",
    "f = harness.toolkit.preprocess": "preprocess",
    "from harness.toolkit import preprocess as f": "preprocess",
    "from harness.systems import Knn as f": "knn",
    "import harness.systems\nf = harness.systems.Knn": "knn",
    "from harness.systems.taggers.knn import Knn as f": "knn",
    "from harness.systems.taggers.genetic import tally as f": "wknn",
}
KEYS = """
from types import ModuleType
runs = []
for number, use in enumerate(sys.argv[1:]):
    code = f"import harness\\n{use}\\nclass Mine(harness.Tagger):\\n name = 'mine'\\n"
    code += " def predict(self, images): return [['C1'] for _ in images if f]\\n"
    open(f"mine{number}.py", "w").write(code)
    notebook = {"__name__": "no_such_module"}
    exec(code, notebook)
    runs.append([harness.evaluate("mine", plugin=each)[0]["run"] for each in (f"mine{number}.py", notebook["Mine"])])
print(json.dumps(runs))
"""


def test_however_a_plug_in_reaches_our_code_it_follows_that_codes_version_alone(squares, tmp_path):
    site = install(ROOT, tmp_path / "site")
    edits = {
        "preprocess": ("plugins/identity/tools.py", '"toolkit.text", "1"', '"toolkit.text", "2"'),
        "knn": ("systems/taggers/knn.py", 'version = "1"', 'version = "2"'),
        "wknn": ("systems/taggers/wknn.py", 'version = "1"', 'version = "2"'),
    }
    before = run_with(site, KEYS, *USES)[0]
    for name, change in edits.items():
        edit(site, *change)
        after = run_with(site, KEYS, *USES)[0]
        for (use, used), old, new in zip(USES.items(), before, after, strict=True):
            assert [a != b for a, b in zip(old, new, strict=True)] == [used == name] * 2, use
        before = after


TYPED = """
import harness

class Other(harness.Part):
    def fit(self, data: harness.Training) -> list[str]: ...

class Mine(harness.Tagger):
    class Options(harness.Options):
        k: int = 1
    def fit(self, data: harness.Training) -> dict[str, float]: ...
    def load(self) -> None:
        reveal_type(self.options.k)
        reveal_type(self.state)
        reveal_type(self.parts["a"].model_as(Other).state)
        reveal_type(self.parts["a"].predict)
        self.options.kk
"""


def test_a_type_checker_knows_a_plug_ins_options_state_and_parts(tmp_path):
    Path("mine.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", tmp_path / "mine.py"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.replace("builtins.", "")
    revealed = re.findall('Revealed type is "(.*)"', printed)
    assert revealed[:3] == ["int", "dict[str, float]", "list[str]"] and "Prediction]" in revealed[3]
    assert '"Options" has no attribute "kk"' in printed


# Those of torch, transformers and Python itself.
FOREIGN = {"_replace", "_version", "_reorder_linear_weight", "_linear_pointwise", "_prefill"}
FOREIGN |= {"_update_model_kwargs_for_generation", "_prepare_generate_kwargs", "_forward_params", "_getframe"}


def test_no_module_uses_anothers_private_names():
    found = []
    for path in (path for package in ("harness", "systems", "metrics") for path in (ROOT / package).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own |= {
            node.attr
            for node in attributes
            if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", "") == "self"
        }
        used = {node.attr for node in attributes} | {node.name for node in nodes if isinstance(node, ast.alias)}
        found += [f"{path.name}: {name}" for name in used - own - FOREIGN if re.fullmatch("_[^_].*", name)]
    assert found == []
