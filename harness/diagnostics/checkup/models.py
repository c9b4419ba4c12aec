"""Models with random weights, in the shapes of the checkpoints that the built-ins use."""

import itertools
import string
from dataclasses import dataclass
from typing import Any

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

PAD, END, START, IMAGE, FIRST_WORD = range(5)


def _layers(width: int, depth: int, heads: int, inner: int) -> dict[str, Any]:
    return {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads, "intermediate_size": inner}


@dataclass(frozen=True)
class Size:
    """How large the checks' models and batches are."""

    images: int
    tokens: int
    """Of a caption."""
    pixels: int
    pool: int
    """Training images to find neighbours among."""
    tagger: str
    t5: dict[str, Any]
    chat_text: dict[str, Any]
    chat_vision: dict[str, Any]
    encoder: dict[str, Any]
    names: tuple[str, str, str]
    """Of the T5, the chat model and the encoder."""


_TINY = _layers(32, 2, 4, 48)
_SMOL_TEXT = _layers(576, 30, 9, 1536) | {"num_key_value_heads": 3, "vocab_size": 49280}
_DEBERTA = {"model_type": "deberta", "relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
SIZES = {
    "small": Size(
        images=4,
        tokens=10,
        pixels=64,
        pool=500,
        tagger="test_efficientnet",
        t5={"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "vocab_size": 256},
        chat_text=_TINY | {"num_key_value_heads": 2, "vocab_size": 256},
        chat_vision=_TINY,
        encoder=_TINY | {"model_type": "roberta", "vocab_size": 256},
        names=("tiny T5", "tiny SmolVLM", "tiny RoBERTa"),
    ),
    "compact": Size(
        images=16,
        tokens=40,
        pixels=256,
        pool=80_000,
        tagger="resnet18",
        t5={"d_model": 512, "d_ff": 1024, "num_layers": 8, "num_heads": 6, "vocab_size": 32128},
        chat_text=_SMOL_TEXT,
        chat_vision=_layers(768, 12, 12, 3072),
        encoder=_layers(768, 12, 12, 3072) | {"model_type": "roberta", "vocab_size": 50265},
        names=("Flan-T5-small", "SmolVLM-256M", "RoBERTa-base"),
    ),
    "paper": Size(
        images=16,
        tokens=40,
        pixels=256,
        pool=80_000,
        tagger="efficientnet_b0",
        t5={"d_model": 2048, "d_ff": 5120, "num_layers": 24, "num_heads": 32, "vocab_size": 32128},
        chat_text=_SMOL_TEXT,
        chat_vision=_layers(768, 12, 12, 3072),
        encoder=_layers(1024, 40, 16, 4096) | _DEBERTA | {"position_biased_input": False, "vocab_size": 50265},
        names=("Flan-T5-XL", "SmolVLM-256M", "DeBERTa-xlarge"),
    ),
}


def words(count: int) -> list[str]:
    """So many distinct strings of letters, the shortest first."""
    spelled = (itertools.product(string.ascii_lowercase, repeat=length) for length in itertools.count(1))
    return list(map("".join, itertools.islice(itertools.chain.from_iterable(spelled), count)))


def tokenizer(size: int) -> Any:
    """Each token is a word."""
    pieces = ["<pad>", "</s>", "<s>", "<image>", *(f"▁{word}" for word in words(size - FIRST_WORD))]
    core = Tokenizer(models.WordLevel({piece: index for index, piece in enumerate(pieces)}, "<pad>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.post_processor = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", START), ("</s>", END)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", sep_token="</s>", cls_token="<s>")


def t5(size: Size, device: str) -> tuple[Any, dict[str, torch.Tensor]]:
    """The model and a batch of inputs."""
    config = hf.T5Config(
        **size.t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=PAD, dropout_rate=0
    )
    with torch.device(device):
        ids = torch.randint(FIRST_WORD, config.vocab_size, (size.images, size.tokens))
        mask = _uneven(ids).flip(1)
        return _decisive(hf.T5ForConditionalGeneration(config)), {"input_ids": ids * mask, "attention_mask": mask}


def chat_model(size: Size, device: str) -> tuple[Any, dict[str, torch.Tensor]]:
    """The model and a batch of inputs. As in `vlm`, the vision tower is frozen."""
    config = hf.Idefics3Config(
        text_config=size.chat_text | {"pad_token_id": PAD, "eos_token_id": END, "initializer_range": 0.04},
        vision_config=size.chat_vision | {"image_size": size.pixels, "patch_size": 16},
        image_token_id=IMAGE,
        pad_token_id=PAD,
        scale_factor=4,
    )
    with torch.device(device):
        model = hf.Idefics3ForConditionalGeneration(config)
        text = torch.randint(FIRST_WORD, config.text_config.vocab_size, (size.images, size.tokens))
        ids = torch.cat([text, torch.full((size.images, (size.pixels // 64) ** 2), IMAGE), text[:, :2]], dim=1)
        mask, pixels = _uneven(ids), torch.randn(size.images, 1, 3, size.pixels, size.pixels)
    model.model.vision_model.requires_grad_(False)
    return _decisive(model), {"input_ids": ids * mask, "attention_mask": mask, "pixel_values": pixels}


def _uneven(ids: torch.Tensor) -> torch.Tensor:
    """An attention mask that pads each row on the left by up to three tokens."""
    return (torch.arange(ids.shape[1]) >= torch.arange(len(ids))[:, None] % 4).long()


def _decisive(model: Any) -> Any:
    """Logits as far apart as a trained model's, or rounding alone would choose among the tokens."""
    weight = model.lm_head.weight
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(weight) * 3 / weight.shape[1] ** 0.5)
    model.generation_config.update(eos_token_id=END, pad_token_id=PAD)
    return model.eval()
