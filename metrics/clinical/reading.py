"""What the reader makes of a text."""

from dataclasses import dataclass, field

from .lexicon import Concept
from .mentions import ABSENT, PRESENT

TISSUE = "tissue"
"""The root of the anatomy that is found in every region, such as bone, and so places nothing."""
ANYTHING = "abnormality"
"""The widest finding. "Normal" denies it."""


@dataclass(slots=True, eq=False)
class Fact:
    """One thing that a text says, in the tokens from `start` up to `end`."""

    concept: Concept
    start: int
    end: int
    status: str = PRESENT
    """An organ is absent if it is only said to be normal, and a side if its finding is denied."""
    sites: tuple[Concept, ...] = ()
    """Where a finding is, or the organ that a side, size or detail describes."""
    findings: tuple[Concept, ...] = ()
    """The findings that it describes or holds."""
    sides: frozenset[str] = frozenset()
    details: frozenset[str] = frozenset()
    """Of a finding, such as "small" and "new". They limit a denial: "no large effusion" allows a small one."""
    words: frozenset[str] = frozenset()
    """For a side, size or detail that describes nothing known, the words beside it."""
    importance: float = 1.0
    """What its weight is multiplied by. It is 1 throughout a figure's caption."""


Facts = dict[object, Fact]
"""In the order of the text. Two facts that say the same have the same key, and the first is kept."""


@dataclass(slots=True)
class Reading:
    """The facts of one text, by kind."""

    text: str
    tokens: list[str]
    is_english: bool = True
    is_report: bool = False
    """Whether it goes through an image as a report does, where a caption points at one thing."""
    is_of_chest: bool = False
    """Whether it could be of a chest radiograph, so that an "effusion" is pleural."""
    variety: float = 1.0
    """Below 1 where the text repeats itself."""
    modalities: Facts = field(default_factory=dict)
    planes: Facts = field(default_factory=dict)
    anatomy: Facts = field(default_factory=dict)
    findings: Facts = field(default_factory=dict)
    sides: Facts = field(default_factory=dict)
    sizes: Facts = field(default_factory=dict)
    details: Facts = field(default_factory=dict)
    words: Facts = field(default_factory=dict)
    """The other words of substance, by stem."""
    claimed: tuple[Fact, ...] = ()
    """The modality of the image itself: the first one named, or both parts of a hybrid."""
    imaged: tuple[Concept, ...] = ()
    """What the text says that the image is of."""
    within: frozenset[str] = frozenset()
    """All its anatomy, and all that contains it."""
    regions: frozenset[str] = frozenset()

    @property
    def stated(self) -> list[Fact]:
        """The findings that are present or possible."""
        return [fact for fact in self.findings.values() if fact.status != ABSENT]

    @property
    def denials(self) -> list[Fact]:
        return [fact for fact in self.findings.values() if fact.status == ABSENT]
