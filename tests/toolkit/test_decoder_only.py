"""The search on chat models and their like, against transformers' `generate`, and sampling."""

from collections import Counter
from functools import cache

import miniature
import pytest
import torch
import transformers as hf
from miniature import values_of
from test_decoding import LLAMA, language_model, prompt_for

import harness
from harness import toolkit
from harness.toolkit.search import decoder_only
from harness.toolkit.search.batch import caption

tokenizer = cache(miniature.word_piece_tokenizer)
IMAGE, START = 3, 4
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION |= {"image_size": 16, "patch_size": 8, "initializer_range": 0.3}
QWEN_VISION = {"depth": 1, "num_heads": 2, "patch_size": 4, "temporal_patch_size": 1, "intermediate_size": 16}


def build(kind, **changes):
    """A small random model, and its inputs for three images with prompts of different lengths."""
    torch.manual_seed(0)
    text = LLAMA | {"vocab_size": len(tokenizer()), "eos_token_id": 1, "pad_token_id": 0, "bos_token_id": 2} | changes
    pixels, marks = {"pixel_values": torch.randn(3, 3, 16, 16)}, [IMAGE] * 4
    parts = {"text_config": text, "vision_config": dict(VISION), "tie_word_embeddings": False}
    if kind in ("idefics3", "smolvlm"):
        parts |= {"image_token_id": IMAGE, "scale_factor": 1, "pad_token_id": 0}
        pixels["pixel_values"].unsqueeze_(1)
    elif kind in ("llava", "paligemma", "gemma3"):
        parts |= {"image_token_index": IMAGE} | ({"mm_tokens_per_image": 4} if kind == "gemma3" else {})
        parts |= {"projection_dim": 32, "hidden_size": 32} if kind == "paligemma" else {}
    elif kind.endswith("_vl"):
        text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 100.0}
        sizes = {"embed_dim": 16, "hidden_size": 32} if kind == "qwen2_vl" else {"hidden_size": 16}
        parts["vision_config"] = QWEN_VISION | sizes | {"out_hidden_size": 32, "deepstack_visual_indexes": [0]}
        parts |= {"image_token_id": IMAGE, "vision_start_token_id": START}
        pixels = {"pixel_values": torch.randn(48, 48), "image_grid_thw": torch.tensor([[1, 4, 4]] * 3)}
    elif kind == "blip":
        parts["text_config"] = text | {"sep_token_id": 1, "encoder_hidden_size": 16}
        parts["initializer_range"], marks = 0.3, []
    else:
        parts, pixels, marks = text | {"tie_word_embeddings": False}, {}, []
    factory = hf.AutoModelForImageTextToText if pixels else hf.AutoModelForCausalLM
    model = factory.from_config(hf.AutoConfig.for_model(kind, **parts)).eval()
    model.generation_config.update(eos_token_id=1, pad_token_id=0)
    rows = [[START, *marks, *torch.randint(5, len(tokenizer()), (length,)).tolist()] for length in (2, 6, 3)]
    inputs = dict(tokenizer().pad({"input_ids": rows}, return_tensors="pt", padding_side="left")) | pixels
    is_image = (inputs["input_ids"] == IMAGE).long()
    if kind in ("gemma3", "paligemma"):
        inputs["token_type_ids"] = is_image if kind == "gemma3" else 0 * is_image
    return model, inputs | ({"mm_token_type_ids": is_image} if kind.endswith("_vl") else {})


def both(model, inputs):
    """Our captions and those of `generate`. Ours read each prompt once."""
    rows = []
    hook = model.get_decoder().register_forward_hook(lambda _, __, output: rows.append(output[0].shape[:2]))
    [ours] = caption(harness.Prompt(model, tokenizer(), inputs, beams=3, min_tokens=2, max_tokens=14), [None])
    hook.remove()
    assert rows[0][0] == 3 and {length for _, length in rows[1:]} == {1}
    tokens = model.generate(**inputs, num_beams=3, min_new_tokens=2, max_new_tokens=14)
    start = 0 if "input_ids" not in inputs else inputs["input_ids"].shape[1] - (model.config.model_type == "blip")
    theirs = [text.strip() for text in tokenizer().batch_decode(tokens[:, start:], skip_special_tokens=True)]
    assert len(set(theirs)) > 1
    return [each.value for each in ours], theirs


@pytest.fixture
def shared_steps(monkeypatch):
    steps, attend = [], decoder_only.SharedDecoder.attend
    monkeypatch.setattr(decoder_only.SharedDecoder, "attend", lambda *given: steps.append(1) or attend(*given))
    return steps


SHARED = sorted(kind for kind in decoder_only.LANGUAGE_MODELS | decoder_only.VISION_MODELS if "vl_text" not in kind)


@pytest.mark.parametrize("kind", SHARED)
def test_each_known_architecture_shares_its_cache_and_gives_the_captions_of_generate(kind, shared_steps):
    ours, theirs = both(*build(kind))
    assert ours == theirs and shared_steps


@pytest.mark.parametrize(("kind", "changes"), [("blip", {}), ("gemma2", {}), ("mistral", {"sliding_window": 9})])
def test_other_models_take_the_plain_path(kind, changes, shared_steps):
    ours, theirs = both(*build(kind, **changes))
    assert ours == theirs and not shared_steps


@pytest.mark.parametrize("kind", ["paligemma", "gemma3", "qwen3_vl"])
def test_the_plain_path_extends_token_types_and_positions_as_generate_does(kind, shared_steps, monkeypatch):
    monkeypatch.setattr(decoder_only, "LANGUAGE_MODELS", set())
    ours, theirs = both(*build(kind))
    assert ours == theirs and not shared_steps


def test_a_prompt_may_hold_image_features_or_embeddings_and_the_model_adapters(shared_steps):
    from peft import LoraConfig, get_peft_model

    model, inputs = build("idefics3")
    expected = both(model, inputs)[1]
    with torch.no_grad():
        features = {"image": model.get_image_features(inputs.pop("pixel_values"), return_dict=True)}
    assert both(model, inputs | {"mm_encoder_outputs": features})[0] == expected

    model, inputs = build("llama")
    inputs["inputs_embeds"] = model.get_input_embeddings()(inputs.pop("input_ids")).detach()
    plain = both(model, inputs)
    adapted = both(get_peft_model(model, LoraConfig(target_modules="all-linear", init_lora_weights=False)), inputs)
    assert plain[0] == plain[1] != adapted[0] == adapted[1] and shared_steps


def test_a_search_that_fails_leaves_the_model_as_it_was(monkeypatch):
    model, inputs = build("llama")
    before = model(**inputs).logits
    monkeypatch.setattr(decoder_only.SharedDecoder, "attend", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        both(model, inputs)
    after = model(**inputs).logits
    after.sum().backward()
    assert torch.equal(before, after) and all(weight.grad is not None for weight in model.parameters())


class Sampler(toolkit.Searching):
    name = "sampler"

    class Options(toolkit.SearchOptions):
        kind: str = "llama"
        max_tokens: int = 8

    def prompt(self, images):
        prompt = prompt_for(images, self.options.kind)
        return self.options.search(prompt.model, prompt.tokenizer, prompt.inputs)


@pytest.mark.parametrize("kind", ["t5", "llama", "gpt2"])
def test_samples_depend_on_the_seed_and_not_on_the_batch(squares, tmp_path, kind):
    def captions(**options):
        return values_of(harness.evaluate("sampler", plugin=Sampler, kind=kind, **options)[0], options.get("home"))

    drawn = captions(temperature=1)
    assert drawn == captions(temperature=1, batch_size=3, home=tmp_path / "other")
    assert drawn != captions(temperature=1, sample_seed=1)
    assert drawn != captions(temperature=1, top_p=1e-6) == captions(temperature=1e-6)


def test_tokens_are_drawn_as_often_as_transformers_would_draw_them():
    (model, words), count = language_model("llama"), 1500
    options = toolkit.SearchOptions(temperature=1.6, top_p=0.7, min_tokens=0, max_tokens=1)
    ids = torch.tensor([[5, 6]])
    [drawn] = caption(
        options.search(model, words, {"input_ids": ids.repeat(count, 1)}), [None], [*map(str, range(count))]
    )
    scores = hf.TopPLogitsWarper(0.7)(ids, model(ids).logits[:, -1].detach() / 1.6)
    expected = Counter()
    for token, probability in enumerate(scores.softmax(1)[0].tolist()):
        expected += {words.decode([token], skip_special_tokens=True).strip(): probability}
    found = {text: times / count for text, times in Counter(each.value for each in drawn).items()}
    assert len(expected) > 2 and found == pytest.approx(dict(expected), abs=0.035)


def test_sampling_refuses_guidance_and_settings_that_do_nothing(squares):
    class Flat(toolkit.Guided):
        name = "flat"

        def penalty(self, images):
            return lambda image, words: 0.0

    with pytest.raises(harness.InputError, match="temperature=0"):
        harness.evaluate("flat(captioner=sampler(temperature=1))", plugin=[Sampler, Flat])
    with pytest.raises(harness.InputError, match="temperature above 0"):
        harness.evaluate("sampler(top_p=0.5)", plugin=Sampler)
