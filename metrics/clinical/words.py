"""Cutting a text into words, and one spelling for each."""

import re
import unicodedata

_TOKEN = re.compile(
    r"""[A-Z]?[a-zà-ÿ]{2,}(?![^\W\dA-Z_])
      | [.,;:()!?%°×]
      | [CTLSctls]\d\d?(?!\d)                       # a vertebra, or an MRI weighting
      | [A-Z]{2,12}(?=[A-Z][a-z]{3})                # a title run into its caption: MRISagittal
      | [^\W\d_]+
      | (?<=[^.:\s][ (])\d{1,9}\ ?\.\ \d\d?(?=\ ?(?:[cm]m|[x×])\b)   # models write 2. 5 cm, which is no list's item 2
      | \d{1,9}(?:(?:st|nd|rd|th)\b | [.,]\d{1,9})?
      | \n(?=[ \t\r]{0,8}(?:[A-Z][a-z]|[-•*\n]))      # a new line that is not a wrapped one
    """,
    re.VERBOSE,
)
_BRITISH = re.compile(r"[ao]e(?=..)|(?<=...)our|(?<=...)is(?=e$|ed$|es$|ing$|ation)|(?<=[tb])re(?=s?$)")
_AMERICAN = {"ae": "e", "oe": "e", "our": "or", "is": "iz", "re": "er"}
_PLURAL = re.compile(r"(?<=..)ies$|(?<=ss|ch|sh)es$|(?<=..[^siu])s$|(?<=...a)e$")
_INFLECTION = re.compile(
    r"(?:at)?(?:ion|ed|ing|ive|ory|e)$|(?:ic)?al(?:ly)?$|(?:ment|ness|ity|ous|ly|ic|ar|um|us|is|[aiy])$"
)
_THOUSANDS = re.compile(r",(?=\d{3}$)")

tokens_of = _TOKEN.findall


def spans_of(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _TOKEN.finditer(text)]


def spelling(token: str) -> str:
    """Lower case, American, singular and without accents. It need not be a word, only the same for every form."""
    word = token.lower()
    if not word.isascii() and word.isalpha():
        word = "".join(letter for letter in unicodedata.normalize("NFKD", word) if not unicodedata.combining(letter))
    if len(word) < 4:
        return word
    word = _PLURAL.sub(lambda match: "y" if match[0] == "ies" else "", word)
    return _BRITISH.sub(lambda match: _AMERICAN[match[0]], word)


def stem(word: str) -> str:
    """What "dilated", "dilating" and "dilation" share."""
    shorter = _INFLECTION.sub("", word)
    return shorter if len(shorter) >= 4 else word


def number_of(token: str) -> float:
    return float(_THOUSANDS.sub("", token).replace(",", ".").replace(" ", "").rstrip("stndrh"))
