"""Choosing among captions by how well an image-text model says that they fit the image."""

from typing import Annotated, Literal

from pydantic import Field

import harness

from .members import MemberOptions, members_captions


class Rerank(harness.Captioner):
    """Of the members' captions and beams, the one whose embedding is closest to the image's."""

    name = "rerank"
    version = "1"
    paper = {"encoder": "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224"}

    class Options(MemberOptions):
        members: list[harness.CaptionerRef] = Field(["instructblip"], min_length=1)
        """Captioners, run ids or run files."""
        encoder: harness.Checkpoint = "google/siglip-base-patch16-224"
        """A model with an image tower and a text tower, for transformers (SigLIP, CLIP) or open_clip (BiomedCLIP)."""
        image_size: int = Field(224, ge=14, le=2048)
        encoder_precision: Annotated[Literal["fp32", "bf16"], harness.Added("fp32")] = "fp32"
        """Of the image tower. bf16 is faster on a GPU or a CPU that has it, and changes the features slightly."""

    def load(self) -> None:
        from ..encoders.encoder import FrozenEncoder
        from ..encoders.text_tower import text_tower

        options = self.options
        self._embed_texts = text_tower(options.encoder, self.device)
        self._images = FrozenEncoder(self, options.encoder, options.image_size, "native", options.encoder_precision)

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        from torch.nn.functional import cosine_similarity

        chosen = []
        for embedding, written in zip(self._images.embeddings(images), members_captions(self, images), strict=True):
            texts = list(dict.fromkeys(written))
            cosines = cosine_similarity(self._embed_texts(texts), embedding[None])
            best, *others = cosines.argsort(descending=True, stable=True).tolist()
            stats = {"candidates": len(texts), "changed": float(best > 0), "cosine": float(cosines[best])}
            chosen.append(harness.Prediction(texts[best], alternatives=[texts[at] for at in others], stats=stats))
        return chosen
