"""The image-caption similarity of 2025 onwards, by MedImageInsight."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness

from ..runtime.batching import parts
from ..runtime.models import ModelMetric, ModelOptions, cut_note, for_inference, if_present, loading, share
from .joint_space import STRETCH, JointSpace, positive_cosines

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

CONFIG = "config.yaml"
WEIGHTS = "vision_model/medimageinsigt-v1.0.0.pt"  # spelled so at the source
TOKENIZER = "language_model/clip_tokenizer_4.16.2"


def _check_folder(folder: Path) -> None:
    for name in (CONFIG, WEIGHTS, TOKENIZER):
        if not (folder / name).exists():
            raise harness.Unavailable(
                f"{folder / name} is missing. Give the folder 2024.09.27 of lion-ai/MedImageInsights."
            )


def _read_config(path: Path) -> dict[str, Any]:
    """The configuration, if it differs from the published one in sizes at most."""
    import yaml

    config = yaml.safe_load(path.read_bytes())
    image, text = config["IMAGE_ENCODER"]["SPEC"], config["LANG_ENCODER"]
    expected = {
        "PATCH_STRIDE": image["PATCH_STRIDE"] == [4, 2, 2, 2],
        "PATCH_PADDING": image["PATCH_PADDING"] == [3, 1, 1, 1],
        "NUM_GROUPS": image["NUM_GROUPS"] == image["NUM_HEADS"],
        "DYNAMIC_SCALE": image.get("DYNAMIC_SCALE", True),
        "STANDPARAM": config["UNICL_MODEL"].get("STANDPARAM", True),
        "AUTOGRESSIVE": not text.get("AUTOGRESSIVE", True),
        "CENTER_CROP": not config["TEST"]["CENTER_CROP"],
        "INTERPOLATION": config["AUG"]["INTERPOLATION"] == "bicubic",
    }
    if changed := [name for name, is_same in expected.items() if not is_same]:
        raise harness.Unavailable(f"{path} changes {', '.join(changed)}. Give the model as it is published.")
    return config


class MedImageInsight(JointSpace):
    tokens_an_image = 1024

    def __init__(self, metric: ModelMetric) -> None:
        self._folder = harness.locate(metric.options.model)
        _check_folder(self._folder)
        super().__init__(metric, self._folder / TOKENIZER)
        with loading(self._folder / CONFIG):
            self._config = _read_config(self._folder / CONFIG)
            self.text_limit = self._config["LANG_ENCODER"]["CONTEXT_LENGTH"]

    def _load(self, build: Callable[[], Any]) -> Any:
        import torch

        from .medimageinsight import fill

        with loading(self._folder):
            with torch.device("meta"):
                encoder = build()
            fill(encoder, self._folder / WEIGHTS)
        return encoder

    @cached_property
    def _text_encoder(self) -> Any:
        from .medimageinsight import TextEncoder

        encoder = self._load(lambda: TextEncoder(self._config, self.tokenizer.vocab_size))
        return for_inference(encoder, self.metric, pack=False)

    @cached_property
    def _image_encoder(self) -> Any:
        from .medimageinsight import ImageEncoder

        return for_inference(self._load(lambda: ImageEncoder(self._config)), self.metric)

    def encode_texts(self, ids: "torch.Tensor", mask: "torch.Tensor") -> "torch.Tensor":
        return self._text_encoder(ids, mask)

    def encode_images(self, pixels: "torch.Tensor") -> "torch.Tensor":
        return self._image_encoder(pixels)

    def prepare(self, image: "Image") -> "torch.Tensor":
        from PIL.Image import Resampling
        from torchvision.transforms import functional

        about = self._config["IMAGE_ENCODER"]
        resized = image.resize(tuple(about["IMAGE_SIZE"]), Resampling.BICUBIC)
        return functional.normalize(functional.to_tensor(resized), about["IMAGE_MEAN"], about["IMAGE_STD"])


class Similarity(ModelMetric):
    """How well the raw caption fits the image, by MedImageInsight."""

    name = "similarity"
    version = "1"
    # The organizers leave the model in training mode, so their value is random. Ours is that of evaluation mode.
    unconfirmed = True
    needs_images = True
    several_references = True
    separable = True

    class Options(ModelOptions):
        model: harness.Checkpoint = "lion-ai/MedImageInsights/2024.09.27"

    def check(self) -> None:
        harness.require("ftfy")
        if folder := if_present(self.options.model):
            _check_folder(folder)

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        space = share(self, MedImageInsight.identity(self), lambda: MedImageInsight(self))
        values: list[float] = []
        any_cut = False
        for part, label in parts(len(candidates), self.name):
            texts, was_cut = space.text_vectors(candidates[part], label)
            any_cut |= was_cut
            values += (STRETCH * positive_cosines(texts, space.image_vectors(references.images[part], label))).tolist()
        values = [value if candidate else 0.0 for value, candidate in zip(values, candidates, strict=True)]
        return harness.Scores(values, notes=[cut_note(space.text_limit)] if any_cut else [])
