"""`image_size` and `tiling`, in the terms of each family of processors."""

from typing import Any

import harness

from .options import ModelOptions

_TILING_SWITCHES = ("do_image_splitting", "do_pan_and_scan", "crop_to_patches")


def processor_settings(processor: Any, config: Any, options: ModelOptions) -> dict[str, Any]:
    """The keyword arguments for each call of the processor."""
    images, settings = processor.image_processor, {}
    if options.tiling is not None:
        settings = {name: options.tiling for name in _TILING_SWITCHES if hasattr(images, name)}
        if not settings and options.tiling != hasattr(images, "image_grid_pinpoints"):
            raise harness.InputError(f"The tiling of {options.model} cannot be changed. Leave tiling out.")
    if (side := options.image_size) is None:
        return settings
    if hasattr(images, "max_image_size") and hasattr(config, "scale_factor"):
        # SmolVLM and Idefics3: a fixed number of tokens a tile.
        step = config.vision_config.patch_size * config.scale_factor
        if side % step:
            raise harness.InputError(f"{options.model} needs an image_size that is a multiple of {step}.")
        processor.image_seq_len = (side // step) ** 2
        tiles = images.size["longest_edge"] // images.max_image_size["longest_edge"]
        whole = side * tiles if settings.get("do_image_splitting", images.do_image_splitting) else side
        return settings | {"size": {"longest_edge": whole}, "max_image_size": {"longest_edge": side}}
    if hasattr(images, "merge_size"):
        # Qwen-VL: any shape, within bounds on the number of pixels.
        return settings | {
            "size": {"shortest_edge": min(images.size["shortest_edge"], side**2), "longest_edge": side**2}
        }
    if config.model_type == "blip":
        return settings | {"size": {"height": side, "width": side}}
    raise harness.InputError(f"{options.model} takes images of one size only. Leave image_size out.")


def tiles_an_image(pixels: Any, images: int) -> int:
    """How many pieces the processor made of each image."""
    return max(1, pixels.shape[:-3].numel() // images)
