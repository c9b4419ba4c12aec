"""Opening a model and its processor."""

from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor, BitsAndBytesConfig

import harness

from ..language_training import DTYPES
from .options import NetworkOptions, has_half_weights

_BLOCK = 64


def open_model(options: NetworkOptions, device: str) -> tuple[Any, Any]:
    """The model, on the device and in the precision asked for, and its processor."""
    folder = harness.locate(options.model)
    dtype = DTYPES[options.precision] if has_half_weights(options) else torch.float32
    settings: dict[str, Any] = {"dtype": dtype}
    if options.four_bit:
        four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
        settings |= {"quantization_config": four_bits, "device_map": {"": device}}
    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model = AutoModelForImageTextToText.from_pretrained(folder, trust_remote_code=False, **settings)
    except (OSError, ValueError) as error:
        remedy = "Choose another with --model."
        if (folder / "adapter_config.json").exists():
            remedy = "It is an adapter: give it as --adapter, and its base as --model."
        raise harness.InputError(
            f"{options.model} did not load as an image-text-to-text model with a processor: "
            f"{str(error).splitlines()[0]} {remedy}"
        ) from error
    # New tokens must follow the prompt directly, whatever its length.
    processor.tokenizer.padding_side = "left"
    if options.four_bit:
        _keep_off_the_cpu_kernel(model, is_trained=bool(options.epochs))
    else:
        model.to(device)
    return model.eval(), processor


def _keep_off_the_cpu_kernel(model: Any, is_trained: bool) -> None:
    """With AVX512-BF16, bitsandbytes repacks a layer for a kernel that has no gradient and takes only some widths."""
    for layer in model.modules():
        if getattr(layer, "support_avx512bf16_for_cpu", False):
            fits = not (layer.in_features % _BLOCK or layer.out_features % _BLOCK)
            layer.support_avx512bf16_for_cpu = fits and not is_trained
