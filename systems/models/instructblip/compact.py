"""A small InstructBLIP, assembled from DINOv2, a new Q-Former and a T5."""

import json
import re
from typing import Any

import torch
from transformers import (
    AutoTokenizer,
    BertTokenizer,
    BlipImageProcessor,
    Dinov2Model,
    InstructBlipConfig,
    InstructBlipForConditionalGeneration,
    InstructBlipProcessor,
    InstructBlipQFormerConfig,
    InstructBlipVisionConfig,
    T5ForConditionalGeneration,
)

import harness
from harness import toolkit

from .options import NetworkOptions

_QFORMER_WIDTH = 256
_SPECIAL_WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def assemble(options: NetworkOptions) -> tuple[InstructBlipForConditionalGeneration, InstructBlipProcessor]:
    """The model before any training, and its processor."""
    vision, language = harness.locate(str(options.vision)), harness.locate(str(options.language))
    for folder, kind in ((vision, "dinov2"), (language, "t5")):
        if json.loads((folder / "config.json").read_bytes()).get("model_type") != kind:
            raise harness.InputError(f"{folder} is not a {kind} model. To start from a whole InstructBLIP, set base.")
    dino = Dinov2Model.from_pretrained(vision, dtype=torch.float32)
    t5 = T5ForConditionalGeneration.from_pretrained(language, dtype=torch.float32)
    with toolkit.without_remote_code(language):
        tokenizer = AutoTokenizer.from_pretrained(language)
    # The new Q-Former reads only the instruction, so the instruction's words are all the vocabulary it needs.
    words = _SPECIAL_WORDS + sorted(set(re.findall(r"\w+|[^\w\s]", options.prompt.lower())))
    size = {"height": options.image_size, "width": options.image_size}
    processor = InstructBlipProcessor(
        BlipImageProcessor(size=size, image_mean=[0.485, 0.456, 0.406], image_std=[0.229, 0.224, 0.225]),
        tokenizer,
        BertTokenizer(vocab={word: index for index, word in enumerate(words)}),
        num_query_tokens=options.queries,
    )
    if len(processor.tokenizer) > t5.config.vocab_size:
        t5.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    config = InstructBlipConfig(
        vision_config=InstructBlipVisionConfig(
            hidden_size=dino.config.hidden_size,
            intermediate_size=int(dino.config.hidden_size * dino.config.mlp_ratio),
            num_hidden_layers=dino.config.num_hidden_layers,
            num_attention_heads=dino.config.num_attention_heads,
            image_size=options.image_size,
            patch_size=dino.config.patch_size,
            layer_norm_eps=dino.config.layer_norm_eps,
        ),
        qformer_config=InstructBlipQFormerConfig(
            vocab_size=len(words),
            hidden_size=_QFORMER_WIDTH,
            num_hidden_layers=options.qformer_layers,
            num_attention_heads=4,
            intermediate_size=2 * _QFORMER_WIDTH,
            cross_attention_frequency=1,
        ),
        text_config=t5.config,
        num_query_tokens=options.queries,
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )
    model = InstructBlipForConditionalGeneration(config)
    model.language_model = t5
    with torch.no_grad():
        model.vision_model.load_state_dict(_as_vision_tower(dino, options.image_size))
        model.query_tokens.normal_(std=0.02)
        # T5's word embeddings are large, and image tokens of the usual small scale would go unheard beside them.
        model.language_projection.weight.normal_(std=t5.shared.weight.std().item() / _QFORMER_WIDTH**0.5)
    return model, processor


@torch.no_grad()
def pass_image_on(qformer: Any, mean_features: torch.Tensor) -> None:
    """Start the first cross-attention as a rotation of the image's standardized mean feature.

    From the usual small random weights, what differs between images is a few percent of the Q-Former's output, and
    the language model learns the commonest caption long before it learns to listen.
    """
    cross = qformer.encoder.layer[0].crossattention
    value, output = cross.attention.value, cross.output.dense
    spread = mean_features.std(0, correction=0) + 1e-6
    torch.nn.init.orthogonal_(value.weight)
    value.weight /= spread.to(value.weight)
    value.bias.copy_(-value.weight @ mean_features.mean(0).to(value.weight))
    torch.nn.init.eye_(output.weight)


def _as_vision_tower(dino: Dinov2Model, size: int) -> dict[str, torch.Tensor]:
    """DINOv2's weights under InstructBLIP's names, with each layer scale folded into the weights before it."""
    embeddings = dino.embeddings
    tokens = torch.zeros(1, (size // dino.config.patch_size) ** 2 + 1, dino.config.hidden_size)
    weights = {
        "embeddings.class_embedding": embeddings.cls_token,
        "embeddings.position_embedding": embeddings.interpolate_pos_encoding(tokens, size, size),
    }
    for kind in ("weight", "bias"):
        weights[f"embeddings.patch_embedding.{kind}"] = getattr(embeddings.patch_embeddings.projection, kind)
        weights[f"post_layernorm.{kind}"] = getattr(dino.layernorm, kind)
        for index, layer in enumerate(dino.encoder.layer):
            projections = {name.rpartition(".")[2]: module for name, module in layer.attention.named_modules()}
            *qkv, output = (getattr(projections[name], kind) for name in ("q_proj", "k_proj", "v_proj", "o_proj"))
            scales = [
                scale.lambda1.view(-1, *[1] * (output.ndim - 1)) for scale in (layer.layer_scale1, layer.layer_scale2)
            ]
            named = {
                "layer_norm1": getattr(layer.norm1, kind),
                "self_attn.qkv": torch.cat(qkv),
                "self_attn.projection": output * scales[0],
                "layer_norm2": getattr(layer.norm2, kind),
                "mlp.fc1": getattr(layer.mlp.fc1, kind),
                "mlp.fc2": getattr(layer.mlp.fc2, kind) * scales[1],
            }
            weights |= {f"encoder.layers.{index}.{name}.{kind}": tensor for name, tensor in named.items()}
    return weights
