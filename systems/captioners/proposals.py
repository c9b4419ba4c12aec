"""Beam search that proposes the words of an image's tags, and rewards the captions that say them."""

from pydantic import Field

import harness
from harness import toolkit

from ..tags.wordings import TagWordings


class Proposals(toolkit.Proposing):
    """Guided decoding that adds the words of unsaid tags to the candidates, so it can reach unlikely words."""

    name = "proposals"
    version = "1"

    class Options(toolkit.Proposing.Options):
        tags: harness.TaggerRef = "knn"
        """Any tagger. shuffled is a control, and gold an oracle."""
        weigh: bool = True
        """Multiply a tag's reward by the tagger's confidence, where it gives one."""
        floor: float | None = Field(None, gt=0, le=1)
        """Also propose the tags that the tagger did not choose, if their confidence reaches this."""

    def builds_on(self) -> dict[str, str]:
        return {"wordings": TagWordings.name} | super().builds_on()

    def phrases_wanted(self, images: harness.Images) -> list[list[toolkit.Wanted]]:
        wordings = self.parts["wordings"].model_as(TagWordings)
        return [wordings.wanted(self._weights(tags)) for tags in self.parts["tags"].predict(images)]

    def _weights(self, tags: harness.Prediction) -> dict[str, float]:
        floor, confidence = self.options.floor, tags.confidence
        likely = [tag for tag, value in confidence.items() if floor and value >= floor]
        weights = {tag: min(1.0, max(0.0, confidence.get(tag, 1.0))) for tag in [*tags.value, *likely]}
        return weights if self.options.weigh else dict.fromkeys(weights, 1.0)
