"""What the HTML board is asked to hold. By default that is no gold label and no image."""

from dataclasses import dataclass

from ...errors import InputError, suggest

GALLERY_ORDERS = {
    "even": "evenly spaced over the split",
    "worst": "those with the worst scores",
    "gap": "those with the largest gap between the first two systems",
    "disagreement": "those on which the systems disagree most",
}
_TEXT_EXAMPLES = 48


@dataclass(frozen=True)
class Selection:
    """What the user asked the page to hold."""

    size: int | None = None
    """How many images a board shows with their pictures. With None, `with_gold` gives examples as text."""
    order: str = "even"
    with_gold: bool = False
    allow_burned_in: bool = False

    def __post_init__(self) -> None:
        if self.order not in GALLERY_ORDERS:
            raise InputError(f"There is no --gallery-order {self.order}. {suggest(self.order, GALLERY_ORDERS)}")

    @property
    def examples(self) -> int:
        if self.size is None:
            return _TEXT_EXAMPLES if self.with_gold else 0
        return self.size
