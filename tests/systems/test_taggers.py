"""The taggers' encoders, losses, augmentation, thresholds and last fit."""

import json
import shutil
from pathlib import Path

import miniature
import numpy as np
import pytest
import torch
import transformers as hf
from miniature import edit_table, model_folders, read_table, rows_of, values_of
from PIL import Image
from safetensors.torch import load_file, save_file

import harness
from harness import toolkit

BIOMEDCLIP = "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224"
BIOMEDCLIP_FILES = (
    "open_clip_config.json open_clip_pytorch_model.bin special_tokens_map.json tokenizer.json tokenizer_config.json "
    "vocab.txt",
    "LICENSE.md README.md biomed-vlp-eval.svg biomed_clip_example.ipynb",
)
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def stored(prefix):
    """The state of the one model that has appeared since the workspace was emptied."""
    [folder] = model_folders(prefix)
    return json.loads((folder / "state.json").read_text())


def pictures(data, split="train"):
    return [Image.open(path) for path in sorted((data / split).iterdir())]


def assert_indexed(expected, encoder, size, pooling="native"):
    shutil.rmtree("home", ignore_errors=True)
    harness.evaluate("knn", encoder=encoder, image_size=size, pooling=pooling)
    [vectors] = model_folders("image_index")[0].glob("*.npy")
    np.testing.assert_allclose(np.load(vectors), torch.nn.functional.normalize(expected.detach()), atol=1e-5)
    assert not model_folders("cnn")


@pytest.mark.parametrize("family", ["Siglip", "CLIP"])
def test_a_two_tower_model_embeds_as_transformers_does(squares, family):
    torch.manual_seed(0)
    config = getattr(hf, f"{family}Config")(
        text_config=SMALL | {"vocab_size": 8}, vision_config=SMALL | {"image_size": 32, "patch_size": 8}
    )
    model = hf.AutoModel.from_config(config).eval()
    model.save_pretrained("encoder")
    for size in (32, 48):
        square = {"height": size, "width": size}
        processor = getattr(hf, f"{family}ImageProcessorPil")(size=square, crop_size=square)
        processor.save_pretrained("encoder")
        inputs = processor(pictures(squares), return_tensors="pt") | {"interpolate_pos_encoding": True}
        assert_indexed(model.get_image_features(**inputs).pooler_output, "encoder", size)
    assert_indexed(model.vision_model(**inputs).last_hidden_state.mean(1), "encoder", size, "mean")


def test_a_pooler_that_the_checkpoint_lacks_is_not_used(squares):
    hf.ViTForImageClassification(hf.ViTConfig(image_size=32, patch_size=8, **SMALL)).save_pretrained("encoder")
    with pytest.raises(harness.InputError, match="pooling=mean"):
        harness.evaluate("knn(encoder=encoder, image_size=32)")


def open_clip_folder(vision, text, weights):
    """Returns open_clip's own loading of it."""
    import open_clip

    config = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text}
    folder = Path("encoder")
    folder.mkdir()
    described = {"model_cfg": config, "preprocess_cfg": {"mean": [0.3, 0.4, 0.5], "std": [0.2, 0.3, 0.4]}}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    torch.manual_seed(0)
    state = open_clip.create_model("local-dir:encoder", pretrained_text=False).state_dict()
    (torch.save if weights.endswith(".bin") else save_file)(state, folder / weights)
    model, prepare = open_clip.create_model_from_pretrained("local-dir:encoder")
    return lambda images: model.eval().encode_image(torch.stack(list(map(prepare, images))))


def test_biomedclip_loads_from_its_repository_alone(squares, hub):
    hf.BertConfig(vocab_size=8, **SMALL).save_pretrained("bert")
    vision = {"timm_model_name": "test_vit", "timm_pool": "", "timm_proj": "linear", "image_size": 160}
    text = {"hf_model_name": "bert", "hf_proj_type": "mlp", "hf_pooler_type": "cls_last_hidden_state_pooler"}
    embed = open_clip_folder(vision, text, "open_clip_pytorch_model.bin")
    shutil.rmtree("bert")
    real = {path.name: path.read_bytes() for path in Path("encoder").iterdir()}
    hub.repos[BIOMEDCLIP] = dict.fromkeys(" ".join(BIOMEDCLIP_FILES).split(), b"{}") | real
    assert_indexed(embed(pictures(squares)), BIOMEDCLIP, 160)
    assert sorted(path.name for path in harness.locate(BIOMEDCLIP).iterdir()) == sorted(BIOMEDCLIP_FILES[0].split())
    with pytest.raises(harness.InputError, match="Set image_size=160"):
        harness.evaluate("knn", encoder=BIOMEDCLIP)


def test_open_clips_own_transformer_embeds_and_is_fine_tuned(squares):
    vision = {"image_size": 32, "patch_size": 8, "width": 16, "head_width": 8, "layers": 1}
    text = {"vocab_size": 8, "width": 8, "heads": 1, "layers": 1}
    assert_indexed(open_clip_folder(vision, text, "open_clip_model.safetensors")(pictures(squares)), "encoder", 32)
    harness.evaluate("cnn_ffnn(encoder=encoder, image_size=32, pooling=mean, finetune=true, epochs=1)")
    after = load_file(model_folders("cnn_model")[0] / "files/network.safetensors")["tuned.backbone.conv1.weight"]
    assert 0 < (after - load_file("encoder/open_clip_model.safetensors")["visual.conv1.weight"]).abs().max() < 0.01


@pytest.fixture
def frozen(small_systems, small_models):
    return {"encoder": small_models / "resnet", "image_size": 48, "pooling": "mean"}


def test_knn_on_an_encoder_finds_captioners_their_neighbours_and_shares_features(small_systems, frozen, monkeypatch):
    source = harness.spec("knn", **frozen, k=1)
    [tags], [captions] = harness.evaluate(source), harness.evaluate("nearest", tagger=source)
    concepts, texts = (read_table(small_systems / f"train_{kind}.csv").values() for kind in ("concepts", "captions"))
    concepts_of = dict(zip(texts, concepts, strict=True))
    assert [concepts_of[caption].split(";") for caption in values_of(captions)] == values_of(tags)
    harness.evaluate("wknn", **frozen)
    assert not model_folders("cnn")
    monkeypatch.setattr("timm.create_model", None)
    harness.evaluate("cnn_ffnn", **frozen)


@pytest.mark.parametrize(
    ("system", "remedy"),
    [
        ("knn(tagger=cnn_ffnn, encoder=squares)", "one of the two"),
        ("knn(tagger=none)", "one of the two"),
        ("wknn(image_size=64)", "belong to encoder"),
        ("knn(encoder=squares)", "no image encoder"),
        ("soft_vote(frequent, pull=5)", "threshold=per_concept"),
    ],
)
def test_options_that_cannot_work_are_refused(squares, system, remedy):
    with pytest.raises(harness.InputError, match=remedy):
        harness.evaluate(system)


@pytest.mark.parametrize("system", ["knn(k=1)", "knn(k=99)", "knn(k=3, final_fit=true)", "wknn(k=1)"])
def test_a_training_image_learns_nothing_from_itself_or_its_copies(small_systems, frozen, system):
    copies = [small_systems / "train" / f"train_{row:03}.png" for row in (3, 20, 47)]
    for path in [*copies, small_systems / "valid/valid_000.png", small_systems / "dev/dev_000.png"]:
        shutil.copy(small_systems / "train/train_000.png", path)
    edit_table(small_systems / "train_concepts.csv", lambda row, cuis: "C0000009" if row in (0, 3, 20, 47) else cuis)
    edit_table(small_systems / "valid_concepts.csv", lambda row, cuis: "C0000001" if row else "C0000009")
    rows = rows_of(harness.evaluate(system, split="train", batch_size=5, **frozen)[0])
    assert all(rows[row]["value"] and "C0000009" not in rows[row]["confidence"] for row in (0, 3, 20, 47))
    # Scores on the other splits are those of the method as published, which knows nothing of copies.
    assert "C0000009" in rows_of(harness.evaluate(system, **frozen)[0])[0]["confidence"]


def test_the_asymmetric_loss_follows_its_formula(small_systems, frozen):
    [run] = harness.evaluate("cnn_ffnn(loss=asymmetric, epochs=2)", split="valid", **frozen)
    state, total = stored("cnn_model"), 0
    for row, gold in zip(rows_of(run), read_table(small_systems / "valid_concepts.csv").values(), strict=True):
        for concept in state["concepts"]:
            p = row["confidence"].get(concept, 0)
            excess = max(p - 0.05, 0)
            total -= (1 - p) * np.log(p) if concept in gold else excess**4 * np.log(1 - excess)
    assert min(state["validation_losses"]) == pytest.approx(total / run["images"], rel=1e-4)


@pytest.mark.parametrize("finetune", [False, True])
def test_augmentation_is_seeded_and_changes_training_alone(small_systems, frozen, finetune):
    def confidences(home="home", **options):
        [run] = harness.evaluate("cnn_ffnn", home=home, finetune=finetune, **frozen, **{"epochs": 1} | options)
        return [row["confidence"] for row in rows_of(run, home)]

    assert confidences() != confidences(augment=True) == confidences("fresh", augment=True)
    assert confidences(epochs=0) == confidences(epochs=0, augment=True)
    # Learning nothing, it has the same validation loss only if the validation images stay as they are.
    if not finetune:
        for augment in (False, True):
            confidences("still", augment=augment, learning_rate=1e-30)
        first, second = (json.loads((each / "state.json").read_text()) for each in model_folders("cnn_model", "still"))
        assert first == second


def test_pull_moves_each_threshold_by_its_share_of_the_evidence():
    chance = np.random.default_rng(0)
    for _ in range(10):
        truth = chance.random((80, 4)) < [0.6, 0.3, 0.25, 0.03]
        scores = (truth * chance.uniform(0.1, 0.5, 4) + chance.random((80, 4)) * 0.5).clip(0, 1)
        arguments = scores, "abcd", [[c for c, has in zip("abcd", row, strict=True) if has] for row in truth]
        common, own = toolkit.tune_thresholds(*arguments), toolkit.tune_thresholds(*arguments, True)
        pulled, count = toolkit.tune_thresholds(*arguments, True, pull=20), truth[:, 0].sum()
        assert pulled[0] == pytest.approx(common[0] + (own[0] - common[0]) * count / (count + 20))
        assert pulled[3] == common[3]
        assert toolkit.tune_thresholds(*arguments, True, pull=1e9) == pytest.approx(common, abs=1e-6)


def test_pull_reaches_the_taggers(small_systems, frozen):
    miniature.make_dataset(Path("larger"), {"train": 48, "valid": 60})
    member, reach = harness.spec("knn", **frozen), []
    for pull in (0, 100):
        harness.evaluate("soft_vote", members=member, threshold="per_concept", pull=pull, data="larger", split="valid")
        state = stored("soft_vote")
        reach.append(max(abs(threshold - state["usual"]) for threshold in state["own"].values()))
        shutil.rmtree(*model_folders("soft_vote"))
    assert 0 < reach[1] < reach[0] / 2


@pytest.mark.parametrize("system", ["cnn_ffnn(standardize=true, epochs=8)", "knn(k=20)", "knn(tune=true)"])
def test_a_final_fit_learns_from_valid_and_never_predicts_it(small_systems, frozen, cli, system):
    def run(split, final_fit):
        return harness.evaluate(system, split=split, final_fit=final_fit, **frozen)[0]

    def knows_the_concept_that_train_lacks(run):
        return any("C0000009" in row["confidence"] for row in rows_of(run))

    assert knows_the_concept_that_train_lacks(run("test", True))
    assert not knows_the_concept_that_train_lacks(run("test", False))
    final, first = run("valid", True), run("valid", False)
    assert [row["confidence"] for row in rows_of(final)] == [row["confidence"] for row in rows_of(first)]
    assert final["stats"] == first["stats"] | {"without_final_fit": 1}
    assert "without_final_fit" not in run("test", True)["stats"]
    assert "was fitted or tuned on valid" in " ".join(cli("leaderboard", "--split", "valid").out.split())
