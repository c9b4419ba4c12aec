"""`vlm` on several families of models, against transformers' own forward pass and `generate` on pixels."""

import json
import re

import miniature
import miniature_vlms
import pytest
import torch
import transformers as hf
from miniature import model_folders, values_of
from peft import LoraConfig, PeftModel, get_peft_model
from PIL import Image
from safetensors.torch import load_file

import harness

PROMPT = "the lung"
GREEDY = {"beams": 1, "min_tokens": 2, "max_tokens": 6, "prompt": PROMPT}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("vlms")
    return lambda family: root / family if (root / family).exists() else miniature_vlms.save(family, root / family)


@pytest.fixture
def data(small_systems):
    miniature.make_dataset(small_systems.with_name("few"), {"train": 8, "valid": 3, "dev": 3})
    return small_systems.with_name("few")


def vlm(data, folder, limit=None, **options):
    [run] = harness.evaluate(harness.spec("vlm", model=str(folder), **GREEDY | options), data=data, limit=limit)
    return run


def opened(folder, adapter=None):
    model = hf.AutoModelForImageTextToText.from_pretrained(folder)
    model = PeftModel.from_pretrained(model, adapter).merge_and_unload() if adapter else model
    return model.eval(), hf.AutoProcessor.from_pretrained(folder)


def plain_inputs(processor, path, caption=None, **settings):
    image = Image.open(path).convert("RGB")
    if not getattr(processor, "chat_template", None):
        return processor(images=[image], text=[f"{PROMPT} {caption or ''}".strip()], return_tensors="pt", **settings)
    chat = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": PROMPT}]}]
    chat += [{"role": "assistant", "content": [{"type": "text", "text": caption}]}] if caption else []
    return processor.apply_chat_template(
        chat,
        add_generation_prompt=not caption,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=settings,
    )


def plain_captions(model, processor, data, **settings):
    captions = []
    for path in sorted((data / "dev").iterdir()):
        inputs = plain_inputs(processor, path, **settings)
        kind = model.config.model_type
        skipped = {"blip": inputs.input_ids.shape[1] - 1, "blip-2": 0}.get(kind, inputs.input_ids.shape[1])
        tokens = model.generate(**inputs, min_new_tokens=2, max_new_tokens=6, do_sample=False)[0, skipped:]
        captions.append(processor.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip())
    return captions


def stored_adapter():
    [folder] = model_folders("vlm_model")
    return next(folder.glob("**/adapter"))


def validation_losses():
    [folder] = model_folders("vlm_model")
    return json.loads((folder / "state.json").read_text())["validation_losses"]


@pytest.mark.parametrize("family", miniature_vlms.FAMILIES)
def test_a_fine_tuned_model_writes_what_its_adapter_makes_transformers_write(data, saved, family):
    untrained = values_of(vlm(data, saved(family)))
    assert untrained == plain_captions(*opened(saved(family)), data)
    assert not model_folders("vlm_model")
    trained = values_of(vlm(data, saved(family), epochs=2, lora=4, learning_rate=0.05, keep="last"))
    adapter = stored_adapter()
    assert trained == plain_captions(*opened(saved(family), adapter), data) != untrained
    adapted = " ".join(load_file(adapter / "adapter_model.safetensors"))
    assert not re.search(r"vision|visual\.|image_encoder|connector|qformer|lm_head", adapted)


@pytest.mark.parametrize("family", ["smolvlm", "qwen", "gemma", "blip"])
def test_the_loss_is_that_of_the_caption_alone(data, saved, family):
    vlm(data, saved(family), epochs=1, lora=4, learning_rate=0.02)
    model, processor = opened(saved(family), stored_adapter())
    losses = []
    for name, caption in miniature.read_table(data / "valid_captions.csv").items():
        inputs = plain_inputs(processor, data / "valid" / f"{name}.png", caption)
        asked = plain_inputs(processor, data / "valid" / f"{name}.png").input_ids.shape[1] - (family == "blip")
        if family == "blip":
            inputs.input_ids[0, 0] = model.config.text_config.bos_token_id
        logits = model(**inputs).logits[0, asked - 1 : -1]
        losses += torch.nn.functional.cross_entropy(logits, inputs.input_ids[0, asked:], reduction="none").tolist()
    assert validation_losses() == pytest.approx([sum(losses) / len(losses)], abs=1e-4)


def test_each_image_is_decoded_and_seen_by_the_tower_once(data, saved, monkeypatch):
    opened, views = [], harness.Images.views
    monkeypatch.setattr(harness.Images, "views", lambda *given: opened.append(1) or views(*given))
    tower, seen = hf.models.idefics3.modeling_idefics3.Idefics3VisionTransformer, []
    forward = tower.forward
    monkeypatch.setattr(
        tower, "forward", lambda self, **given: seen.extend(given["pixel_values"]) or forward(self, **given)
    )
    vlm(data, saved("smolvlm"), epochs=2, tiling=False)
    vlm(data, saved("smolvlm"), epochs=1, tiling=False, beams=3)
    assert len(seen) == len(opened) == 14


@pytest.mark.parametrize("family", ["smolvlm", "blip2"])
def test_four_bits_work_at_any_width_on_any_cpu(data, saved, monkeypatch, family):
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: True)
    assert all(values_of(vlm(data, saved(family), four_bit=True, limit=1)))


def first_logits(work):
    seen = []

    def note(module, given, output):
        if hasattr(output, "logits"):
            seen.append(output.logits[:, -1].float())

    with torch.nn.modules.module.register_module_forward_hook(note):
        work()
    return seen[0]


@pytest.mark.parametrize(("given", "epochs"), [(True, 0), (False, 1), (True, 1)])
def test_adapters_are_not_rounded_into_bf16_weights(data, saved, tmp_path, given, epochs):
    def base():
        return hf.AutoModelForImageTextToText.from_pretrained(saved("smolvlm"), dtype=torch.bfloat16)

    options = {"precision": "bf16", "tiling": False, "epochs": epochs, "learning_rate": 1e-3, "limit": 1}
    if given:
        torch.manual_seed(0)
        settings = LoraConfig(target_modules=["q_proj", "up_proj"], lora_alpha=1, init_lora_weights=False)
        get_peft_model(base(), settings).save_pretrained(tmp_path / "mine")
        options["adapter"] = str(tmp_path / "mine")
    vlm(data, saved("smolvlm"), **options)
    ours = first_logits(lambda: vlm(data, saved("smolvlm"), **options, max_tokens=2))
    first, *second = [tmp_path / "mine"] * given + ([stored_adapter()] if epochs else [])
    model = PeftModel.from_pretrained(base(), first)
    for folder in second:
        model.load_adapter(folder, "second")
        model.base_model.set_adapter(["default", "second"])
        assert all(weight.any() for weight in load_file(folder / "adapter_model.safetensors").values())
    processor = hf.AutoProcessor.from_pretrained(saved("smolvlm"))
    inputs = plain_inputs(processor, data / "dev/dev_000.png", do_image_splitting=False).to(torch.bfloat16)
    apart = first_logits(lambda: model.eval()(**inputs))
    merged = first_logits(lambda: model.merge_and_unload()(**inputs))
    assert (ours - apart).norm() < 0.2 * (merged - apart).norm()


def test_checkpointing_changes_no_result_and_search_options_retrain_nothing(data, saved):
    options = {"epochs": 2, "learning_rate": 0.02}
    plain = vlm(data, saved("smolvlm"), **options)
    vlm(data, saved("smolvlm"), **options, beams=2, max_tokens=4)
    losses = validation_losses()
    assert values_of(vlm(data, saved("smolvlm"), **options, gradient_checkpointing=True)) == values_of(plain)
    for folder in model_folders("vlm_model"):
        assert json.loads((folder / "state.json").read_text())["validation_losses"] == pytest.approx(losses, abs=1e-5)


@pytest.mark.parametrize("options", [{"lora": 0}, {"precision": "bf16"}, {"four_bit": True}], ids=str)
def test_other_ways_to_train_learn_too(data, saved, options):
    untrained = vlm(data, saved("wide"), tiling=False, **options)
    trained = vlm(data, saved("wide"), tiling=False, epochs=3, learning_rate=0.01, **options)
    assert min(validation_losses()[1:]) < validation_losses()[0]
    assert values_of(trained) != values_of(untrained)


def test_a_users_adapter_is_applied_and_one_of_another_model_is_refused(data, saved, tmp_path):
    for family in ("smolvlm", "gemma"):
        torch.manual_seed(0)
        settings = LoraConfig(target_modules=["q_proj", "v_proj"], lora_alpha=64, init_lora_weights=False)
        get_peft_model(opened(saved(family))[0], settings).save_pretrained(tmp_path / family)
    adapted = values_of(vlm(data, saved("smolvlm"), adapter=str(tmp_path / "smolvlm")))
    assert adapted == plain_captions(*opened(saved("smolvlm"), tmp_path / "smolvlm"), data)
    assert adapted != values_of(vlm(data, saved("smolvlm")))
    with pytest.raises(harness.InputError, match="is not a LoRA adapter of"):
        vlm(data, saved("smolvlm"), adapter=str(tmp_path / "gemma"))
    with pytest.raises(harness.InputError, match=r"no adapter_config\.json"):
        vlm(data, saved("smolvlm"), adapter=str(saved("gemma")))


@pytest.mark.parametrize(
    ("family", "options", "pixels"),
    [
        ("smolvlm", {}, (5, 3, 32, 32)),
        ("smolvlm", {"tiling": False, "image_size": 16}, (1, 3, 16, 16)),
        ("smolvlm", {"tiling": True, "image_size": 16}, (5, 3, 16, 16)),
        ("qwen", {"image_size": 16}, (4, 384)),
        ("blip", {"image_size": 48, "tiling": False}, (1, 3, 48, 48)),
    ],
)
def test_size_and_tiling_reach_the_tower_and_stock_tiles_are_warned_of(data, saved, capfd, family, options, pixels):
    shapes = set()

    def note(module, given):
        if type(module).__name__ == "Qwen3VLVisionPatchEmbed" or isinstance(module, torch.nn.Conv2d):
            shapes.add(tuple(given[0].shape))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        vlm(data, saved(family), **options)
    assert shapes == {pixels}
    assert ("into 5 tiles" in capfd.readouterr().err) == (not options)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("smolvlm", {"image_size": 20}, "multiple of 16"),
        ("gemma", {"image_size": 64}, "one size only"),
        ("blip", {"tiling": True}, "cannot be changed"),
        ("blip", {"prompt": "a {tags}"}, "Add tags=knn"),
        ("blip", {"four_bit": True, "epochs": 1, "lora": 0}, "Set lora=16"),
    ],
)
def test_options_that_cannot_work_name_the_remedy(data, saved, family, options, message):
    with pytest.raises(harness.InputError, match=message):
        vlm(data, saved(family), **options)


@pytest.mark.parametrize("family", ["smolvlm", "qwen", "blip"])
def test_prompts_of_different_lengths_are_guided_and_do_not_depend_on_the_batch(data, saved, family, tmp_path):
    options = GREEDY | {"beams": 3, "epochs": 1, "tags": "knn(k=3)", "examples": 2}
    captioner = harness.spec("vlm", model=str(saved(family)), **options)
    [plain] = harness.evaluate(captioner, data=data)
    zero, strong = harness.evaluate("tuples_dmm", captioner=captioner, alpha=[0, 0.95], data=data, batch_size=1)
    assert values_of(zero) == values_of(plain)
    assert miniature.rows_of(strong) != miniature.rows_of(zero)
    assert len(model_folders("vlm_model")) == 1
