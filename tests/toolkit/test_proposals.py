"""`proposals`, what a guided run reports of itself, and the noisy tagger."""

import json
import random
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import miniature
import plain_decoding
import pytest
from matplotlib.figure import Figure
from miniature import read_table, rows_of, values_of
from PIL import Image
from plain_decoding import times_said
from test_decoding import Toy, language_model, prompt_for, vectors  # noqa: F401

import harness
from harness import toolkit
from harness.store.records import SEED_STEP


class Unsure(harness.Tagger):
    """Chooses three concepts, and has a confidence for five."""

    name = "unsure"

    def predict(self, images):
        return [self.of(image_id) for image_id in images.ids]

    @staticmethod
    def of(image_id):
        chance = random.Random(image_id)
        tags = chance.sample(list(miniature.NAMES), 5)
        return harness.Prediction(tags[:3], {tag: chance.random() for tag in tags})


def run(system="proposals", captioner="toy", tags="gold", **options):
    return harness.evaluate(system, plugin=[Toy, Unsure], captioner=captioner, tags=tags, **options)


def learned_wordings():
    [folder] = Path("home/cache/tables").iterdir()
    return json.loads((folder / "state.json").read_text("utf-8"))


@pytest.mark.parametrize("kind", ["t5_fp32", "gpt2", "llama"])
def test_the_fast_search_equals_the_plain_one_and_reward_zero_is_transformers(squares, kind):
    miniature.write_table(
        squares / "cui_mapping.csv", ["CUI", "Name"], (miniature.NAMES | {"C0000007": "Épanchement"}).items()
    )
    captioner, images = f"toy(kind={kind}, beams=2, max_tokens=9)", 3
    runs = run(captioner=captioner, tags="unsure", reward=[0, 2, 9], floor=0.3, limit=images)
    runs += run(captioner=captioner, tags="unsure", weigh=False, limit=images, batch_size=2)
    assert values_of(runs[0]) == values_of(harness.evaluate(captioner, plugin=Toy, limit=images)[0])
    assert len({tuple(values_of(each)) for each in runs}) > 2
    wordings = learned_wordings()
    for rows in zip(*map(rows_of, runs), strict=True):
        picture, tags = Image.open(squares / "dev" / f"{rows[0]['id']}.png"), Unsure.of(rows[0]["id"])
        prompt = prompt_for([picture], kind, beams=2, max_tokens=9)
        log_probs = cache(lambda tokens, p=prompt: plain_decoding.next_log_probs(p.model, p.inputs, tokens))
        for row, options in zip(rows, (each["options"] for each in runs), strict=True):
            wanted = [
                (wordings[tag], confidence if options["weigh"] else 1)
                for tag, confidence in tags.confidence.items()
                if tag in tags.value or confidence >= (options["floor"] or 2)
            ]
            assert row["value"] == plain_decoding.search_with_proposals(prompt, log_probs, wanted, options["reward"])


def test_a_guided_run_counts_and_plots_what_it_changed_and_said(squares, vectors, cli, monkeypatch):  # noqa: F811
    runs = run(reward=[1, 30]) + run("tuples_dmm", alpha=[0, 0.6], vectors="words.vec")
    plain, wordings = values_of(harness.evaluate("toy", plugin=Toy)[0]), learned_wordings()
    gold = [row.split(";") for row in read_table(squares / "dev_concepts.csv").values()]

    def counts(captions):
        return [[times_said(wordings[tag], text) for tag in tags] for text, tags in zip(captions, gold, strict=True)]

    for each in runs:
        stats, captions = each["stats"], values_of(each)
        assert stats["changed"] == pytest.approx(fmean(a != b for a, b in zip(captions, plain, strict=True)))
        for name, texts in (("tags_said", captions), ("plain_tags_said", plain)):
            assert stats[name] == pytest.approx(fmean(fmean(map(bool, row)) for row in counts(texts)))
    weak, strong, unguided, guided = (each["stats"] for each in runs)
    assert unguided["changed"] == 0 < guided["changed"]
    assert weak["plain_tags_said"] < weak["tags_said"] < strong["tags_said"]
    assert max(map(max, counts(plain))) > 1
    assert [max(map(max, counts(values_of(each)))) for each in runs[:2]] == [1, 1]

    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.axes))
    for flags, swept in (((), runs[2:]), (("--against", "reward"), runs[:2])):
        cli("plot", *flags)
        panels = {axes.get_title(): list(axes.lines[0].get_ydata()) for axes in drawn[-3:]}
        assert panels == {
            "rouge1": [each["scores"]["rouge1"] for each in swept],
            "captions changed": [each["stats"]["changed"] for each in swept],
            "tags said": [each["stats"]["tags_said"] for each in swept],
        }


def test_a_sweep_of_rewards_and_tags_is_one_search_with_the_results_of_single_runs(squares):
    encoded = []
    hook = language_model("t5")[0].encoder.register_forward_hook(lambda *call: encoded.append(len(call[2][0])))
    sweep = run(reward=[2, 6], tags=["gold", "unsure"])
    hook.remove()
    assert sum(encoded) == miniature.SIZES["dev"]
    for each in sweep[1:3]:
        [alone] = run(reward=each["options"]["reward"], tags=each["options"]["tags"], home="alone", batch_size=3)
        assert (alone["run"], values_of(alone, "alone")) == (each["run"], values_of(each))


@pytest.mark.parametrize("system", ["proposals", "dmmcs(alpha=0.3, scoring=cumulative, vectors=words.vec)"])
def test_each_repeat_over_an_unseeded_captioner_is_guided_by_its_own_tags(vectors, system):  # noqa: F811
    repeats = list(map(values_of, run(system, tags="shuffled(tags=gold)", seeds=3)))
    alone = [run(system, tags=f"shuffled(tags=gold, seed={n * SEED_STEP})", home=f"alone{n}")[0] for n in range(3)]
    assert repeats == [values_of(each, f"alone{n}") for n, each in enumerate(alone)]
    assert len(set(map(tuple, repeats))) == 3


def test_a_tags_wordings_are_learned_from_the_training_captions(squares):
    forms = ["Axial CT of it.", "It is computed tomography (CT).", "Computed tomography, of it.", "The axial CT."]
    captions = forms * 6 + ["Axial view shows it.", "The liver, of it.", "A hepatic cyst.", "A rare word."] * 6
    concepts = ["C0000001"] * 24 + ["C0000002", "C0000003", "C0000003", "C0000002"] * 5 + ["C0000004"] + ["C5"] * 3
    for name, values in (("captions", captions), ("concepts", concepts)):
        miniature.edit_table(squares / f"train_{name}.csv", lambda row, _, values=values: values[row])
    names = {"C0000001": "X-Ray Computed Tomography", "C0000003": "Liver", "C0000004": "Rib", "C0000009": "Lung"}
    miniature.write_table(squares / "cui_mapping.csv", ["CUI", "Name"], names.items())
    run(limit=1)
    wordings = learned_wordings()
    assert wordings["C0000001"] == ["x-ray computed tomography", "CT", "computed tomography"]
    assert wordings["C0000003"][0] == "liver" and "hepatic" in wordings["C0000003"][1]
    # One caption teaches nothing, and a tag that training has not seen still has its name.
    assert (wordings["C0000004"], wordings["C0000009"], "C5" in wordings) == (["rib"], ["lung"], False)


@pytest.mark.parametrize(
    ("caption", "count"),
    [
        ("A CTA, with tomography.", 0),
        ("Computed tomography scan (CT) of it", 1),
        ("ct", 1),
        ("CT CT", 2),
        ("Computed tomography of the CT", 2),
    ],
)
def test_a_gloss_is_no_second_mention(caption, count):
    assert toolkit.Wanted(["CT", "computed tomography"]).mentions(toolkit.words_of(caption)) == count


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "needs a phrases_wanted method"),
        ("def phrases_wanted(self, images): return [['lung']] * len(images)", "list of toolkit.Wanted"),
        ("def phrases_wanted(self, images): return [[toolkit.Wanted('lung')]]", "mine.py:4.*a list of texts"),
        ("def phrases_wanted(self, images): return [[toolkit.Wanted(['lung'], -1)]]", "0 or more"),
    ],
)
def test_a_broken_proposer_is_named(squares, body, message):
    Path("mine.py").write_text(f"from harness import toolkit\nclass M(toolkit.Proposing):\n name = 'mine'\n {body}\n")
    with pytest.raises(harness.HarnessError, match=message):
        harness.evaluate("mine", plugin=["mine.py", Toy], captioner="toy")


@pytest.mark.parametrize("like", [None, "unsure"])
def test_noise_leads_from_gold_to_wrong_tags_or_to_a_taggers_own(squares, like):
    runs = harness.evaluate("noisy", like=like, rate=[0, 0.3, 0.6, 1], plugin=Unsure, split="train", batch_size=5)
    scores = [each["scores"]["f1"] for each in runs]
    assert scores[0] == 1 and all(better > worse for better, worse in pairwise(scores))
    if like:
        assert values_of(runs[-1]) == [sorted(Unsure.of(r["id"]).value) for r in rows_of(runs[0])]
    else:
        assert scores[-1] == 0
    again, other = harness.evaluate("noisy", like=like, rate=0.3, seed=[0, 1], plugin=Unsure, split="train", home="b")
    assert values_of(runs[1]) == values_of(again, "b") != values_of(other, "b")
    assert all("oracle" in row["marks"] for row in harness.leaderboard())


@pytest.mark.parametrize(
    "system", ["proposals", "dmmcs(alpha=0.6, vectors=words.vec)", "tuples_dmm(vectors=words.vec)"]
)
def test_labels_that_are_names_guide_as_the_cuis_of_those_names_do(squares, vectors, system):  # noqa: F811
    [by_cui] = run(system)
    for path in squares.glob("*_concepts.csv"):
        miniature.edit_table(path, lambda _, tags: ";".join(miniature.NAMES[tag] for tag in tags.split(";")))
    (squares / "cui_mapping.csv").unlink()
    (squares / "dataset.toml").write_text("synthetic = true\nfree_labels = true\n")
    [by_name] = run(system)
    assert by_name["run"] != by_cui["run"] and by_name["stats"]["changed"] > 0
    assert values_of(by_name) == values_of(by_cui)
    assert by_name["stats"] == pytest.approx(by_cui["stats"])


def test_eval_says_when_guidance_changed_too_little_to_compare(squares, vectors, cli):  # noqa: F811
    Path("toy.py").write_text("import test_decoding\nclass Own(test_decoding.Toy):\n name = 'own'\n")

    def note(*flags):
        return cli("eval", "--plugin", "toy.py", "--captioner", "own", "--tags", "gold", "--system", *flags).err

    assert "changed 0% of the captions" in (weak := note("dmmcs(vectors=words.vec)", "--alpha", "0.00001"))
    assert "larger --alpha" in weak
    assert "can show little" not in note("dmmcs(vectors=words.vec)", "--alpha", "0.00001,0.9")
    assert "can show little" not in note("dmmcs(vectors=words.vec)", "--alpha", "0")
