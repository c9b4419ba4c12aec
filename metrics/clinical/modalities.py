"""Which modality a text claims for its image."""

from .mentions import ABSENT, ASIDE, Mention
from .reading import Fact, Reading


def named_modalities(mentions: list[Mention], kinds: list[str]) -> list[Mention]:
    """The modalities that are named for this image, or else the hints of one."""
    named = [index for index, kind in enumerate(kinds) if kind == "modality"]
    if "earlier" in kinds or "advised" in kinds:
        named = [index for index in named if not _is_another_study(kinds, index)]
    found = [mentions[index] for index in named] or [each for each in mentions if each.kind == "hint"]
    return [each for each in found if each.status not in (ABSENT, ASIDE)]


def certain_modalities(modalities: list[Mention], mentions: list[Mention], kinds: list[str]) -> list[Mention]:
    """Past its first sentence a report names other studies, and its "ground glass" need not be on a CT."""
    first_sentence_end = mentions[kinds.index("end")].start if "end" in kinds else mentions[-1].end
    before_a_verb = {
        each for index, kind in enumerate(kinds) if kind == "verb" for each in mentions[max(index - 6, 0) : index]
    }
    if modalities[0].kind == "hint":
        return [each for each in modalities if each.concept.name != "ct"]
    return [each for each in modalities if each.start < first_sentence_end or each in before_a_verb]


def _is_another_study(kinds: list[str], index: int) -> bool:
    """ "Compared with the prior CT", "MRI is recommended"."""
    for nearby, cue in (
        (reversed(kinds[max(index - 4, 0) : index]), "earlier"),
        (kinds[index + 1 : index + 6], "advised"),
    ):
        if next((kind for kind in nearby if kind in (cue, "end", "comma", "verb")), "") == cue:
            return True
    return False


def add_modalities(reading: Reading, mentions: list[Mention]) -> None:
    """Add them to the reading, and settle which it claims for its image."""
    # In "CT pulmonary angiogram" and "endoscopic ultrasound", one term only qualifies the other.
    names = {each.concept.name for each in mentions}
    minor = {"angiography", "fluoroscopy"} if names & {"ct", "mri"} else set()
    if names - {"endoscopy", "photograph"}:
        minor |= {"endoscopy", "photograph"}
    for each in mentions:
        if each.concept.name not in minor:
            reading.modalities.setdefault(each.concept.name, Fact(each.concept, each.start, each.end))
    facts = list(reading.modalities.values())
    pair = {each.concept.name for each in facts[:2]}
    is_hybrid = pair & {"pet", "spect"} and pair & {"ct", "mri"}
    reading.claimed = tuple(facts[: 2 if is_hybrid else 1])
