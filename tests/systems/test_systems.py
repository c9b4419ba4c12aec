import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import miniature
import numpy as np
import pytest
import torch
import transformers as hf
from miniature import edit_table, model_folders, read_table, rows_of, values_of
from PIL import Image
from rouge_score.rouge_scorer import RougeScorer
from safetensors.torch import load_file
from support import ROOT

import harness

LISTED = json.loads(subprocess.check_output([sys.executable, "-m", "harness", "systems", "--json"]))
SYSTEMS = [entry for entry in LISTED if entry["task"]]


class Colours(harness.Tagger):
    """Embeds an image as its nine cells' colours."""

    name = "colours"

    def embed(self, images):
        return np.array([np.asarray(image.resize((3, 3), Image.Resampling.BOX)).ravel() for image in images], float)


def neighbours(data, split, k):
    def unit(folder):
        vectors = Colours().embed(map(Image.open, sorted(folder.iterdir())))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    cosines = unit(data / split) @ unit(data / "train").T
    if split == "train":
        np.fill_diagonal(cosines, -1)
    return np.argsort(-cosines, axis=1)[:, :k]


def labels(data, split, field):
    values = read_table(data / f"{split}_{field}.csv").values()
    return [value.split(";") if field == "concepts" else value for value in values]


def rouge(a, b):
    return RougeScorer(["rouge1"]).score(a.replace("-", ""), b.replace("-", ""))["rouge1"].fmeasure


def test_every_system_keeps_the_contract(small_systems, tmp_path):
    """Each predicts every image, is reused when repeated, and ignores the labels of the split that it predicts."""
    members = {"concepts": "(knn, cnn_ffnn, frequent)", "captions": "(constant, nearest)"}
    expressions = [
        entry["name"] + (members[entry["task"]] if entry["options"].get("members", {}).get("required") else "")
        for entry in SYSTEMS
        if entry["name"] != "served"  # It needs a server, and has tests of its own.
    ]
    expressions += ["dmmcs(captioner=rephraser)", "tuples_dmm(captioner=synthesizer)", "dmmcs(captioner=vlm)"]
    expressions += ["rephraser(draft=dmmcs(alpha=0.1), seed=1)", "consensus(instructblip, nearest)"]
    assert len(expressions) >= 24 and all(entry["summary"] for entry in LISTED)
    first = [harness.evaluate(expression, split="test")[0] for expression in expressions]
    for expression, run in zip(expressions, first, strict=True):
        rows = rows_of(run)
        assert [row["id"] for row in rows] == list(read_table(small_systems / "test_captions.csv"))
        assert {type(row["value"]) for row in rows} == {str if run["task"] == "captions" else list}
        assert len(run["scores"]) == 1 and run["oracle"] == (expression in ("gold", "noisy"))
        assert harness.evaluate(run["label"], split="test") == [run]

    for split in ("test", "dev"):
        edit_table(small_systems / f"{split}_captions.csv", lambda row, caption: "Brain cyst.")
        edit_table(small_systems / f"{split}_concepts.csv", lambda row, concepts: "C0000006")
    # From an empty workspace, so that the models are really fitted and run again.
    for expression, run in zip(expressions, first, strict=True):
        [again] = harness.evaluate(expression, split="test", home=tmp_path / "fresh")
        assert (values_of(again, tmp_path / "fresh") == values_of(run)) == (not run["oracle"]), expression


def test_a_changed_caption_or_concept_refits_only_what_read_it(small_systems):
    def refitted(change):
        before = set(model_folders())
        change()
        harness.evaluate("tuples_dmm")
        return {folder.name.rpartition("-")[0] for folder in set(model_folders()) - before}

    harness.evaluate("tuples_dmm")
    captions, concepts = small_systems / "train_captions.csv", small_systems / "train_concepts.csv"
    assert refitted(lambda: harness.evaluate("tuples_dmm(alpha=0.5, captioner=instructblip(beams=2))")) == set()
    assert refitted(lambda: edit_table(captions, lambda row, text: text if row else "Lung.")) == {
        "instructblip_model", "word_vectors", "tag_statistics",
    }  # fmt: skip
    assert refitted(lambda: edit_table(concepts, lambda row, text: text if row else "C0000001;C0000005")) == {
        "cnn_model", "cnn_ffnn", "image_index", "knn", "tag_statistics",
    }  # fmt: skip


def test_no_fitted_model_depends_on_the_decoding_code(small_systems, tmp_path):
    package = tmp_path / "copy" / "harness"
    shutil.copytree(ROOT / "harness", package)
    for name in ("systems", "metrics"):
        shutil.copytree(ROOT / name, package / name, dirs_exist_ok=True)
    harness.evaluate("tuples_dmm")
    Path("suite.toml").write_text('[[run]]\nsystem = "tuples_dmm"')

    def states():
        steps = miniature.finish(
            miniature.start("suite", "suite.toml", "--dry-run", "--json", PYTHONPATH=package.parent)
        )
        return {(step["kind"], step["state"]) for step in steps}

    assert states() == {("model", "cached"), ("run", "cached")}
    searching = package / "systems/captioners/instructblip.py"
    searching.write_text(searching.read_text().replace('version = "1"', 'version = "2"'))
    assert states() == {("model", "cached"), ("run", "to predict")}


@pytest.mark.parametrize("split", ["dev", "train"])
def test_knn_follows_the_frequency_rule(squares, split):
    [run] = harness.evaluate("knn(tagger=colours, k=9, t1=0.3, t2=0.5)", plugin=Colours, split=split)
    train, sizes = labels(squares, "train", "concepts"), set()
    for rows, predicted in zip(neighbours(squares, split, 9), values_of(run), strict=True):
        ranked = Counter(concept for row in rows for concept in train[row]).most_common(4)
        gaps = [(ranked[0][1] - count) / ranked[0][1] for _, count in ranked]
        assert predicted == [c for rank, (c, _) in enumerate(ranked) if gaps[rank] < [1, 0.3, 0.5, 0.5][rank]]
        sizes.add(len(predicted))
    assert len(sizes) > 1


def test_tuned_knn_is_the_best_on_valid(squares):
    [tuned] = harness.evaluate("knn(tagger=colours, tune=true)", plugin=Colours, split="valid")
    grid = harness.evaluate(
        "knn(tagger=colours)", plugin=Colours, split="valid", k=[1, 5, 20], t1=[0.3, 0.9], t2=[0.4, 0.9]
    )
    assert tuned["scores"]["f1"] >= max(run["scores"]["f1"] for run in grid)
    chosen = {name: round(tuned["stats"][name], 2) for name in ("k", "t1", "t2")}
    [fixed] = harness.evaluate("knn(tagger=colours)", plugin=Colours, split="valid", **chosen)
    assert values_of(fixed) == values_of(tuned)


@pytest.mark.parametrize("tune", [False, True])
def test_wknn_votes_with_falling_weights_that_evolution_improved(squares, tune):
    # Too many neighbours, so that good weights matter.
    system = f"wknn(tagger=colours, k=30, population=30, tune={tune})"
    [run] = harness.evaluate(system, plugin=Colours, split="valid", generations=60)
    state = json.loads((model_folders("wknn")[0] / "state.json").read_text())
    weights, train = state["weights"], labels(squares, "train", "concepts")
    assert weights == sorted(weights, reverse=True) and weights[0] <= 1 and weights[-1] >= 0
    for rows, predicted in zip(neighbours(squares, "valid", len(weights)), values_of(run), strict=True):
        votes = {c: sum(w for w, row in zip(weights, rows, strict=True) if c in train[row]) for c in miniature.NAMES}
        assert set(predicted) == {c for c, vote in votes.items() if vote / sum(weights) >= state["threshold"] - 1e-9}
    [unevolved] = harness.evaluate(system, plugin=Colours, split="valid", generations=0)
    assert run["scores"]["f1"] > (0.85 if tune else unevolved["scores"]["f1"])
    assert (len(weights) < 30) == tune


def test_ensembles_nest_and_take_stored_runs_and_files(squares):
    members = [f"knn(tagger=colours, k={k})" for k in (1, 4)] + ["frequent"]
    runs = [harness.evaluate(member, plugin=Colours)[0] for member in members]
    sets = list(zip(*([set(value) for value in values_of(run)] for run in runs), strict=True))
    miniature.write_table("my run.csv", ["ID", "CUIs"], [(r["id"], ";".join(r["value"])) for r in rows_of(runs[1])])
    a, b, c = members
    expected = {
        f"intersection(union({a}, {b}), {c})": [(x | y) & z for x, y, z in sets],
        f'intersection(union({runs[0]["run"]}, "my run.csv"), {c})': [(x | y) & z for x, y, z in sets],
        f"vote({a}, {b}, {c})": [(x & y) | (y & z) | (x & z) for x, y, z in sets],
        f"vote({a}, {b}, {c}, at_least=3)": [x & y & z for x, y, z in sets],
        f'soft_vote("my run.csv", {c}, threshold=0.6)': [y & z for _, y, z in sets],
    }
    for expression, wanted in expected.items():
        assert [set(value) for value in values_of(harness.evaluate(expression, plugin=Colours)[0])] == wanted
    with pytest.raises(harness.InputError, match="no prediction for 10 of the test images"):
        harness.evaluate(f"union({runs[0]['run']}, frequent)", split="test")
    [oracle] = harness.evaluate("gold")
    assert harness.evaluate(f"union({oracle['run']}, frequent)")[0]["oracle"]


def test_thresholds_are_tuned_for_validation_f1(squares):
    miniature.make_dataset(squares.with_name("larger"), {"train": 48, "valid": 60})
    system, settings = "soft_vote(knn(tagger=colours, k=10))", {"plugin": Colours, "split": "valid", "data": "larger"}
    tuned, own, *fixed = harness.evaluate(system, threshold=["auto", "per_concept", *np.arange(1, 10) / 10], **settings)
    assert own["scores"]["f1"] > tuned["scores"]["f1"] == max(run["scores"]["f1"] for run in fixed)
    [sure] = harness.evaluate(system, threshold=1, keep_best=True, **settings)
    assert all(values_of(sure))


def test_baselines_and_the_shuffled_control(squares):
    captions = labels(squares, "train", "captions")
    best = max(captions, key=lambda caption: sum(rouge(caption, other) for other in captions))
    assert set(values_of(harness.evaluate("constant")[0])) == {best}
    [nearest] = harness.evaluate("nearest(tagger=colours)", plugin=Colours)
    assert values_of(nearest) == [captions[row] for [row] in neighbours(squares, "dev", 1)]
    gold, shuffled = labels(squares, "dev", "concepts"), harness.evaluate("shuffled(tags=gold)", batch_size=3)[0]
    assert sorted(values_of(shuffled)) == sorted(gold) and shuffled["oracle"]
    assert all(given != own for given, own in zip(values_of(shuffled), gold, strict=True))


def test_consensus_minimises_the_risk(squares):
    captions = labels(squares, "train", "captions")
    [run] = harness.evaluate("consensus(tagger=colours, k=5, candidates=12)", plugin=Colours)
    for rows, chosen in zip(neighbours(squares, "dev", 12), values_of(run), strict=True):
        gains = {captions[r]: np.mean([rouge(captions[r], captions[o]) for o in rows[:5] if o != r]) for r in rows}
        assert gains[chosen] == pytest.approx(max(gains.values()))


def test_the_synthesizer_draws_on_dev_only_for_test(small_systems):
    system = "synthesizer(draft=constant, pool=all, threshold=0.5)"
    with pytest.raises(harness.InputError, match="only test"):
        harness.evaluate(system)
    assert harness.evaluate(system, split="test")[0]["images"] == miniature.SIZES["test"]
    pools = [json.loads((folder / "state.json").read_text()) for folder in model_folders("caption_pool")]
    assert pools == [[text for split in ("train", "valid", "dev") for text in labels(small_systems, split, "captions")]]


def test_the_rephraser_learns_from_draft_to_gold(small_systems):
    for split in ("train", "valid"):
        edit_table(small_systems / f"{split}_captions.csv", lambda row, text: "large liver cyst")
    ids = [path.stem for path in small_systems.rglob("*.png")]
    miniature.write_table("drafts.csv", ["ID", "Caption"], [(name, "brain") for name in ids])
    [run] = harness.evaluate("rephraser(draft=drafts.csv, epochs=20, learning_rate=0.01)")
    assert set(values_of(run)) == {"large liver cyst"}


@pytest.mark.parametrize("architecture", ["efficientnet_b0", "densenet121", "test_vit"])
def test_paper_size_encoders_are_fine_tuned(small_systems, tmp_path, architecture):
    folder = miniature.save_timm(tmp_path / architecture, architecture)
    [run] = harness.evaluate(
        harness.spec("cnn_ffnn", encoder=folder, epochs=1, learning_rate=1e-3, image_size=64, hidden=[8]),
        models="paper",
    )
    assert run["options"]["finetune"] and run["images"] == miniature.SIZES["dev"]
    before, after = (
        load_file(folder / "model.safetensors"),
        load_file(next(model_folders("cnn_model")[0].rglob("network.*"))),
    )
    first = next(name for name in before if before[name].ndim == 4)
    assert not torch.equal(before[first], after[f"tuned.backbone.{first}"])
    assert after["power"] != 3


def test_a_frozen_transformers_encoder_learns_what_is_visible(small_systems, small_models):
    system = harness.spec(
        "cnn_ffnn", encoder=small_models / "dino", image_size=42, pooling="mean", standardize=True, epochs=60
    )
    [learned], [baseline] = harness.evaluate(system, split="train"), harness.evaluate("frequent", split="train")
    assert learned["scores"]["f1"] > baseline["scores"]["f1"] + 0.2


def generated(model, processor, inputs, skip=0, **settings):
    tokens = model.generate(**inputs, num_beams=3, min_new_tokens=2, max_new_tokens=10, **settings)
    return processor.tokenizer.decode(tokens[0, skip:], skip_special_tokens=True).strip()


def test_an_instructblip_folder_loads_without_training_and_fine_tunes(small_systems, small_models, tmp_path):
    [trained] = harness.evaluate("instructblip(epochs=25, learning_rate=0.003, patience=25)")
    folder = shutil.copytree(model_folders("instructblip_model")[0] / "files" / "model", tmp_path / "mine")
    model = hf.InstructBlipForConditionalGeneration.from_pretrained(folder)
    processor = hf.InstructBlipProcessor.from_pretrained(folder)
    pictures = [Image.open(path) for path in sorted((small_systems / "dev").iterdir())]
    inputs = [processor(images=picture, text="Describe the image.", return_tensors="pt") for picture in pictures]
    assert values_of(trained) == [generated(model, processor, each, no_repeat_ngram_size=3) for each in inputs]
    with torch.no_grad():
        pixels = inputs[0].pixel_values
        expected = hf.Dinov2Model.from_pretrained(small_models / "dino")(pixels).last_hidden_state
        torch.testing.assert_close(model.vision_model(pixels).last_hidden_state, expected, atol=1e-4, rtol=0)

    for lora in (0, 2):
        harness.evaluate(
            harness.spec("instructblip", base=folder, epochs=1, lora=lora), models="paper", home=f"h{lora}"
        )
        before = load_file(folder / "model.safetensors")
        after = load_file(next(Path(f"h{lora}").rglob("model.safetensors")))
        changed = {name for name in before if not torch.equal(before[name], after[name])}
        assert after.keys() == before.keys() and not any(name.startswith("vision_model") for name in changed)
        assert any("qformer" in name for name in changed) and any("DenseReluDense" in name for name in changed)
        assert any("language_model" in name and "layer_norm" in name for name in changed) == (not lora)

    for path in [*small_systems.glob("train*.csv"), *small_systems.glob("valid*.csv")]:
        path.unlink()
    assert values_of(harness.evaluate("instructblip", checkpoint=folder)[0]) == values_of(trained)
    with pytest.raises(harness.InputError, match="not an InstructBLIP folder"):
        harness.evaluate("instructblip", checkpoint=str(small_models / "t5"))


def test_vlm_gives_a_decoder_only_model_its_own_captions(small_systems, small_models):
    model = hf.AutoModelForImageTextToText.from_pretrained(small_models / "llava")
    processor, expected = hf.AutoProcessor.from_pretrained(small_models / "llava"), []
    for path in sorted((small_systems / "dev").iterdir()):
        chat = [
            {
                "role": "user",
                "content": [{"type": "image", "path": os.fspath(path)}, {"type": "text", "text": "the lung"}],
            }
        ]
        inputs = processor.apply_chat_template(chat, tokenize=True, return_dict=True, return_tensors="pt")
        expected.append(generated(model, processor, inputs, inputs.input_ids.shape[1]))
    assert values_of(harness.evaluate("vlm", prompt="the lung")[0]) == expected and len(set(expected)) > 1
    [guided] = harness.evaluate("dmmcs(captioner=vlm(prompt='the lung'), alpha=0.9, tags=gold, scoring=cumulative)")
    assert values_of(guided) != expected


def test_knn_on_real_images(shared):
    [run] = harness.evaluate("knn", data=shared / "data" / "roco-sample", split="test", protocol="quick")
    assert run["scores"]["f1"] >= 0.55
