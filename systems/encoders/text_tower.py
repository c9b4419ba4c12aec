"""The text side of an image-text model, whose image side is in encoder.py."""

from collections.abc import Callable
from pathlib import Path

import torch

import harness
from harness import toolkit

from .checkpoint import library_of

Embed = Callable[[list[str]], torch.Tensor]


def text_tower(checkpoint: str, device: str) -> Embed:
    """A function from texts to their embeddings, on the CPU."""
    folder = harness.locate(checkpoint)
    opener = {"open_clip": _of_open_clip, "transformers": _of_transformers}.get(library_of(checkpoint, folder))
    if not opener or not (embed := opener(folder, device)):
        raise harness.InputError(f"{checkpoint} embeds no text. Use a model such as SigLIP, CLIP or BiomedCLIP.")
    return torch.no_grad()(lambda texts: embed(texts).float().cpu())


def _of_transformers(folder: Path, device: str) -> Embed | None:
    from transformers import AutoModel, AutoTokenizer

    with toolkit.without_remote_code(folder):
        model = AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        if not hasattr(model, "get_text_features"):
            return None
        tokenizer = AutoTokenizer.from_pretrained(folder)
    del model.vision_model
    model.to(device)
    longest = model.config.text_config.max_position_embeddings
    # SigLIP reads its embedding at the last position, so it needs the padding that it was trained with.
    padding = "max_length" if model.config.model_type.startswith("siglip") else True

    def embed(texts: list[str]) -> torch.Tensor:
        tokens = tokenizer(texts, padding=padding, truncation=True, max_length=longest, return_tensors="pt")
        mask = None if padding == "max_length" else tokens.attention_mask.to(device)
        return model.get_text_features(input_ids=tokens.input_ids.to(device), attention_mask=mask).pooler_output

    return embed


def _of_open_clip(folder: Path, device: str) -> Embed:
    import open_clip

    name = f"local-dir:{folder}"
    with toolkit.without_remote_code(folder):
        model, tokenizer = open_clip.create_model(name, pretrained_text=False).eval(), open_clip.get_tokenizer(name)
    del model.visual
    model.to(device)
    return lambda texts: model.encode_text(tokenizer(texts).to(device))
