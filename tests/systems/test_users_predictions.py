"""Built-in systems on top of a user's probabilities, and without images."""

import hashlib
import shutil

import numpy as np
import pytest
from miniature import rows_of, values_of

import harness


@pytest.fixture
def ours(small_systems):
    """A timid tagger, run on valid and test: right, but never as sure as 0.5. Gives the gold of test."""
    data, gold = harness.dataset(small_systems), {}
    for split in (data.valid, data.test):
        gold |= {
            hashlib.sha1(image.tobytes()).digest(): row for image, row in zip(split.images, split.concepts, strict=True)
        }
    concepts = sorted({concept for row in gold.values() for concept in row})

    def predict(images):
        rows = [gold[hashlib.sha1(image.tobytes()).digest()] for image in images]
        return [{concept: 0.4 if concept in row else 0.2 for concept in concepts} for row in rows]

    for split in ("valid", "test"):
        assert not any(values_of(harness.evaluate(predict, split=split, name="ours")[0]))
    return data.test.concepts


@pytest.mark.parametrize("threshold", ["auto", "per_concept", 0.3])
def test_a_threshold_is_tuned_on_the_run_of_the_same_name(ours, threshold):
    [run] = harness.evaluate(f"soft_vote(ours, threshold={threshold})", split="test")
    assert list(map(set, values_of(run))) == list(map(set, ours))


def test_they_are_averaged_with_a_built_in_tagger(ours):
    [frequent, *_] = values_of(harness.evaluate("frequent(k=1)", split="test")[0])[0]
    [run] = harness.evaluate("soft_vote(ours, frequent(k=1))", split="test")
    found = [row["confidence"][frequent] for row in rows_of(run)]
    assert found == pytest.approx(np.where([frequent in row for row in ours], 0.7, 0.6))


def test_they_guide_a_captioner(ours):
    none, likely = (
        harness.evaluate("proposals(tags=ours, reward=200)", split="test", floor=each)[0] for each in (None, 0.3)
    )
    assert values_of(none) == values_of(harness.evaluate("instructblip", split="test")[0]) != values_of(likely)


@pytest.mark.parametrize("system", ["constant", "frequent"])
def test_a_baseline_needs_no_images(squares, system):
    [before] = harness.evaluate(system, split="valid")
    for folder in [each for each in squares.iterdir() if each.is_dir()]:
        shutil.rmtree(folder)
    assert harness.evaluate(system, split="valid", home="other")[0]["scores"] == before["scores"]
