"""A user's model never gets an old answer, and is not trained again while nothing that it read has changed."""

import os
import random
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from miniature import values_of

import harness

PLUGIN = """
import functools, glob, json, os, sqlite3, types
from pathlib import Path
import numpy as np, harness
{setup}

def note(event):
    with open("events", "a") as file:
        print(event, file=file)

class Direct(harness.Captioner):
    name = "direct"
    batch_size = 2
    class Options(harness.Options):
        weights: str = "option.txt"
    def predict(self, images):
        if os.environ.get("STOP_AT") == images.ids[0]:
            raise KeyboardInterrupt
        note("predict")
        return [f"{{{read}}}"] * len(images)

class Trained(Direct):
    name = "trained"
    def fit(self, data):
        note("fit")
        return f"{{{read}}}"
    def predict(self, images):
        return [self.state] * len(images)

class OnTop(harness.Captioner):
    name = "on_top"
    version = "1"
    class Options(harness.Options):
        captioner: harness.CaptionerRef = "direct"
    def fit(self, data):
        note("fit")
        return self.parts["captioner"].predict(data.valid.images)[0].value
    def predict(self, images):
        return [self.state] * len(images)
"""
TORCH = "import torch\nnet = torch.nn.Sequential(torch.nn.Linear(1, 1, dtype=torch.bfloat16))\n"
# How the weights are made, read and changed to n.
IN_MEMORY = {
    "an array": ("w = np.zeros(5000)", "w[2500]", "w[2500] = n"),
    "nested containers": ("w = {'a': [(np.zeros(5000),)]}", "w['a'][0][0][2500]", "w['a'][0][0][2500] = n"),
    "a private attribute": ("class H: pass\nh = H()\nh._w = [np.zeros(1)]", "h._w[0][0]", "h._w[0][0] = n"),
    "slots": ("class H: __slots__ = ['w']\nh = H()\nh.w = 0", "h.w", "h.w = n"),
    "a library's object": ("h = types.SimpleNamespace(w=0)", "h.w", "h.w = n"),
    "a closure": ("def make(w): return w, lambda: w[0]\nw, get = make(np.zeros(1))", "get()", "w[0] = n"),
    "a default": ("w = np.zeros(1)\ndef get(v=w): return v[0]", "get()", "w[0] = n"),
    "a nested function": ("steps = [[lambda: 0]]", "steps[0][0]()", "steps[0][0] = eval(f'lambda: {n}')"),
    "a torch module": (TORCH, "net[0].bias.item()", "net[0].bias.data.fill_(n)"),
    "a decorated function": (
        TORCH + "@torch.no_grad()\ndef get(): return net[0].bias.item()",
        "get()",
        "net[0].bias.data.fill_(n)",
    ),
}
SAFETENSORS = "from safetensors.numpy import load_file, save_file"
# os.system stands for a native library that opens the file unseen.
NATIVE = "def native(path): return os.popen(f'cat {path}').read()"
ON_DISK = {
    "an option": ("", "Path(self.options.weights).read_text()", "Path('option.txt').write_text(str(n))"),
    "a computed path": ("", "open('w' + str(1)).read()", "Path('w1').write_text(str(n))"),
    "at import": ("w = np.load('w.npy')", "w[0]", "np.save('w.npy', [n])"),
    "safetensors": (SAFETENSORS, "load_file('w' + str(1))['w'][0]", "save_file({'w': np.array([n])}, 'w1')"),
    "the latest of a folder": (
        "",
        "max(Path('runs').glob('*.pt'), key=lambda p: p.stat().st_mtime_ns).stem[-1]",
        "Path('runs').mkdir(exist_ok=True); [p.unlink() for p in Path('runs').iterdir()]; Path(f'runs/{n}.pt').touch()",
    ),
    "native, by an option": (NATIVE, "native(self.options.weights)", "Path('option.txt').write_text(str(n))"),
    "native, beside the plug-in": (
        NATIVE,
        "native(Path(__file__).parent / 'runs' / 'w.bin')",
        "Path('runs').mkdir(exist_ok=True); Path('runs/w.bin').write_text(str(n))",
    ),
    "native, by its format": (NATIVE, "native('epoch' + str(1) + '.onnx')", "Path('epoch1.onnx').write_text(str(n))"),
}


@pytest.fixture(autouse=True)
def own_path(squares, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))


@pytest.fixture
def notebook(monkeypatch):
    """Run cells in a new module that has no file, as a restarted kernel does."""

    def start(cell):
        module = ModuleType("notebook_session")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(cell, vars(module))
        return module

    return start


def events():
    """Those since the last call."""
    found = Path("events").read_text().split() if Path("events").exists() else []
    Path("events").write_text("")
    return found


def write_plugin(case):
    setup, read, change = ON_DISK[case]
    Path("mine.py").write_text(PLUGIN.format(setup=setup, read=read))
    return lambda n: exec(f"{SAFETENSORS}\n{change}", {"n": n, "np": np, "Path": Path})


def check_against_new_workspaces(evaluate, change, seed):
    first, second = random.Random(seed).sample(range(1, 10), 2)
    for weight, is_changed in [(first, True), (first, False), (second, True)]:
        if is_changed:
            change(weight)
        runs = {}
        for system in ("direct", "trained", "on_top"):
            events()
            runs[system] = evaluate(system)
            assert ("fit" in events()) == (is_changed and system != "direct"), system
            assert {float(value) for value in values_of(runs[system])} == {weight}, system
    assert runs == {system: evaluate(system, home="new") for system in runs}


@pytest.mark.parametrize("case", IN_MEMORY)
def test_after_any_change_in_memory_a_run_equals_that_of_a_new_workspace(notebook, case):
    setup, read, change = IN_MEMORY[case]
    cells = notebook(PLUGIN.format(setup=setup, read=read))

    def evaluate(system, **settings):
        return harness.evaluate(system, plugin=[cells.Direct, cells.Trained, cells.OnTop], limit=2, **settings)[0]

    check_against_new_workspaces(evaluate, lambda n: exec(f"n = {n}; {change}", vars(cells)), case)


@pytest.mark.parametrize("case", ON_DISK)
def test_after_any_change_on_disk_a_run_equals_that_of_a_new_workspace(case):
    def evaluate(system, **settings):
        return harness.evaluate(system, plugin="mine.py", limit=2, **settings)[0]

    check_against_new_workspaces(evaluate, write_plugin(case), case)


@pytest.mark.parametrize(("weight", "batches"), [(1, 2), (2, 5)])
def test_an_interrupted_command_resumes_unless_the_weights_have_changed(monkeypatch, weight, batches):
    change = write_plugin("safetensors")
    change(1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("STOP_AT", "dev_006")
        harness.evaluate("direct", plugin="mine.py")
    change(weight)
    events()
    assert set(values_of(harness.evaluate("direct", plugin="mine.py")[0])) == {str(weight)}
    assert len(events()) == batches


def test_what_cannot_be_seen_is_predicted_again_and_fitted_again_on_request(monkeypatch, cli):
    Path("mine.py").write_text(PLUGIN.format(setup="", read="os.environ['WEIGHT']"))

    def caption(system, *flags):
        return values_of(cli("eval", "--system", system, "--plugin", "mine.py", "--json", *flags).json[0])[0]

    monkeypatch.setenv("WEIGHT", "1")
    assert [caption(system) for system in ("direct", "trained", "on_top")] == ["1", "1", "1"]
    monkeypatch.setenv("WEIGHT", "2")
    assert [caption("direct"), caption("trained", "--again"), caption("on_top", "--again")] == ["2", "2", "2"]
    events()
    assert [caption("trained"), caption("on_top")] == ["2", "2"] and "fit" not in events()


def test_a_declared_version_vouches_and_a_built_in_is_not_trained_again(cli):
    Path("mine.py").write_text(
        PLUGIN.format(setup="", read="1").replace('"direct"\n', '"direct"\n    version = "1"\n', 1)
    )
    first = harness.evaluate("direct", plugin="mine.py")
    events()
    assert harness.evaluate("direct", plugin="mine.py") == first and events() == []
    first = harness.evaluate("frequent")
    again = cli("eval", "--system", "frequent", "--again", "--json")
    assert again.json == first and "Fitting" not in again.err


def test_a_changed_file_makes_the_row_stale_and_is_named(cli):
    change = write_plugin("an option")
    change(1)
    harness.evaluate("trained", plugin="mine.py")
    change(2)
    assert harness.leaderboard()[0]["marks"] == {"stale": "option.txt changed after it ran"}
    assert "option.txt has changed" in cli("eval", "--system", "trained", "--plugin", "mine.py").err


@pytest.mark.parametrize("case", ["an option", "at import", "native, beside the plug-in"])
def test_a_model_that_came_without_a_record_of_its_inputs_is_kept_unless_a_file_is_newer(case):
    def forget_and_evaluate():
        for record in Path("home/inputs").iterdir():
            record.unlink()
        events()
        return values_of(harness.evaluate("trained", plugin="mine.py")[0])[0], "fit" in events()

    change = write_plugin(case)
    change(1)
    harness.evaluate("trained", plugin="mine.py")
    assert forget_and_evaluate() == ("1", False)
    change(2)
    for file in ("option.txt", "w.npy", "runs/w.bin"):
        if Path(file).exists():
            os.utime(file, (4e9, 4e9))
    assert forget_and_evaluate() == ("2", True)


BUSY = """
import harness, numpy as np
from pathlib import Path
losses, steps, cache = [], [np.abs, lambda x: x], {}
def backbone():
    return cache.setdefault("w", np.ones(3))
class Busy(harness.Captioner):
    name = "busy"
    class Options(harness.Options):
        k: int = 1
        style: str = "style.txt"
    def fit(self, data):
        with open("events", "a") as file:
            file.write("fit ")
        losses.append(self.options.k)
        Path("best.txt").write_text(str(self.options.k))
        return Path("best.txt").read_text() + str(steps[1](backbone().sum()))
    def predict(self, images):
        return [self.state + Path(self.options.style).read_text()] * len(images)
"""


def test_a_fits_own_logs_caches_and_checkpoints_and_what_only_predicting_reads_train_nothing():
    Path("busy.py").write_text(BUSY)
    Path("style.txt").write_text("!")
    harness.evaluate("busy", plugin="busy.py", k=[1, 2])
    Path("style.txt").write_text("?")
    events()
    assert [values_of(run)[0] for run in harness.evaluate("busy", plugin="busy.py", k=[1, 2])] == ["13.0?", "23.0?"]
    assert events() == []


def test_a_restarted_notebook_finds_its_model_though_it_has_a_list_of_functions(notebook):
    Path("style.txt").write_text("!")
    first, second = notebook(BUSY), notebook(BUSY)
    assert harness.evaluate(first.Busy) == harness.evaluate(second.Busy) and events() == ["fit"]


def test_weights_that_fit_trains_in_place_are_trained_again_after_a_restart(notebook):
    cell = "import harness, numpy as np\nw = np.zeros(1)\nclass InPlace(harness.Captioner):\n name = 'in_place'\n"
    cell += " def fit(self, data): w[0] += 1\n def predict(self, images): return [str(w[0])] * len(images)\n"
    cells = notebook(cell)
    runs = [harness.evaluate(each.InPlace)[0] for each in (cells, cells, notebook(cell))]
    assert [values_of(run)[0] for run in runs] == ["1.0"] * 3
