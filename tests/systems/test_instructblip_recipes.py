"""What `instructblip`'s training options leave alone, and that the compact model hears the image."""

import json

import pytest
import torch
import transformers as hf
from miniature import model_folders, read_table, values_of
from PIL import Image

import harness


def fitted(**options):
    before = set(model_folders("instructblip_model"))
    harness.evaluate("instructblip", limit=1, **options)
    [folder] = set(model_folders("instructblip_model")) - before
    return folder, hf.InstructBlipForConditionalGeneration.from_pretrained(folder / "files/model").eval()


def test_the_authors_recipe_trains_only_the_last_tensors(small_systems):
    start = fitted(epochs=0)[1]
    end = fitted(epochs=1, qformer_start="random", frozen_decoder_tensors=20, frozen_qformer_tensors=9)[1]

    def moved(path):
        pairs = zip(start.get_submodule(path).parameters(), end.get_submodule(path).parameters(), strict=True)
        return [not torch.equal(*pair) for pair in pairs]

    assert not any(moved("language_model.encoder") + moved("vision_model"))
    assert moved("language_model.decoder").index(True) == 20 and moved("qformer").index(True) == 9


def test_targets_are_cut(small_systems):
    folder, model = fitted(epochs=1, max_target_tokens=3)
    processor, losses = hf.InstructBlipProcessor.from_pretrained(folder / "files/model"), []
    for name, caption in read_table(small_systems / "valid_captions.csv").items():
        inputs = processor(
            Image.open(small_systems / "valid" / f"{name}.png"), "Describe the image.", return_tensors="pt"
        )
        labels = [*processor.tokenizer(caption).input_ids[:2], processor.tokenizer.eos_token_id]
        losses.append(model(**inputs, labels=torch.tensor([labels])).loss.item())
    stored = json.loads((folder / "state.json").read_text())["validation_losses"]
    assert stored == pytest.approx([sum(losses) / len(losses)], abs=1e-3)


def test_a_new_qformer_passes_on_what_differs_between_images(small_systems):
    def share_that_differs(start):
        folder, model = fitted(epochs=1, learning_rate=1e-9, qformer_start=start)
        pictures = [Image.open(path) for path in (small_systems / "valid").iterdir()]
        processor, tokens = hf.InstructBlipProcessor.from_pretrained(folder / "files/model"), []
        inputs = processor(pictures, ["Describe the image."] * len(pictures), return_tensors="pt")
        model.language_projection.register_forward_hook(lambda _, given, output: tokens.append(output))
        model.generate(**inputs, max_new_tokens=1)
        return tokens[0].var(0).mean() / tokens[0].var()

    assert share_that_differs("random") < 0.05 and share_that_differs("image") > 0.2


def test_predicting_in_bf16_retrains_nothing(small_systems):
    [plain], seen = harness.evaluate("instructblip"), set()
    note = lambda module, _: seen.add(module.weight.dtype) if isinstance(module, torch.nn.Linear) else None  # noqa: E731
    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        [halved] = harness.evaluate("instructblip(predict_precision=bf16)")
    assert seen == {torch.bfloat16} and len(model_folders("instructblip_model")) == 1
    assert halved["run"] != plain["run"] and all(values_of(halved))
