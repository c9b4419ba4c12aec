"""Which of a gold file's columns holds the gold, and not a prediction, a question or a detail of the row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..values import could_predict, listed, sample_of
from .names import plain_name, role_of

_TASKS = ("captions", "concepts")
_CITATION = re.compile(r"\bet al\b|\bdoi\b|https?://|\bPMC\d|\bPMID\b|\b(19|20)\d\d;\s?\d", re.IGNORECASE)
# An organ or a class goes by these names too.
_VAGUE = ("target", "targets", "actual", "true", "expected")
_CLASS_NAMES = ("label", "tag", "response", "report", "sentence")


@dataclass
class Column:
    index: int
    name: str
    role: str | None
    content: str | None
    """captions, concepts or words (single ones). None for numbers, paths, codes and nothing."""
    task: str | None
    repetitive: bool

    @property
    def is_text(self) -> bool:
        return self.content in _TASKS


def describe(index: int, name: str, cells: Sequence[str], known: Mapping[str, str | None]) -> Column:
    sample = [";".join(listed(cell) or [cell]) for cell in sample_of(cells)]
    content, plain, role = could_predict(sample), plain_name(name), role_of(name)
    if content is None and 2 * sum(bool(re.fullmatch(r"[^\d/\\_]+", cell)) for cell in sample) > len(sample):
        content = "words"
    if role in ("reference", "hint") and 2 * sum(bool(_CITATION.search(cell)) for cell in sample) > len(sample):
        role = "detail"
    if role is None and plain in known:
        role = "value"
    elif role == "value" and plain not in known and content not in _TASKS:
        role = None if content is None or plain in _CLASS_NAMES else role
    task = "concepts" if content == "concepts" else known.get(plain) or (content if content in _TASKS else None)
    repetitive = len(sample) > 2 and len(set(sample)) <= max(1, len(sample) // 10)
    return Column(index, name, role, content, task, repetitive)


def could_be_gold(columns: list[Column], task: str | None, is_datasets: bool) -> list[Column]:
    """One column where there is no doubt. In a dataset's own file, a usual name outweighs an unknown one."""
    fitting = [each for each in columns if None in (task, each.task) or each.task == task]
    columns = fitting if any(each.is_text or each.role == "value" for each in fitting) else columns
    named = [each for each in columns if each.role == "value" or (each.role == "reference" and each.content)]
    named += [each for each in columns if each.role == "hint" and each.is_text]
    unknown = [each for each in columns if each.role is None and each.is_text and not each.repetitive]
    found = sorted(named if named and is_datasets else named + unknown, key=lambda each: each.index)
    if len({each.task for each in found} - {None}) > 1:
        return found
    said = [each for each in found if each.role in ("reference", "hint")]
    if len(said) == 1 and said[0].role == "reference" and said[0].is_text:
        is_vague = plain_name(said[0].name) in _VAGUE or said[0].repetitive
        if not is_vague:
            return said
    if len(found) == 1 and (found[0].role in (None, "hint") or found[0].repetitive):
        # Nothing speaks for it, so any other text is a doubt.
        others = [each for each in columns if each.role in ("detail", "prediction") and each.is_text]
        return found + [each for each in others if not each.repetitive]
    rest = [
        each
        for each in columns
        if each.is_text or each.role in ("reference", "prediction") or (each.content and each.role != "detail")
    ]
    return found or rest or columns
