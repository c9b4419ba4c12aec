"""What fine-tuning a sequence-to-sequence language model needs, whatever its input is."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.activations import NewGELUActivation

from harness import toolkit

from .options import LanguageTrainingOptions
from .token_loss import IGNORED, sequence_loss

_GRADIENT_CLIP = 1.0
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def language_trainer(model: Any, options: LanguageTrainingOptions, device: str) -> toolkit.Trainer:
    """A trainer with the settings that all our language models share."""
    _fuse_activations(model)
    return toolkit.Trainer(model, options, device, _GRADIENT_CLIP, keep_last=options.keep == "last")


def _fuse_activations(model: torch.nn.Module) -> None:
    """transformers spells FLAN-T5's GELU out in eight operations, and each keeps an array for the backward pass."""
    for name, module in list(model.named_modules()):
        if type(module) is NewGELUActivation:
            model.set_submodule(name, torch.nn.GELU("tanh"))


def with_lora(language_model: Any, rank: int) -> Any:
    """Freeze the model and add adapters to it, in place. Returns what `merge_lora` needs."""
    if not rank:
        return None
    from peft import LoraConfig, get_peft_model

    return get_peft_model(language_model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))


def merge_lora(adapted: Any) -> None:
    """Fold the adapters of `with_lora` into the weights."""
    if adapted is not None:
        adapted.merge_and_unload()


def without_dropout(model: torch.nn.Module) -> None:
    """Switch it off in place, also for training."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        # Attention layers keep theirs as a number.
        for name in ("dropout", "attention_dropout"):
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, 0.0)


def short_enough(captions: Sequence[str], max_words: int) -> list[int]:
    """The positions of the captions that have at most this many words."""
    return [index for index, caption in enumerate(captions) if len(caption.split()) <= max_words]


def caption_examples(
    model: Any,
    tokenizer: Any,
    captions: Sequence[str],
    max_tokens: int,
    inputs: Callable[[list[int]], dict[str, torch.Tensor]],
) -> toolkit.Examples:
    """`inputs` gives the encoder's inputs for positions in `captions`."""
    whole = tokenizer(list(captions), verbose=False).input_ids if captions else []
    # Not the tokenizer's own truncation, which would be saved with it.
    encoded = [tokens[:-1][: max_tokens - 1] + tokens[-1:] for tokens in whole]

    def loss(rows: list[int]) -> torch.Tensor:
        labels = pad_sequence([torch.tensor(encoded[row]) for row in rows], batch_first=True, padding_value=IGNORED)
        return sequence_loss(model, inputs(rows), labels.to(model.device))

    return toolkit.Examples(loss, [len(tokens) for tokens in encoded])
