"""Reports in the form that R2Gen scores: lower case, with a full stop as a word and no other punctuation."""

import re
from collections.abc import Sequence

# In order. Items are numbered up to 5, and any "1. " goes, even that of "t1. ".
_BEFORE_SPLITTING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("[ \n]+", " "),
        (r"\.+", "."),
        (r"1\. ", ""),
        *((rf"\. {number}\. ", ". ") for number in "2345"),
        *((rf" {number}\. ", ". ") for number in "2345"),
    )
]
# Hyphens, and a few rare signs, stay.
_DELETED = str.maketrans("", "", "!\"%&'()*+,./:;<=>?@[\\]^_{}")
_LONE_STOP, _ATTACHED_STOP = re.compile(r" \.(?!\S)"), re.compile(r"[^\s.]\.(?!\S)")
_SAMPLE = 200


def cleaned_report(text: str) -> str:
    for pattern, replacement in _BEFORE_SPLITTING:
        text = pattern.sub(replacement, text)
    sentences = text.strip().lower().split(". ")
    return " ".join(word for each in sentences for word in [*each.translate(_DELETED).split(), "."])


def looks_tokenized(texts: Sequence[str]) -> bool:
    return _most_have(texts, _LONE_STOP, more_than=_ATTACHED_STOP)


def looks_raw(texts: Sequence[str]) -> bool:
    return _most_have(texts, _ATTACHED_STOP, more_than=_LONE_STOP)


def _most_have(texts: Sequence[str], pattern: re.Pattern[str], more_than: re.Pattern[str]) -> bool:
    sample = texts[:: len(texts) // _SAMPLE + 1]
    return 2 * sum(len(pattern.findall(text)) > len(more_than.findall(text)) for text in sample) > len(sample)
