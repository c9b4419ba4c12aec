"""Captions that are scored as they are, but that their author should look at."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_SPREADSHEET_ERRORS = frozenset(["#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"])
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}[|｜]>|</?(?:s|pad|unk|mask|[be]os|image|img|think|answer|extra_id_\d+|\w+_(?:of|around)_\w+)>"
    r"|\[(?:CLS|SEP|PAD|UNK|MASK|/?INST|[BES]OS|START|END)\]"
    r"|</?(?:(?:start|end|stop|begin)(?:_?(?:seq|token))?|sos|go|eoc|null|unknown)>",
    re.IGNORECASE,
)
_MARKER_WORDS = re.compile(r"\b(?:(?:start|end)_?seq|[se]ostok)\b")
_PRINTED = re.compile(r"""\s*(?:\[\s*\{?['"].*['"]\}?\s*\]|\(['"].*['"],\)|\{['"].*\}|b'.*'|b".*")\s*""", re.DOTALL)
# The organizers' ROUGE counts only runs of ASCII letters, after digits have become "number".
_COUNTED = re.compile(r"[a-z\d]", re.IGNORECASE)
# What UTF-8 looks like after a spreadsheet has opened it as Windows-1252.
_GARBLED = re.compile("[ÂÃÎ][\xa0-\xbf—]|â[€‰]|\ufffd")
_TYPOGRAPHIC = re.compile("[‘’“”–—]")
_ACCENT = re.compile("[\u0300-\u036f]")


def has_special_token(caption: str) -> bool:
    if ("<" in caption or "[" in caption) and _SPECIAL_TOKEN.search(caption):
        return True
    lowered = caption.lower()
    return ("seq" in lowered or "ostok" in lowered) and bool(_MARKER_WORDS.search(lowered))


def model_residue(caption: str) -> str | None:
    """What a model's own output may be wrong in."""
    if has_special_token(caption):
        return "a model's special token, such as <pad>, <|im_end|> or startseq, is left in the caption"
    if _PRINTED.fullmatch(caption):
        return "the caption looks like a printed list or other Python value"
    if caption.strip() and not _COUNTED.search(caption):
        return "ROUGE finds no word in the caption and gives it 0, since it counts only a to z and digits"
    return None


def damage_in_transit(caption: str) -> str | None:
    """What another program may have done to a file."""
    if caption in _SPREADSHEET_ERRORS:
        return "a spreadsheet's error value stands for the caption"
    if caption.isascii():
        return None
    if _GARBLED.search(caption):
        return "characters look garbled by a wrong encoding"
    if _ACCENT.search(caption) and not unicodedata.is_normalized("NFC", caption):
        return "accents are stored apart from their letters (Unicode NFD)"
    if _TYPOGRAPHIC.search(caption):
        return "curly quotes or long dashes, which the organizers' preprocessing keeps, unlike plain ones"
    return None


def suspicions(captions: Iterable[tuple[str, str]], from_file: bool) -> dict[str, list[str]]:
    """The ids under each thing that looks wrong."""
    found = defaultdict(list)
    for image_id, caption in captions:
        if residue := model_residue(caption):
            found[residue].append(image_id)
        if from_file and (damage := damage_in_transit(caption)):
            found[damage].append(image_id)
    return found
