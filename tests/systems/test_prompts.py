"""What `tags` and `examples` put in a prompt, seen from where the model receives it."""

import random
import re
from statistics import fmean

import miniature
import pytest
from miniature import NAMES, read_table

import harness
from harness.systems.models.vlm.network import Network
from harness.systems.prompts.tags import with_held_out_mistakes


class Memorizer(harness.Tagger):
    """Right on its training images, and a guess elsewhere."""

    name = "memorizer"

    def fit(self, data):
        return dict(zip(data.train.images.ids, data.train.concepts, strict=True))

    def predict(self, images):
        return [self.state.get(name, ["C0000001", "C0000005"]) for name in images.ids]


@pytest.fixture
def asked(monkeypatch):
    """Each image's prompts, from training and prediction."""
    seen, inputs = {}, Network.inputs

    def noted(self, images, positions, prompts):
        for at, prompt in zip(positions, prompts, strict=True):
            seen.setdefault(images.ids[at], set()).add(prompt)
        return inputs(self, images, positions, prompts)

    monkeypatch.setattr(Network, "inputs", noted)
    return seen


def f1(predicted, gold):
    return 2 * len(set(predicted) & set(gold)) / max(1, len(set(predicted)) + len(set(gold)))


def test_training_and_prediction_get_the_same_prompt_and_never_the_images_own_caption(small_systems, asked):
    miniature.edit_table(small_systems / "train_captions.csv", lambda row, _: f"lung {{tags}} n{row:03} left left")
    harness.evaluate("vlm(epochs=1, tags=knn, examples=3, example_words=3, prompt='Of {tags}: a')", split="valid")
    assert {len(prompts) for prompts in asked.values()} == {1} and len(asked) == 60
    for name, [prompt] in asked.items():
        found = re.fullmatch(r"Captions of similar images:\n" + r"- lung \{tags\} n(\d+)\n" * 3 + "Of (.+): a", prompt)
        assert name not in [f"train_{row}" for row in found.groups()[:3]]
        assert set(found[4].split(", ")) <= {*NAMES.values(), "none"}


def test_another_tagger_fills_the_prompt_of_a_trained_model(small_systems, asked, cli):
    harness.evaluate("vlm", tags="frequent(k=1)", epochs=1)
    asked.clear()
    [run] = harness.evaluate("vlm", tags="frequent(k=1)", epochs=1, predict_tags="gold")
    gold = read_table(small_systems / "dev_concepts.csv")
    assert asked.keys() == gold.keys() and run["oracle"] and len(miniature.model_folders("vlm_model")) == 1
    assert all(NAMES[cui] in next(iter(asked[image])) for image in gold for cui in gold[image].split(";"))
    assert "give tags too" in cli("eval", "--system", "vlm(predict_tags=gold)", status=2).err


def test_a_tagger_that_memorizes_tells_training_no_more_than_it_tells_valid(small_systems, asked):
    harness.evaluate("vlm(epochs=1, tags=memorizer, prompt='{tags}')", plugin=[Memorizer])
    scores = {}
    for split in ("train", "valid"):
        gold = read_table(small_systems / f"{split}_concepts.csv")
        scores[split] = fmean(
            f1(set(min(asked[name]).split(", ")) - {"none"}, map_names(cuis)) for name, cuis in gold.items()
        )
    assert scores["valid"] - 0.03 < scores["train"] <= scores["valid"] < 0.5


def map_names(cuis):
    return [NAMES[cui] for cui in cuis.split(";")]


@pytest.mark.parametrize("seed", range(30))
def test_levelled_tags_are_never_better_than_held_out_ones_and_honest_ones_stay(seed):
    chance = random.Random(seed)

    def rows(count, right):
        gold = [chance.sample("abcdefgh", chance.randrange(4)) for _ in range(count)]
        return [row if chance.random() < right else chance.sample("abcdefgh", 2) for row in gold], gold

    (seen, gold), held = rows(40, chance.random()), rows(chance.randrange(1, 20), chance.random())
    levelled, limit = with_held_out_mistakes(seen, gold, *held), fmean(map(f1, *held))
    assert fmean(map(f1, levelled, gold)) <= limit + 1e-9
    assert (levelled == seen) == (fmean(map(f1, seen, gold)) <= limit)
