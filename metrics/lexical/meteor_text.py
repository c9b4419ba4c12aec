"""The words that METEOR's option `-norm` makes of a text. The tests compare the two."""

import re

_LETTERS = "A-Za-zÀ-ÖØ-öø-žЀ-ԧꙀ-ꙮ\ua67e-ꚗᴀ-ᵿ"
# In order. A step is passed over if the text lacks its first item, and that is what makes this quick.
_STEPS = [
    (sign, re.compile(pattern), replacement)
    for sign, pattern, replacement in (
        ("", rf"[^0-9{_LETTERS} .'`,\-‘’]", r" \g<0> "),
        ("", r"[\t\n\r\f]", " "),
        ("..", r"\.\.+", r" \g<0> "),
        (",", "([^0-9]),([^0-9])", r"\1 , \2"),
        (",", "([0-9]),([^0-9])", r"\1 , \2"),
        (",", "([^0-9]),([0-9])", r"\1 , \2"),
        ("", "[`‘’]", "'"),
        ("", "[“”]|''", ' " '),
        ("–", "–", "-"),
        ("--", "--", "-"),
        ("-", f"([0-9{_LETTERS}.])-([0-9{_LETTERS}])", r"\1 \2"),
        ("'", f"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        ("'", f"([^0-9{_LETTERS}])'([{_LETTERS}])", r"\1 ' \2"),
        ("'", f"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        ("'", f"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
        ("'", "([0-9])'s", r"\1 's"),
    )
]
_STOPPED = re.compile(r"(?<= )([^ ]*[^ .])\.(?= +([^ ]?))")
_LETTER = re.compile(f"[{_LETTERS}]")
_SPACES = re.compile("[ \xa0\u2000-\u200a\u202f\u205f\u3000]{2,}")
_PLAIN = re.compile("(?:[a-z0-9]+(?: [a-z0-9]+)*)?")
# These keep their full stop.
_ABBREVIATION = re.compile(
    "[A-Z]|v|vs|rev|Adj|Adm|Adv|Asst|Bart|Bldg|Brig|Bros|Capt|Cmdr|Col|Comdr|Con|Corp|Cpl|DR|Drs?|Ens|Gen|Gov|Hon|Hr|"
    "Hosp|Insp|Lt|MM|MRS?|MS|Maj|Messrs|Mlle|Mme|Mrs?|Ms|Msgr|Nos|Nr|Op|Ord|Pfc|Ph|Prof|Pvt|Reps?|Res|Rev|Rt|Sens?|Sfc|"
    "Sgt|Sr|St|Supt|Surg"
)
_BEFORE_A_NUMBER = ("No", "Art", "pp")
_CONTROLS = "".join(map(chr, range(33)))


def normalised(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    text = f" {text} "
    for sign, pattern, replacement in _STEPS:
        if sign in text:
            text = pattern.sub(replacement, text)
    if ". " in text:
        text = _STOPPED.sub(_with_its_full_stop, text)
    return _SPACES.sub(" ", text).strip(_CONTROLS).lower()


def _with_its_full_stop(match: re.Match[str]) -> str:
    word, following = match.groups()
    if "." in word and _LETTER.search(word):
        return word.replace(".", "")
    numbered = word in _BEFORE_A_NUMBER and "0" <= following <= "9"
    abbreviated = numbered or "a" <= following <= "z" or _ABBREVIATION.fullmatch(word)
    return f"{word}." if abbreviated else f"{word} ."
