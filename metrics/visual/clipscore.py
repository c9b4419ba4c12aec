"""CLIPScore and RefCLIPScore, as Hessel et al. (2021) define them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness
from harness import toolkit

from ..references import References
from ..runtime.batching import parts
from ..runtime.models import (
    ModelMetric,
    ModelOptions,
    cut_note,
    for_inference,
    if_present,
    loading,
    read_config,
    refuse_missing,
    share,
)
from ..text import TextOptions
from .joint_space import STRETCH, JointSpace, positive_cosines

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

PROMPT = "A photo depicts "
_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


def _check_folder(folder: Path) -> None:
    if not (folder / "config.json").is_file() or read_config(folder / "config.json").get("model_type") != "clip":
        raise harness.Unavailable(
            f"{folder} is not a CLIP checkpoint in transformers' format. Give one like openai/clip-vit-base-patch32."
        )


class Clip(JointSpace):
    def __init__(self, metric: ModelMetric) -> None:
        self._folder = harness.locate(metric.options.model)
        _check_folder(self._folder)
        super().__init__(metric, self._folder)
        with loading(self._folder):
            from transformers import CLIPConfig

            config = CLIPConfig.from_pretrained(self._folder, trust_remote_code=False)
        self.text_limit = config.text_config.max_position_embeddings
        self._side = config.vision_config.image_size
        self.tokens_an_image = (self._side // config.vision_config.patch_size) ** 2 + 1

    @cached_property
    def _model(self) -> Any:
        with loading(self._folder):
            import torch
            from transformers import CLIPModel

            model, report = CLIPModel.from_pretrained(
                self._folder, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
        refuse_missing(list(report["missing_keys"]), self._folder)
        return for_inference(model, self.metric)

    def encode_texts(self, ids: "torch.Tensor", mask: "torch.Tensor") -> "torch.Tensor":
        return self._model.text_projection(self._model.text_model(input_ids=ids, attention_mask=mask).pooler_output)

    def encode_images(self, pixels: "torch.Tensor") -> "torch.Tensor":
        return self._model.visual_projection(self._model.vision_model(pixel_values=pixels).pooler_output)

    def prepare(self, image: "Image") -> "torch.Tensor":
        # OpenAI's steps on Pillow. transformers' processor resamples and rounds the crop differently.
        from torchvision.transforms import InterpolationMode, functional

        square = functional.center_crop(functional.resize(image, self._side, InterpolationMode.BICUBIC), self._side)
        return functional.normalize(functional.to_tensor(square), _MEAN, _DEVIATION)


class ClipScore(ModelMetric):
    """How well the caption fits the image, by CLIP. Ignores the reference."""

    name = "clipscore"
    version = "1"
    unconfirmed = True
    needs_images = True
    several_references = True
    separable = True
    _reads_reference = False

    class Options(ModelOptions, TextOptions):
        model: harness.Checkpoint = "openai/clip-vit-base-patch32"

    def check(self) -> None:
        harness.require("ftfy")
        if folder := if_present(self.options.model):
            _check_folder(folder)

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        clip = share(self, Clip.identity(self), lambda: Clip(self))
        texts = toolkit.preprocess(candidates, self.options.numbers)
        values: list[float] = []
        any_cut = False
        for part, label in parts(len(texts), self.name):
            ours, was_cut = clip.text_vectors([PROMPT + text for text in texts[part]], label)
            any_cut |= was_cut
            scores = STRETCH * positive_cosines(ours, clip.image_vectors(references.images[part], label))
            if self._reads_reference:
                gold = References.of(references.references[part])
                cleaned = toolkit.preprocess(gold.texts, self.options.numbers)
                theirs, was_cut = clip.text_vectors([PROMPT + text for text in cleaned], label)
                any_cut |= was_cut
                cosines = positive_cosines(ours.repeat(gold.counts, axis=0), theirs)
                agreement = gold.best(cosines * [bool(text.strip()) for text in cleaned])
                scores = 2 * scores * agreement / (scores + agreement).clip(min=1e-12)
            values += scores.tolist()
        # The prompt alone would earn an empty caption an ordinary score.
        values = [value if text.strip() else 0.0 for value, text in zip(values, texts, strict=True)]
        return harness.Scores(values, notes=[cut_note(clip.text_limit)] if any_cut else [])


class RefClipScore(ClipScore):
    """The harmonic mean of CLIPScore and the candidate's cosine with the closest reference."""

    name = "refclipscore"
    _reads_reference = True
