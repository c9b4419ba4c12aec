"""What counts in a report: the abnormal, the more so the more urgent it is.

A figure's caption is written for one finding, however slight, and its modality and organ are part of what it says. A
report names its technique and every normal organ out of habit, so together those weigh very little.
"""

import math
from collections import Counter

from .lexicon import Concept
from .mentions import ABSENT, UNCERTAIN
from .reading import Fact, Reading

# These were set by judgement, and fitted to no ratings.
_BY_SIGNIFICANCE = {"urgent": 1.3, "incidental": 0.3}
_POSSIBLE = 0.7
_ORGAN_OR_WORD = 0.4
"""A finding's organ and words mostly repeat what its name says."""
_ALL_THE_REST = 0.15


def is_incidental(finding: Fact) -> bool:
    """By its kind, or as a healed fracture and a calcified nodule are."""
    kinds, details = finding.concept.above, finding.details
    is_old = ("fracture" in kinds and "chronic" in details) or ("opacity" in kinds and "calcification" in details)
    return is_old or finding.concept.significance == "incidental"


def weigh_report(reading: Reading) -> None:
    """Set the importance of each fact."""
    stated = reading.stated
    # The impression repeats the findings, which does not make them twice as important.
    repeats = Counter(fact.concept.name for fact in stated)
    of_finding: dict[Concept, float] = {}
    for fact in stated:
        significance = "incidental" if is_incidental(fact) else fact.concept.significance
        fact.importance = _BY_SIGNIFICANCE.get(significance, 1.0) / math.sqrt(repeats[fact.concept.name])
        if fact.status == UNCERTAIN:
            fact.importance *= _POSSIBLE
        of_finding[fact.concept] = max(of_finding.get(fact.concept, 0.0), fact.importance)
    rest = [*reading.denials, *reading.modalities.values(), *reading.planes.values()]
    for tables, share in (
        ((reading.sides, reading.sizes, reading.details), 1.0),
        ((reading.anatomy, reading.words), _ORGAN_OR_WORD),
    ):
        for table in tables:
            for fact in table.values():
                if fact.findings and fact.status != ABSENT and fact.findings[0] in of_finding:
                    fact.importance = share * max([of_finding.get(finding, 0.0) for finding in fact.findings])
                else:
                    rest.append(fact)
    for fact in rest:
        fact.importance = _ALL_THE_REST / len(rest)
