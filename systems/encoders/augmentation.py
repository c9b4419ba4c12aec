"""Random variants of a training image."""

import random

from PIL import Image, ImageEnhance

_DEGREES = 10
_LEAST_SIDE = 0.8
_LIGHT = 0.2


def augmented(image: Image.Image, chance: random.Random) -> Image.Image:
    """Turned, cropped and lit anew, at the same size. Never mirrored, since concepts tell left from right."""
    turned = image.rotate(chance.uniform(-_DEGREES, _DEGREES), Image.Resampling.BILINEAR)
    width, height = (side * chance.uniform(_LEAST_SIDE, 1) for side in image.size)
    left, top = chance.uniform(0, image.width - width), chance.uniform(0, image.height - height)
    result = turned.resize(image.size, Image.Resampling.BICUBIC, (left, top, left + width, top + height))
    for quality in (ImageEnhance.Brightness, ImageEnhance.Contrast):
        result = quality(result).enhance(chance.uniform(1 - _LIGHT, 1 + _LIGHT))
    return result
