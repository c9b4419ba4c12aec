import numpy as np

import harness


def shades(images):
    return np.array([image.getpixel((0, 0))[0] for image in images])


class ByShade(harness.Captioner):
    name = "by_shade"

    def fit(self, data):
        (self.folder / "captions.txt").write_text("\n".join(data.train.captions))
        return {"shades": shades(data.train.images), "note": "synthetic"}

    def predict(self, images):
        captions = (self.folder / "captions.txt").read_text().splitlines()
        return [captions[abs(self.state["shades"] - shade).argmin()] for shade in shades(images)]
