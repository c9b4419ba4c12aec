"""CheXpert's 14 observations of a chest report, from our own reader. This is not CheXbert."""

from collections.abc import Iterable, Iterator

from .mentions import ABSENT, PRESENT
from .reader import Fact, Reading

OBSERVATIONS = (
    "enlarged cardiomediastinum",
    "cardiomegaly",
    "lung opacity",
    "lung lesion",
    "edema",
    "consolidation",
    "pneumonia",
    "atelectasis",
    "pneumothorax",
    "pleural effusion",
    "pleural other",
    "fracture",
    "support devices",
    "no finding",
)
"""In CheXbert's order."""
BLANK, POSITIVE, NEGATIVE, UNCERTAIN = range(4)
"""CheXbert's classes. "No finding" is only ever blank or positive."""
_STRENGTH = (BLANK, NEGATIVE, UNCERTAIN, POSITIVE)
_KINDS = {
    "cardiomegaly": "cardiomegaly",
    "pulmonary edema": "edema",
    "consolidation": "consolidation",
    "pneumonia": "pneumonia",
    "atelectasis": "atelectasis",
    "pneumothorax": "pneumothorax",
    "effusion": "pleural effusion",
    "fracture": "fracture",
    "device": "support devices",
    "nodule": "lung lesion",
    "mass": "lung lesion",
    "opacity": "lung opacity",
}


def observations_of(readings: Iterable[Reading]) -> bytes:
    """One class for each of `OBSERVATIONS`. Of several mentions, positive beats uncertain, which beats negative."""
    classes = dict.fromkeys(OBSERVATIONS, BLANK)
    for reading in readings:
        for fact in reading.findings.values():
            stated = POSITIVE if fact.status == PRESENT else NEGATIVE if fact.status == ABSENT else UNCERTAIN
            for name in _observed(fact):
                classes[name] = max(classes[name], stated, key=_STRENGTH.index)
    if all(classes[name] in (BLANK, NEGATIVE) for name in OBSERVATIONS[:12]):
        classes["no finding"] = POSITIVE
    return bytes(classes.values())


def _observed(fact: Fact) -> Iterator[str]:
    if "enlargement" in fact.concept.above and any(site.name == "heart" for site in fact.sites):
        yield "cardiomegaly"
    elif kind := next((kind for kind in _KINDS if kind in fact.concept.above), None):
        yield _KINDS[kind]
