"""CheXpert's 14 observations of a chest report, from our own reader. This is not CheXbert."""

from collections.abc import Iterable
from functools import lru_cache

from .lexicon import Concept
from .mentions import ABSENT, PRESENT
from .reading import ANYTHING, Reading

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
_STRENGTH = {BLANK: 0, NEGATIVE: 1, UNCERTAIN: 2, POSITIVE: 3}
_DISEASES = slice(OBSERVATIONS.index("support devices"))
_ANYWHERE = ""
_RULES = (
    ("cardiomegaly", _ANYWHERE, "cardiomegaly"),
    ("pulmonary edema", _ANYWHERE, "edema"),
    ("pulmonary congestion", _ANYWHERE, "edema"),
    ("heart failure", _ANYWHERE, "edema"),
    ("consolidation", _ANYWHERE, "consolidation"),
    ("pneumonia", _ANYWHERE, "pneumonia"),
    ("atelectasis", _ANYWHERE, "atelectasis"),
    ("pneumothorax", _ANYWHERE, "pneumothorax"),
    ("pleural effusion", _ANYWHERE, "pleural effusion"),
    ("fracture", _ANYWHERE, "fracture"),
    *((finding, "lung", "lung lesion") for finding in ("nodule", "mass", "cavity")),
    ("opacity", "lung", "lung opacity"),
    *((finding, "pleura", "pleural other") for finding in ("thickening", "fibrosis", "plaque")),
    ("thickening", "fissure", "pleural other"),
    *(("prosthesis", organ, "support devices") for organ in ("heart", "valve")),
    *((device, _ANYWHERE, "support devices") for device in ("tube", "catheter", "cardiac device", "lead", "occluder")),
)
"""A finding, the organ that it must be in, and its observation. The first rule that a finding is a case of decides."""
_SHORT_OF_EDEMA = ("pulmonary congestion", "heart failure")
"""CheXpert counts these as edema, and a radiologist does not, so they make it uncertain."""


def observations_of(readings: Iterable[Reading]) -> bytes:
    """One class for each of `OBSERVATIONS`. Of several mentions, positive beats uncertain, which beats negative."""
    classes, says_something = bytearray(len(OBSERVATIONS)), False
    for reading in readings:
        for fact in reading.findings.values():
            says_something = True
            if fact.status == ABSENT:
                said = NEGATIVE
            else:
                said = POSITIVE if fact.status == PRESENT and fact.concept.name not in _SHORT_OF_EDEMA else UNCERTAIN
            for index in _observed(fact.concept, fact.sites, said == NEGATIVE):
                if _STRENGTH[said] > _STRENGTH[classes[index]]:
                    classes[index] = said
    if says_something and POSITIVE not in classes[_DISEASES] and UNCERTAIN not in classes[_DISEASES]:
        classes[-1] = POSITIVE
    return bytes(classes)


@lru_cache(maxsize=10_000)
def _observed(concept: Concept, sites: tuple[Concept, ...], is_denied: bool) -> list[int]:
    """The positions of the observations that a finding speaks of."""
    organs, names = {site.name for site in sites}, []
    is_normal = is_denied and concept.name == ANYTHING
    if "mediastinum" in organs and (is_normal or concept.name in ("enlargement", "dilation")):
        names.append("enlarged cardiomediastinum")
    if "heart" in organs and is_normal:
        names.append("cardiomegaly")
    if concept.name == "device":
        names.append("support devices")
    for finding, organ, name in _RULES:
        if finding in concept.above and (organ == _ANYWHERE or any(organ in site.above for site in sites)):
            names.append(name)
            break
    return [OBSERVATIONS.index(name) for name in names]
