"""`score`, `score_texts`, a contest and `audit` give equal scores, and keep models loaded alike."""

import gc
import json
import random
import weakref
from pathlib import Path

import pytest
from contests import ROOT, part, rows, submit
from metric_support import synthetic_captions
from miniature import write_table

import harness
from harness.execution.scoring import loaded

# Between them, these read every field of their parts' scores, and edit what they are given.
PLUGIN = """
import math, harness

class Lengths(harness.Metric):
    name = "lengths"

    def score(self, candidates, references):
        rows = [(len(ours), len(theirs)) for ours, theirs in zip(candidates, references.captions)]
        candidates.clear()
        return harness.Scores.pooled("ratio", rows, ["a note"])

class Sparse(harness.Metric):
    name, higher_is_better = "sparse", False

    def score(self, candidates, references):
        values = [math.nan if len(each) % 3 == 0 else len(each.split()) for each in candidates]
        return harness.Scores(values, details=[{"first": each[:2]} for each in candidates])

class Mixed(harness.Metric):
    name = "mixed"

    def combines(self):
        return ["lengths", "sparse", "bleu4"]

    def combine(self, parts):
        lengths, sparse, bleu = parts["lengths"], parts["sparse"], parts["bleu4"]
        extra = lengths.total + len(lengths.notes) + len(bleu.pooling)
        rows = zip(lengths.statistics, sparse.details, bleu.statistics)
        values = [row[0] + len(detail["first"]) + sum(counts) + extra for row, detail, counts in rows]
        lengths.per_image[0] = lengths.statistics[0][0] = 1000
        return harness.Scores.pooled("ratio", [(value, 2) for value in values])

class Nested(harness.Metric):
    name = "nested"

    def combines(self):
        return ["mixed", "lengths", "rouge1"]

    def combine(self, parts):
        sides = parts["mixed"].statistics, parts["lengths"].per_image, parts["rouge1"].per_image
        return [row[0] * one + other for row, one, other in zip(*sides)]
"""
METRICS = ["nested", "mixed", "lengths", "sparse", "rouge1", "bleu1", "bleu4", "rouge_l", "cider"]


@pytest.mark.parametrize("seed", range(3))
def test_every_way_to_score_gives_the_same_scores(cli, seed):
    Path("plugin.py").write_text(PLUGIN)
    names = ["nested", *random.Random(seed).sample(METRICS[1:], 5)]
    random.Random(seed).shuffle(names)
    common = {"metrics": ",".join(names), "plugin": "plugin.py", "protocol": "clef2024"}
    flags = [word for name, value in common.items() for word in (f"--{name}", value)]
    ids = [f"image_{index}" for index in range(24)]
    gold, run = (dict(zip(ids, synthetic_captions(seed + side, 24), strict=True)) for side in (10, 20))
    Path("data").mkdir()
    write_table("data/test_captions.csv", ["ID", "Caption"], gold.items())
    cli("challenge", "new", ROOT, "--data", "data", "--split", "test", "--task", "captions", *flags)
    for team, values in (("run", run), ("gold", gold)):
        submit(team, "run.json", json.dumps(values))
    cli("challenge", "close", ROOT, "--early")

    private = part("private")
    write_table("part.csv", ["ID", "Caption"], [(each, gold[each]) for each in private])
    for team, values in (("run", run), ("gold", gold)):
        expected = harness.score_texts([values[each] for each in private], [gold[each] for each in private], **common)
        assert list(expected) == names and rows()[team]["scores"] == pytest.approx(expected, rel=1e-12)
        write_table(f"{team}.csv", ["ID", "Caption"], [(each, values[each]) for each in private])
        # The parts are stored first, so that the combined metrics must read them back.
        harness.score(f"{team}.csv", gold="part.csv", **common | {"metrics": "lengths,sparse"})
        assert harness.score(f"{team}.csv", gold="part.csv", **common)[0]["scores"] == expected
    audited = harness.audit(gold="part.csv", **common)["metrics"]
    assert {name: each["controls"]["reference"] for name, each in audited.items()} == pytest.approx(expected)


def test_lists_drop_thinking_and_blank_references_as_files_do():
    ours, gold = ["<think>a lung</think>a mass", "no mass", "a cyst"], ["a mass", " ", "a large cyst"]
    write_table("gold.csv", ["ID", "Caption"], zip("abc", gold, strict=True))
    for keep, expected in ((False, 0.9), (True, (2 / 5 + 0.8) / 2)):
        common = {"metrics": "rouge1", "keep_thinking": keep}
        [run] = harness.score({"a": ours[0], "c": ours[2]}, gold="gold.csv", **common)
        assert run["scores"] == harness.score_texts(ours, gold, **common) == {"rouge1": pytest.approx(expected)}
        assert run["images"] == 2 and not run["partial"]


def test_models_stay_loaded_within_their_room_and_follow_their_weights(monkeypatch):
    alive, loads = weakref.WeakSet(), []

    class Model:
        def __init__(self, path):
            self.value = float(Path(path).read_text())

    class First(harness.Metric):
        name, version = "first", "1"

        class Options(harness.Options):
            model: harness.Checkpoint = "first.txt"

        def score(self, candidates, references):
            if self.options.model not in self.shared:
                loads.append(self.name)
                self.shared[self.options.model] = Model(self.options.model)
                alive.add(self.shared[self.options.model])
            return [self.shared[self.options.model].value] * len(candidates)

    class Second(First):
        name, version = "second", "1"

    def score(caption, **more):
        common = {"metrics": "first,second", "plugin": [First, Second], "set": {"second.model": "second.txt"}}
        loads.clear()
        scores = harness.score({"a": caption}, gold="gold.csv", **common, **more)[0]["scores"]
        gc.collect()
        return scores["first"], loads, len(alive)

    write_table("gold.csv", ["ID", "Caption"], [("a", "a mass")])
    Path("first.txt").write_text("1.00")
    Path("second.txt").write_text("2.00")
    assert score("one") == (1, ["first", "second"], 2)
    assert score("two") == (1, [], 2)
    monkeypatch.setattr(loaded, "KEPT_BYTES", 6)
    Path("first.txt").write_text("3.00")
    assert score("three") == (3, ["first"], 1)
    assert score("four") == (3, ["second"], 1)
    assert score("five", keep_models=False) == (3, ["second"], 0)
