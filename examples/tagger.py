"""A tagger: harness eval --system thumbnail --plugin examples/tagger.py --size 8,16"""

import numpy as np

import harness


class Thumbnail(harness.Tagger):
    """The concepts of the training image with the most similar thumbnail."""

    name = "thumbnail"

    class Options(harness.Options):
        size: int = 16
        """The side of the thumbnail, in pixels."""

    def learns_from(self) -> list[str]:
        return ["train.images", "train.concepts"]

    def embed(self, images: harness.Images) -> np.ndarray:
        """With this method, other systems can use the thumbnails too: knn(tagger=thumbnail)."""
        side = self.options.size
        pixels = np.array([np.asarray(image.convert("L").resize((side, side))).ravel() for image in images], float)
        pixels -= pixels.mean(axis=1, keepdims=True)
        return pixels / (np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-9)

    def fit(self, data: harness.Training) -> dict:
        return {"thumbnails": self.embed(data.train.images), "concepts": data.train.concepts}

    def predict(self, images: harness.Images) -> list[list[str]]:
        nearest = (self.embed(images) @ self.state["thumbnails"].T).argmax(axis=1)
        return [self.state["concepts"][row] for row in nearest]
