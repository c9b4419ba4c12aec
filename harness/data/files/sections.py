"""The sections of a radiology report: columns that are named for them, and headings in a prediction."""

import re
from collections.abc import Sequence

_NAMES = (
    "findings?|impressions?|conclusions?|indications?|(?:clinical )?history|comparisons?|technique|"
    "exam(?:ination)?|recommendations?"
)
_HEADING = re.compile(
    # "Findings:" at the start of a line or a sentence, perhaps in bold; or in capitals anywhere; or alone on its line.
    rf"(?:^|(?<=[.!?;:>]))[ \t#*_-]{{0,20}}(?:\d\. )?\**(?i:({_NAMES}))[ *_]{{0,5}}:[*_]{{0,3}}"
    r"|(?<=\s)[*_]{0,3}(Findings|FINDINGS|Impressions?|IMPRESSIONS?)[ *_]{0,5}:[*_]{0,3}"
    rf"|^[ \t#*_]{{0,20}}(?i:({_NAMES}))[ \t*_]{{0,20}}$",
    re.MULTILINE,
)
_SECTIONS = ("findings", "impression")
_SECTION_OF = {"finding": "findings", "impression": "impression", "conclusion": "impression"}


def sections_named(column: str) -> tuple[str, ...]:
    """The sections in a column such as `findings` or `findings+impression`. Empty if it holds anything else."""
    parts = [re.findall("|".join(_SECTIONS), part.lower()) for part in column.split("+")]
    return tuple(name for part in parts for name in part) if all(parts) and "label" not in column.lower() else ()


def joined_name(columns: Sequence[str]) -> str | None:
    """Such as findings+impression, if the columns hold one of each. For a message to suggest."""
    findings, impressions = ([name for name in columns if sections_named(name) == (each,)] for each in _SECTIONS)
    return f"{findings[0]}+{impressions[0]}" if len(findings) == len(impressions) == 1 else None


def names_a_report(column: str) -> bool:
    """Whether a column is named for a report or for its sections."""
    return "report" in column.lower() or any(map(sections_named, column.split("+")))


def matching_sections(text: str, sections: Sequence[str]) -> str:
    """Those sections of a report, without their headings. A text that has none of them stays as it is."""
    # Most predictions have no heading, and the first test is much the quicker.
    if not (":" in text or "\n" in text) or not (headings := list(_HEADING.finditer(text))):
        return text
    found: dict[str | None, list[str]] = {}
    for heading, end in zip(headings, [*(each.start() for each in headings[1:]), len(text)], strict=True):
        name = heading[heading.lastindex or 0].lower().removesuffix("s")
        found.setdefault(_SECTION_OF.get(name), []).append(text[heading.end() : end].strip())
    # A report often begins with its findings, and gives only the impression a heading.
    if "findings" not in found and (opening := text[: headings[0].start()].strip()):
        found["findings"] = [opening]
    if found.keys().isdisjoint(sections):
        return text
    return " ".join(part for section in sections for part in found.get(section, []) if part)
