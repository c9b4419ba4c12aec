"""A system is not scored, unmarked, on images that it may have learned from."""

import json
import shutil
from pathlib import Path

import miniature
import pytest

import harness


def predict(images):
    return ["A chest."] * len(images)


class Elsewhere(harness.Captioner):
    name = "elsewhere"

    def predict(self, images):
        return predict(images)


class Here(Elsewhere):
    name = "here"

    class Options(harness.Options):
        checkpoint: str | None = None

    def fit(self, data):
        harness.warn("fitting")


class Words(harness.Part):
    name = "words"

    def fit(self, data):
        return data.train.captions[0]


class OnAPart(Elsewhere):
    name = "on_a_part"

    def builds_on(self):
        return {"words": "words"}


def drop(root, split):
    shutil.rmtree(root / split)
    for path in root.glob(f"{split}_*"):
        path.unlink()


@pytest.mark.parametrize(
    ("system", "options", "is_from_elsewhere"),
    [
        (predict, {}, True),
        (Elsewhere, {}, True),
        (Elsewhere(), {}, True),
        (Here, {"checkpoint": "harness.toml"}, True),
        ("consensus_of_one", {}, True),
        (Here, {}, False),
        (OnAPart, {}, False),
        ("constant", {}, False),
    ],
)
def test_a_model_trained_elsewhere_leaves_a_drawn_dev(squares, capfd, system, options, is_from_elsewhere):
    class OnTop(Here):
        name = "consensus_of_one"

        def builds_on(self):
            return {"member": "elsewhere"}

    def evaluate(**settings):
        [run] = harness.evaluate(system, plugin=[Words, Elsewhere, OnTop], **options, **settings)
        return run["split"], run["may_have_learned_split"]

    assert evaluate() == ("dev", False)
    drop(squares, "dev")
    assert evaluate() == ("valid" if is_from_elsewhere else "dev", False)
    assert ("So it is scored on valid" in capfd.readouterr().err) == is_from_elsewhere
    assert evaluate(split="dev") == ("dev", is_from_elsewhere)
    drop(squares, "valid")
    assert evaluate() == ("dev", is_from_elsewhere)


def test_a_system_that_builds_on_such_a_run_follows_it(squares):
    drop(squares, "dev")
    harness.evaluate(lambda images: [["C0000001"]] * len(images), name="ours")
    assert harness.evaluate("union(ours, frequent)")[0]["split"] == "valid"
    harness.evaluate(lambda images: [["C0000001"]] * len(images), name="ours", split="dev")
    assert harness.evaluate("union(ours, frequent)")[0]["may_have_learned_split"]


def test_pictures_that_are_also_in_train_are_counted_before_training(squares, capfd):
    for index in range(3):
        shutil.copy(squares / f"train/train_01{index}.png", squares / f"test/test_00{index}.png")
    [run] = harness.evaluate(Here, split="test")
    said = capfd.readouterr().err
    assert run["overlap"] == 3 and said.index("3 are the same picture as one of train") < said.index("fitting")
    assert harness.leaderboard()[0]["rank"] is None
    assert [harness.evaluate(each, split="test")[0]["overlap"] for each in ("constant", Elsewhere)] == [0, 0]


def test_patients_who_are_also_in_train_are_counted(squares):
    rows = [(f"train/train_{i:03}.png", f"p{i // 2}", "train", "A chest.") for i in range(40)]
    rows += [(f"test/test_{i:03}.png", f"p{i + 18}", "test", "A lung.") for i in range(8)]
    rows += [("dev/dev_000.png", "other", "dev", "A lung.")]
    miniature.write_table(squares / "studies.csv", ["image", "patient_id", "split", "caption"], rows)
    [run] = harness.evaluate("constant", data=squares / "studies.csv", split="test")
    assert run["overlap"] == 2
    assert harness.evaluate(run["run"], data=squares / "studies.csv", split="test")[0]["overlap"] == 2
    record = Path("home/runs", run["run"], "run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"overlap": 0}))
    assert harness.evaluate("constant", data=squares / "studies.csv", split="test") == [run]


def test_a_baseline_that_sees_no_image_runs_without_any(squares):
    [with_images] = harness.evaluate("constant")
    for split in miniature.SIZES:
        shutil.rmtree(squares / split)
    assert harness.evaluate("constant")[0]["scores"] == with_images["scores"]
    with pytest.raises(harness.InputError, match="no images"):
        harness.evaluate(Elsewhere)
