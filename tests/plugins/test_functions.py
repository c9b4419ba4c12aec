"""`evaluate` takes what people have: functions, callable objects, instances and pipelines."""

import random
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import miniature
import numpy as np
import pytest
from miniature import rows_of, values_of
from PIL import Image

import harness
from harness import console
from harness.plugins.given import CHAT_PROMPT


@pytest.fixture(autouse=True)
def own_path(squares, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))


def constant(images, result="A chest."):
    return [result] * len(images)


class Tags:
    def __call__(self, images):
        return (["C0000002"] for _ in images)


@pytest.mark.parametrize(
    ("function", "name", "task", "value"),
    [
        (constant, "constant_", "captions", "A chest."),
        (lambda images: np.array(["A lung."] * len(images)), "function", "captions", "A lung."),
        (partial(constant, result="<think>Hm.</think> A lung."), "constant_", "captions", "A lung."),
        (Tags(), "Tags", "concepts", ["C0000002"]),
        (partial(constant, result=[]), "constant_", "concepts", []),
        (
            partial(constant, result={"C0000001": 0.2, "C0000002": np.float32(0.5)}),
            "constant_",
            "concepts",
            ["C0000002"],
        ),
    ],
)
def test_the_task_follows_from_what_a_callable_returns(function, name, task, value):
    [run] = harness.evaluate(function)
    assert (run["name"], run["task"], values_of(run)) == (name, task, [value] * 10)


def test_each_image_is_given_once_a_call_and_equal_predictions_are_one_run():
    def predict(images):
        assert isinstance(images, list) and isinstance(images[0], Image.Image)
        seen.extend(images.ids)
        return [caption] * len(images)

    seen, caption = [], "A lung."
    first = harness.evaluate(predict, batch_size=4)
    assert harness.evaluate(predict) == first and seen == [f"dev_{index:03}" for index in range(10)] * 2
    caption = "A brain."
    [second] = harness.evaluate(predict)
    assert second["run"] != first[0]["run"] and [row["run"] for row in harness.leaderboard()] == [second["run"]]
    harness.evaluate(predict, name="the other one!")
    assert len(harness.leaderboard()) == 2


def test_large_images_arrive_in_their_order():
    for index in range(10):
        Image.new("L", (200 + index, 200)).save(f"squares/dev/dev_{index:03}.png")
    [run] = harness.evaluate(lambda images: [str(image.width) for image in images])
    assert values_of(run) == [str(200 + index) for index in range(10)]


def test_steps_do_not_supersede_each_other(cli):
    runs = [harness.evaluate(constant, name="ours", step=step)[0] for step in (0, 10, 20, 10)]
    assert [run["step"] for run in runs] == [0, 10, 20, 10] and len({run["run"] for run in runs}) == 3
    assert [row["state"] for row in cli("runs", "--json").json] == ["current"] * 3
    by_options = [harness.evaluate("frequent", k=step, name="theirs", step=step)[0] for step in (1, 2)]
    assert [run["name"] for run in by_options] == ["theirs"] * 2


def test_probabilities_serve_thresholds_and_other_systems():
    ours = partial(constant, result={"C0000001": 0.3, "C0000002": 0.9})
    low, high = harness.evaluate(ours, threshold=[0.2, 0.8])
    assert (values_of(low)[0], values_of(high)[0]) == (["C0000002", "C0000001"], ["C0000002"])
    for split in ("valid", "test"):
        harness.evaluate(ours, name="ours", split=split)
    [voted] = harness.evaluate("soft_vote(ours, ours)", split="test")
    assert rows_of(voted)[0]["confidence"] == {"C0000001": 0.3, "C0000002": 0.9}
    [frequent], [union] = (harness.evaluate(each, split="test") for each in ("frequent", "union(ours, frequent)"))
    assert set(values_of(union)[0]) == {"C0000002", *values_of(frequent)[0]}


def test_a_function_in_a_file_is_a_system_on_the_command_line(cli):
    Path("my_model.py").write_text("def predict(images):\n    return [open('tag').read().split()] * len(images)\n")
    for tag in ("C0000001", "C0000009"):
        Path("tag").write_text(tag)
        [run] = cli("eval", "--system", "my_model.py:predict", "--json").json
        assert (run["label"], values_of(run)[0]) == ("my_model.py:predict", [tag])
        [union] = cli("eval", "--system", "union(my_model.py:predict, frequent)", "--json").json
        assert tag in values_of(union)[0]
    assert "Did you mean predict?" in cli("eval", "--system", "my_model.py:predct", status=2).err
    Path("tag").unlink()
    error = cli("eval", "--system", "my_model.py:predict", status=1).err
    assert 'my_model.py", line 2, in predict' in error and "FileNotFoundError" in error and "given.py" not in error


def test_two_projects_in_one_process_each_get_their_own_module():
    for word in ("lung", "brain", "lung"):
        Path(f"{word} project").mkdir(exist_ok=True)
        Path(f"{word} project/own_words.py").write_text(f"WORD = {word!r}")
        Path(f"{word} project/run.py").write_text("import own_words\nf = lambda images: [own_words.WORD] * len(images)")
        assert values_of(harness.evaluate(f"{word} project/run.py:f")[0])[0] == word


def test_an_instance_is_evaluated_as_it_stands():
    class Scaled(harness.Captioner):
        class Options(harness.Options):
            suffix: str = ""

        def __init__(self, weights):
            self.weights = weights

        def fit(self, data):
            fits.append(1)
            return float(self.weights[0])

        def predict(self, images):
            return [f"{self.state}{self.options.suffix}"] * len(images)

    fits, system = [], Scaled(np.ones(1))
    assert values_of(harness.evaluate(system)[0])[0] == values_of(harness.evaluate(system)[0])[0] == "1.0"
    system.weights[0] = 2
    assert values_of(harness.evaluate(system)[0])[0] == "2.0" and len(fits) == 2
    system.options = Scaled.Options(suffix="!")
    assert values_of(harness.evaluate(system)[0])[0] == "2.0!"


@pytest.mark.parametrize("after", [0, 4])
def test_an_error_is_the_users_own_with_its_traceback_and_an_interrupt_spoils_nothing(after):
    def predict(images):
        if int(images.ids[0][-3:]) >= after and error:
            raise error
        return [caption] * len(images)

    caption, error = "Old.", ZeroDivisionError("mine")
    with pytest.raises(ZeroDivisionError, match="mine") as raised:
        harness.evaluate(predict, batch_size=2)
    assert traceback.extract_tb(raised.tb)[-1].name == "predict" and raised.value.__context__ is None
    error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        harness.evaluate(predict, batch_size=2)
    caption, error = "New.", None
    assert set(values_of(harness.evaluate(predict, batch_size=2)[0])) == {"New."}


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (lambda images: None, "returned a NoneType. Return a list with one result an image: a caption"),
        (lambda images: "A chest.", "returned a str"),
        (lambda images: ["A chest."], "returned 1 results for 10 images"),
        (lambda images: np.zeros((len(images), 3)), "their probabilities as in"),
        (partial(constant, result={"C0000001": 2.5}), "no probability"),
        (partial(constant, result={"generated_text": "A chest."}), "keys ..generated_text.. is none of"),
        (partial(constant, result="C0000001"), "concepts must be a list"),
        (lambda: [], "must take one argument"),
        ({"dev_000": "A chest."}, "use harness.score"),
    ],
)
def test_a_wrong_result_says_what_was_expected(system, message):
    with pytest.raises(harness.InputError, match=message):
        harness.evaluate(system)


@pytest.mark.parametrize("family", ["smolvlm", "blip", "git"])
def test_a_pipeline_gives_the_captions_of_its_models_own_generate(family, tmp_path):
    import miniature_vlms
    import transformers

    folder = miniature_vlms.save(family, tmp_path / family)
    pipeline = transformers.pipeline("image-text-to-text", model=str(folder), max_new_tokens=4, trust_remote_code=False)
    [run] = harness.evaluate(pipeline, limit=2)
    processor, expected = pipeline.processor, []
    for image in (Image.open(f"squares/dev/dev_00{index}.png") for index in range(2)):
        if family == "smolvlm":
            content = [{"type": "image", "image": image}, {"type": "text", "text": CHAT_PROMPT}]
            settings = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
            inputs = processor.apply_chat_template([{"role": "user", "content": content}], **settings)
        else:
            inputs = processor(images=image, return_tensors="pt")
        [tokens] = pipeline.model.generate(**inputs, max_new_tokens=4)
        answer = tokens[inputs["input_ids"].shape[1] :] if family == "smolvlm" else tokens
        expected.append(processor.decode(answer, skip_special_tokens=True).strip())
    assert (run["name"], values_of(run)) == (family, expected) and all(expected)


def test_a_notebook_shows_a_bar_as_plain_html_and_erases_it(monkeypatch):
    shown = []
    output = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))
    display = SimpleNamespace(display=lambda bundle, **_: shown.append(bundle) or output)
    ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None), display=display)
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr(console, "REDRAW_EVERY_SECONDS", 0.001)
    with harness.progress("<b>Mine</b>", 4) as advance:
        advance(3)
        deadline = time.monotonic() + 60
        while not any('value="3" max="4"' in each["text/html"] for each in shown[:]):
            assert time.monotonic() < deadline
    assert "&lt;b&gt;Mine" in shown[0]["text/html"] and shown[-1] == {"text/plain": ""}


def test_a_training_goes_on_as_if_nothing_had_happened():
    import torch

    def state():
        precision = torch.get_default_dtype(), torch.get_float32_matmul_precision(), torch.is_grad_enabled()
        generators = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
        modes = [layer.training for layer in model.modules()]
        return modes, precision, torch.get_num_threads(), generators, torch.get_rng_state().tolist()

    def predict(images):
        assert not model[0].training and not model(torch.rand(2, 1, dtype=torch.float32)).requires_grad
        random.random(), np.random.rand()
        torch.set_num_threads(before[2] + 1), torch.set_float32_matmul_precision("medium")
        torch.set_default_dtype(torch.float64)
        return ["A chest."] * len(images)

    model = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Dropout().eval())
    before = state()
    harness.evaluate(predict, batch_size=4)
    assert state() == before and model[0].num_batches_tracked == 0


@pytest.mark.parametrize("task", ["captions", "concepts"])
def test_a_function_a_class_a_file_and_a_mapping_give_the_same_scores_and_submission(task):
    chance = random.Random(task)
    words = list(miniature.NAMES) if task == "concepts" else [*miniature.vocabulary(), '"a,b"', "é|"]
    for _ in range(3):
        drawn = {f"test_{index:03}": chance.sample(words, chance.randint(1, 4)) for index in range(10)}
        values = drawn if task == "concepts" else {key: " ".join(each) for key, each in drawn.items()}

        class Lookup(harness.Tagger if task == "concepts" else harness.Captioner):
            name = "lookup"

            def predict(self, images, values=values):
                return [values[image_id] for image_id in images.ids]

        cells = [(key, value if task == "captions" else ";".join(value)) for key, value in values.items()]
        miniature.write_table("run.csv", ["ID", "Caption" if task == "captions" else "CUIs"], cells)
        runs = [harness.evaluate(each, split="test") for each in (partial(Lookup.predict, None), Lookup)]
        runs += [harness.score(each, split="test") for each in ("run.csv", values)]
        submissions = set()
        for index, each in enumerate(runs):
            harness.submit(each, out=f"submission-{index}.csv")
            submissions.add(Path(f"submission-{index}.csv").read_bytes())
            Path(f"submission-{index}.csv").unlink()
        assert len(submissions) == 1 and all(each[0]["scores"] == runs[0][0]["scores"] != {} for each in runs)
