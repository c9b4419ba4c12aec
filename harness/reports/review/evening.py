"""Taking from a caption the typography that would tell a rater which system wrote it."""

import re

_UNIT = r"(?:cm|mm|ml|cc|hu)\b"
_STEPS = [
    (r"\s+", " "),
    (r"[‐‑–—]", "-"),
    (r"[‘’]", "'"),
    (r"[“”]", '"'),
    # Tokenizers set every sign apart, as in "x - ray", "pet / ct" and "( arrow ) ,".
    (r" ?([-/'+=×*]) ?", r"\1"),
    (r" ?([<>&]) ?", r" \1 "),
    (r' ?" ?([^"]*?) ?" ?', r' "\1" '),
    (r" ?([(\[]) ?", r" \1"),
    (r"(?<=\d) ([.,:]) (?=\d)", r"\1"),
    (r" (?=[)\],;:!?%]|\.(?!\d))", ""),
    # Without a unit, "day 2. 5 nodules" may be two sentences.
    (rf"(?<=\d)\. (?=\d+ ?(?:{_UNIT}|%|x ?\d|×|-\d))", "."),
    (rf"(?<=\d)(?={_UNIT})", " "),
    (r"(?<=\d) ?x ?(?=\d)", " x "),
    (r"([.,;:!?)\]%])(?=[^\W\d])", r"\1 "),
    (r"(?<=[^\W\d])([,;:])(?=\d)", r"\1 "),
    (r" +", " "),
    (r"^ |[ .]+$", ""),
]


def evened(caption: str) -> str:
    """In lower case, with one way of spacing and no last full stop. The words stay as they are."""
    caption = caption.lower()
    for pattern, replacement in _STEPS:
        caption = re.sub(pattern, replacement, caption)
    return caption
