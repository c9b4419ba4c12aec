"""Schematic pictures for the synthetic demo. Coordinates run from 0 to 100."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 128
_SCALE = 2 * SIZE / 100
_BLUR_AND_NOISE = {"xray": (2.4, 3), "ct": (0.8, 5), "mri": (1.3, 4), "ultrasound": (2.0, 0)}


class _Canvas:
    def __init__(self) -> None:
        self.image = Image.new("L", (2 * SIZE, 2 * SIZE))
        self.draw = ImageDraw.Draw(self.image)

    def oval(self, x: float, y: float, wide: float, high: float, grey: int) -> None:
        self.draw.ellipse(_box(x, y, wide, high), fill=grey)

    def bar(self, x: float, y: float, wide: float, high: float, grey: int) -> None:
        self.draw.rounded_rectangle(_box(x, y, wide, high), min(wide, high) * _SCALE / 2, fill=grey)

    def arc(self, x: float, y: float, wide: float, high: float, angles: tuple[int, int], grey: int) -> None:
        self.draw.arc(_box(x, y, wide, high), *angles, fill=grey, width=5)


def _box(x: float, y: float, wide: float, high: float) -> list[float]:
    return [_SCALE * edge for edge in (x - wide, y - high, x + wide, y + high)]


def draw_case(modality: str, region: str, findings: dict[str, str], chance: random.Random) -> Image.Image:
    canvas = _Canvas()
    if modality == "ultrasound":
        _fan(canvas)
    elif modality == "xray":
        (_chest_radiograph if region == "chest" else _legs)(canvas)
    else:
        {"chest": _chest_slice, "abdomen": _abdomen, "head": _head}[region](canvas, modality == "ct")
    for finding, side in findings.items():
        # As radiologists view it, the patient's left is on the right.
        x = 50 + (1 if side == "left" else -1) * (20 if region in ("chest", "leg") else 16)
        _finding(canvas, finding, x, modality, chance)
    return _expose(canvas.image, modality, chance)


def _chest_radiograph(canvas: _Canvas) -> None:
    canvas.bar(50, 60, 44, 50, 135)
    canvas.bar(50, 6, 11, 12, 135)
    for x in (30, 70):
        canvas.oval(x, 51, 16, 33, 35)
        for y in range(32, 82, 11):
            canvas.arc(x, y, 17, 7, (190, 350), 90)
    canvas.oval(53, 65, 11, 15, 175)
    canvas.bar(50, 50, 3.5, 50, 195)


def _legs(canvas: _Canvas) -> None:
    for x in (30, 70):
        canvas.bar(x, 50, 15, 60, 70)
        canvas.bar(x, 52, 5, 40, 205)
        canvas.bar(x + (9 if x > 50 else -9), 55, 1.3, 35, 165)
        for y in (2, 15, 91):
            canvas.oval(x, y, 9, 5.5, 205)


def _chest_slice(canvas: _Canvas, is_ct: bool) -> None:
    canvas.oval(50, 52, 46, 36, 115)
    for x in (30, 70):
        canvas.oval(x, 52, 16, 26, 12)
    canvas.oval(51, 44, 9, 12, 150)
    canvas.oval(50, 75, 6, 6, 250)
    canvas.bar(50, 21, 5, 1.5, 250)
    canvas.arc(50, 70, 55, 25, (40, 140), 200)


def _abdomen(canvas: _Canvas, is_ct: bool) -> None:
    canvas.oval(50, 51, 45, 36, 70 if is_ct else 225)
    canvas.oval(50, 51, 40, 31, 110 if is_ct else 80)
    canvas.oval(33, 44, 19, 18, 135 if is_ct else 110)
    for x in (32, 68):
        canvas.oval(x, 69, 7, 6, 165 if is_ct else 150)
    canvas.oval(50, 71, 7, 7, 250 if is_ct else 45)
    if is_ct:
        canvas.arc(50, 70, 55, 25, (40, 140), 200)


def _head(canvas: _Canvas, is_ct: bool) -> None:
    canvas.oval(50, 50, 38, 45, 250 if is_ct else 170)
    canvas.oval(50, 50, 35, 42, 250 if is_ct else 15)
    canvas.oval(50, 50, 32, 39, 100 if is_ct else 125)
    if not is_ct:
        for angle in range(0, 360, 30):
            canvas.arc(50, 50, 28, 35, (angle, angle + 16), 70)
    canvas.bar(50, 50, 0.5, 38, 60)
    for x in (47, 53):
        canvas.oval(x, 50, 2, 11, 35 if is_ct else 215)


def _fan(canvas: _Canvas) -> None:
    canvas.draw.pieslice(_box(50, -8, 100, 100), 55, 125, fill=115)
    for depth in (24, 30, 86):
        canvas.arc(50, -8, depth, depth, (55, 125), 200)
    canvas.oval(50, -8, 18, 18, 0)


def _finding(canvas: _Canvas, finding: str, x: float, modality: str, chance: random.Random) -> None:
    y = chance.uniform(52, 64) if modality == "ultrasound" else chance.uniform(38, 52)
    radius = chance.uniform(9, 12)
    if finding == "mass":
        canvas.oval(x, y, radius, radius, 235)
    elif finding == "cyst":
        canvas.oval(x, y, radius + 1.5, radius + 1.5, 190)
        canvas.oval(x, y, radius, radius, 5)
    elif finding == "effusion":
        canvas.draw.chord(_box(x, 51.5, 16.5, 33 if modality == "xray" else 27), 0, 180, fill=185)
    elif finding == "calcification":
        for across, down in ((-5, -9), (5, -6), (-1, 0), (7, 4), (-7, 6), (1, 11)):
            canvas.oval(x + across + chance.uniform(-1, 1), y + down + chance.uniform(-1, 1), 2.3, 2.3, 255)
    else:
        canvas.draw.rectangle(_box(x, y + 10, 12, 14), fill=70)
        canvas.draw.line(_box(x, y + 10, 7, 8), fill=215, width=24)


def _expose(image: Image.Image, modality: str, chance: random.Random) -> Image.Image:
    """Vary the pose and the exposure, and add the modality's grain."""
    blur, noise = _BLUR_AND_NOISE[modality]
    shift = (chance.randint(-8, 8), chance.randint(-8, 8))
    image = image.rotate(chance.uniform(-6, 6), Image.Resampling.BILINEAR, translate=shift)
    image = image.filter(ImageFilter.GaussianBlur(blur)).reduce(2)
    # RandomState, because its stream is the same in every release of NumPy.
    grain = np.random.RandomState(chance.getrandbits(32)).standard_normal((SIZE, SIZE))
    values = np.asarray(image) * chance.uniform(0.88, 1.08)
    values = values * (1 + 0.25 * grain) if modality == "ultrasound" else values + noise * grain
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))
