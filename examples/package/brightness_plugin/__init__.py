from PIL import ImageStat

import harness

X_RAY, CT = "C1306645", "C0040405"


class Brightness(harness.Tagger):
    """Calls bright images X-rays and dark ones CT scans."""

    name = "brightness"

    def predict(self, images: harness.Images) -> list[list[str]]:
        return [[X_RAY if ImageStat.Stat(image.convert("L")).mean[0] > 80 else CT] for image in images]
