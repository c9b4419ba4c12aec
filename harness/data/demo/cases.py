"""What the synthetic demo shows, and how its captions say so."""

import csv
import random
from pathlib import Path

from ...console import progress
from .drawing import draw_case

SIZES = {"train": 320, "valid": 48, "dev": 40, "test": 40}
_CONCEPTS = {
    "xray": ("C1306645", "Plain x-ray"),
    "ct": ("C0040405", "X-Ray Computed Tomography"),
    "mri": ("C0024485", "Magnetic Resonance Imaging"),
    "ultrasound": ("C0041618", "Ultrasonography"),
    "chest": ("C0817096", "Chest"),
    "abdomen": ("C0000726", "Abdomen"),
    "head": ("C0037303", "Bone structure of cranium"),
    "leg": ("C0023216", "Lower Extremity"),
    "mass": ("C0577559", "Mass"),
    "cyst": ("C0010709", "Cyst"),
    "effusion": ("C0032227", "Pleural effusion"),
    "calcification": ("C0006663", "Calcification"),
    "fracture": ("C0016658", "Fracture"),
}
_EXAMS = {
    ("xray", "chest"): ("mass", "effusion", "calcification"),
    ("xray", "leg"): ("fracture", "mass"),
    ("ct", "chest"): ("mass", "effusion"),
    ("ct", "abdomen"): ("mass", "cyst", "calcification"),
    ("ct", "head"): ("mass", "calcification"),
    ("mri", "head"): ("mass", "cyst"),
    ("mri", "abdomen"): ("mass", "cyst"),
    ("ultrasound", "abdomen"): ("mass", "cyst"),
}
_WORDS = {
    "xray": ("Plain radiograph", "X-ray", "Frontal radiograph"),
    "ct": ("CT scan", "Axial CT", "Computed tomography"),
    "mri": ("MRI", "Axial MRI", "Magnetic resonance image"),
    "ultrasound": ("Ultrasound", "Ultrasound image", "Sonogram"),
    "chest": ("chest", "chest", "thorax"),
    "abdomen": ("abdomen", "abdomen", "upper abdomen"),
    "head": ("head", "brain"),
    "leg": ("leg", "lower leg"),
    "mass": ("a {side} mass", "a round {side} mass", "a solid {side} mass"),
    "cyst": ("a {side} cyst", "a simple {side} cyst"),
    "effusion": ("a {side} pleural effusion", "{side} pleural effusion"),
    "calcification": ("{side} calcification", "scattered {side} calcification"),
    "fracture": ("a {side} fracture", "a displaced {side} fracture"),
    "normal": ("no abnormal findings", "a normal appearance", "no focal lesion"),
    "verb": ("showing", "showing", "shows", "demonstrating", "reveals"),
}


def write_demo(folder: Path) -> None:
    chance = random.Random(0)
    with progress("Drawing the synthetic demo", sum(SIZES.values())) as advance:
        for split, size in SIZES.items():
            (folder / split).mkdir(parents=True)
            captions, concepts, manual = [("ID", "Caption")], [("ID", "CUIs")], [("ID", "CUIs")]
            exams = list(_EXAMS) * (size // len(_EXAMS))
            chance.shuffle(exams)
            for number, (modality, region) in enumerate(exams, 1):
                image_id = f"synthetic_{split}_{number:04}"
                findings = _findings(_EXAMS[modality, region], chance)
                draw_case(modality, region, findings, chance).save(folder / split / f"{image_id}.jpg", quality=92)
                cuis = [_CONCEPTS[name][0] for name in (modality, region, *findings)]
                captions.append((image_id, _caption(modality, region, findings, chance)))
                concepts.append((image_id, ";".join(cuis)))
                manual.append((image_id, ";".join(cuis[:2])))
                advance(1)
            for name, rows in (("captions", captions), ("concepts", concepts), ("concepts_manual", manual)):
                _write_csv(folder / f"{split}_{name}.csv", rows)
    _write_csv(folder / "cui_mapping.csv", [("CUI", "Canonical name"), *sorted(_CONCEPTS.values())])
    (folder / "dataset.toml").write_text('name = "demo"\nsynthetic = true\nprotocol = "quick"\n', "utf-8")


def _findings(possible: tuple[str, ...], chance: random.Random) -> dict[str, str]:
    """Each finding's side. Two are never on one side, where one could hide the other."""
    count = chance.choices([0, 1, 2], [2, 5, 3])[0]
    chosen = sorted(chance.sample(possible, count), key=possible.index)
    return dict(zip(chosen, chance.sample(["left", "right"], count), strict=True))


def _caption(modality: str, region: str, findings: dict[str, str], chance: random.Random) -> str:
    while True:
        exam, place, verb, normal = (chance.choice(_WORDS[name]) for name in (modality, region, "verb", "normal"))
        seen = " and ".join(chance.choice(_WORDS[name]).format(side=side) for name, side in findings.items())
        caption = f"{exam} of the {place} {verb} {seen or normal}."
        if 8 <= len(caption.split()) <= 16:
            return caption


def _write_csv(path: Path, rows: list[tuple[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
