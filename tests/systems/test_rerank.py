"""`rerank` against the image-text models' own scores."""

import json

import miniature
import open_clip
import pytest
import torch
import transformers as hf
from miniature import rows_of
from miniature_vlms import SMALL, TEXT, VISION
from PIL import Image
from safetensors.torch import save_file

import harness


def with_transformers(folder, family):
    tokenizer = miniature.word_piece_tokenizer()
    text = TEXT | {"vocab_size": len(tokenizer), "max_position_embeddings": 16}
    config = getattr(hf, f"{family}Config")(
        text_config=text, vision_config=VISION | {"image_size": 36, "patch_size": 12}
    )
    model = getattr(hf, f"{family}Model")(config).eval()
    pixels = hf.SiglipImageProcessor(size={"height": 36, "width": 36})
    for each in (model, tokenizer, pixels):
        each.save_pretrained(folder)
    padding = {"padding": "max_length" if family == "Siglip" else True, "truncation": True, "max_length": 16}

    def score(image, texts):
        tokens = tokenizer(texts, **padding, return_tensors="pt").input_ids
        return model(input_ids=tokens, **pixels(image, return_tensors="pt")).logits_per_image[0]

    return score


def with_open_clip(folder, _):
    """Like BiomedCLIP, its text tower is a BERT that another folder describes."""
    tokenizer, bert = miniature.word_piece_tokenizer(), folder.with_name("bert")
    hf.BertConfig(vocab_size=len(tokenizer), initializer_range=0.3, **SMALL).save_pretrained(bert)
    tokenizer.save_pretrained(folder)
    text = {"hf_model_name": str(bert), "hf_tokenizer_name": str(bert), "hf_proj_type": "mlp", "context_length": 16}
    text |= {"hf_pooler_type": "cls_last_hidden_state_pooler", "hf_model_pretrained": False}
    vision = {"image_size": 36, "patch_size": 12, "width": 32, "head_width": 16, "layers": 1}
    described = {"model_cfg": {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text}}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{folder}", pretrained_text=False)
    save_file(model.eval().state_dict(), folder / "open_clip_model.safetensors")
    tokenize = open_clip.get_tokenizer(f"local-dir:{folder}")
    return lambda image, texts: model.get_logits(prepare(image)[None], tokenize(texts))[0][0]


@pytest.mark.parametrize(
    ("make", "family"), [(with_transformers, "Siglip"), (with_transformers, "CLIP"), (with_open_clip, None)]
)
def test_it_picks_what_the_model_scores_highest(small_systems, tmp_path, make, family):
    torch.manual_seed(0)
    score = make(tmp_path / "towers", family)
    members = ["vlm", "constant"]
    beams, constant = (rows_of(harness.evaluate(each)[0]) for each in members)
    [run] = harness.evaluate(harness.spec("rerank", members=members, encoder="towers", image_size=36))
    for row, first, second in zip(rows_of(run), beams, constant, strict=True):
        texts = [first["value"], *first.get("alternatives", []), second["value"]]
        with torch.no_grad():
            scores = score(Image.open(small_systems / "dev" / f"{row['id']}.png"), texts)
        assert scores[texts.index(row["value"])].item() == pytest.approx(scores.max().item(), abs=1e-4)
        assert {row["value"], *row["alternatives"]} == set(texts)
    assert any(row["stats"]["changed"] for row in rows_of(run))


@pytest.mark.parametrize("encoder", ["dino", "resnet"])
def test_a_model_without_a_text_tower_is_refused(small_systems, small_models, encoder):
    with pytest.raises(harness.InputError, match="embeds no text"):
        harness.evaluate(harness.spec("rerank", members=["constant"], encoder=str(small_models / encoder)))
