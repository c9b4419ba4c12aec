"""Fine-tuning the language model, with the loss on the caption alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence

import harness
from harness import toolkit

from ..language_training import language_trainer, short_enough
from ..token_loss import IGNORED, token_loss
from .adapters import TRAINED
from .network import Network

_ADAPTER, _WEIGHTS = "adapter", "language_model.safetensors"


def fine_tune(
    network: Network, part: harness.Part, splits: Sequence[harness.Split], prompts: Sequence[Sequence[str]]
) -> list[float]:
    """Train on the first split, validate on the second, and write what changed to the part's folder."""
    model, options = network.model, network.options
    train, valid = (caption_examples(network, *each) for each in zip(splits, prompts, strict=True))
    model.requires_grad_(False)
    torch.manual_seed(options.seed)
    layers = _language_layers(network)
    if options.lora:
        head = network.writer.get_output_embeddings()
        names = [name for name, layer in layers.items() if isinstance(layer, torch.nn.Linear) and layer is not head]
        # The user's adapter, if it is not merged, wraps a layer in others.
        network.adapters.start_training([name.removesuffix(".base_layer") for name in names if ".lora_" not in name])
    else:
        for layer in layers.values():
            for weight in layer.parameters(recurse=False):
                weight.requires_grad_(True)
    if options.gradient_checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    losses = language_trainer(model, options, part.device).fit(train, valid, part.scratch, "the captioner")
    if toolkit.Trainer.is_first_process():
        if options.lora:
            network.adapters.save_trained(part.folder / _ADAPTER)
        else:
            trained = {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}
            save_file(trained, part.folder / _WEIGHTS)
    return losses


def restore(network: Network, folder: Path) -> None:
    """Apply what `fine_tune` wrote to the folder."""
    if network.options.lora:
        network.adapters.load(folder / _ADAPTER, TRAINED)
    else:
        network.model.load_state_dict(load_file(folder / _WEIGHTS), strict=False)
    network.model.eval()


def caption_examples(network: Network, split: harness.Split, prompts: Sequence[str]) -> toolkit.Examples:
    """Each image of the split with its prompt and its caption, as the trainer takes them."""
    options, images, captions = network.options, split.images, split.captions
    kept = short_enough(captions, options.max_words)
    lead, end = _around_answer(network)
    texts = [lead + captions[at] for at in kept]
    encoded = network.processor.tokenizer(texts, add_special_tokens=False).input_ids if texts else []
    # A caption that is cut loses its end token too, or the model would learn to stop in mid-sentence.
    targets = [torch.tensor([*tokens, end][: options.max_target_tokens]) for tokens in encoded]
    network.prepare(images, kept, [prompts[at] for at in kept])

    def loss(rows: list[int]) -> torch.Tensor:
        positions = [kept[row] for row in rows]
        inputs = network.inputs(images, positions, [prompts[at] for at in positions])
        return _summed_loss(network, inputs, [targets[row].to(network.model.device) for row in rows])

    return toolkit.Examples(loss, [len(target) for target in targets])


def _summed_loss(network: Network, inputs: dict[str, Any], targets: list[torch.Tensor]) -> torch.Tensor:
    config = network.writer.config
    if config.is_encoder_decoder or getattr(getattr(config, "text_config", None), "is_encoder_decoder", False):
        labels = pad_sequence(targets, batch_first=True, padding_value=IGNORED)
        return network.writer(**inputs, labels=labels).loss * sum(map(len, targets))
    real, shape = inputs["attention_mask"].bool(), inputs["input_ids"].shape

    def joined(prompts: torch.Tensor, answers: list[torch.Tensor], padding: int) -> torch.Tensor:
        rows = [torch.cat([prompt[kept], answer]) for prompt, kept, answer in zip(prompts, real, answers, strict=True)]
        return pad_sequence(rows, batch_first=True, padding_value=padding)

    # The last token of a caption is never read.
    read, extended = [target[:-1] for target in targets], {}
    for name, value in inputs.items():
        if name == "input_ids":
            extended[name] = joined(value, read, network.processor.tokenizer.pad_token_id)
        elif torch.is_tensor(value) and value.shape == shape and name.endswith(("_mask", "_ids")):
            # Token types mark images, except in PaliGemma, where they mark the answer.
            mark = name == "attention_mask" or config.model_type == "paligemma"
            extended[name] = joined(value, [torch.full_like(each, mark, dtype=value.dtype) for each in read], 0)
    labels = joined(torch.full(shape, IGNORED, device=real.device), targets, IGNORED)[:, int(real.sum(1).min()) :]
    inputs = {name: value for name, value in (inputs | extended).items() if name != "labels"}
    return token_loss(network.writer, labels, **inputs, logits_to_keep=labels.shape[1])


def _around_answer(network: Network) -> tuple[str, int]:
    """The space that the chat template puts before an answer, and the token with which it ends one."""
    ends, chat = network.end_tokens, network.chat
    return (chat.lead, next((token for token in chat.closing if token in ends), ends[0])) if chat else ("", ends[0])


def _language_layers(network: Network) -> dict[str, torch.nn.Module]:
    """By name. The vision tower and what projects its output stay frozen, so that their output can be cached."""
    model = network.model
    owners = [getattr(each, "language_model", None) for each in (model, model.base_model)]
    language = network.writer if network.is_blip else next((each for each in owners if each is not None), None)
    inside = set((model.get_decoder() if language is None else language).modules())
    vision = getattr(model.config, "vision_config", None)
    for layer in model.modules():
        if vision is not None and isinstance(getattr(layer, "config", None), type(vision)):
            inside -= set(layer.modules())
    return {name: layer for name, layer in model.named_modules() if layer in inside}
