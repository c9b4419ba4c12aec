"""What a column's name says of it."""

import re
from functools import lru_cache

ID_NAMES = [
    "id",
    "imageid",
    "imgid",
    "image",
    "img",
    "imagename",
    "imagefile",
    "imagepath",
    "imageindex",
    "filename",
    "file",
    "figureid",
    "ids",
    "name",
    "questionid",
]
FURTHER_ID_NAMES = ["customid", "dicomid", "studyid", "caseid", "examid", "sampleid", "uid", "filepath", "path"]
FURTHER_ID_NAMES += ["study", "reportid", "accession", "accessionnumber"]
"""These may also name what several images share, so they count only where none of the above does."""
SPLIT_NAMES = ("split", "subset", "partition", "set")
VALUE_NAMES = {
    "captions": "caption captions predictedcaption generatedcaption predcaption text",
    "concepts": "cuis cui concepts concept conceptids predictedcuis predictedconcepts predcuis tags findinglabels",
    None: "prediction predictions predicted pred generated hypothesis candidate output value labels",
}
MODEL_INPUT = re.compile(
    "(ref|reference|gold|groundtruth|gt|target|true|truth|actual)(caption|text|cui|concept|label|report)?s?"
    "|prompt|question|instruction|messages|conversations?"
)
ABOUT_THE_ROW = re.compile(
    "(note|comment|error)s?|split|model(id|name)?|system|source|modality|metadata|answerid|status|licen[cs]e|attribution"
    "|date|time|timestamp|created(at)?|(finish|stop|done)reason|reasoning(content)?|thinking"
)

_GOLD = "(ref|reference|gold|goldstandard|groundtruth|gts?|target|true|truth|actual|expected)"
_THING = "(caption|text|cui|concept|label|tag|report|finding|impression|answer|output|response|sentence)"
_REFERENCE = re.compile(rf"({_GOLD}{_THING}?s?|{_THING}s?{_GOLD})\d*")
_PREDICTION = re.compile(r"pred(s|ict|icted|ictions?)?|gen(erated|erations?)?|hyps?|hypothes[ie]s|cand(idates?)?")
_MODELS = re.compile(f"(model|system){_THING}s?")
_INPUT = re.compile("(prompt|question|instruction|query|input|message)s?")
_DETAIL = re.compile(
    "licen[cs]e|copyright|rights|attribution|credit|authors?|title|journal|citation|url|link|doi|pmcid|pmid|path|view"
)
_LABELS = re.compile(
    r"(section|image|figure|radiology|full|original)?"
    r"(captions?|reports?|findings|(findings(and)?)?impressions?|cuis?|concepts?|conceptids|findinglabels)"
    r"(text|section)?\d*"
)
_VAGUE = re.compile(rf"{_THING}s?\d*|completion|value|targets?|actual|true|expected")
_PATIENT = re.compile(
    "(anon|anonymous|anonymi[sz]ed|deid|deidentified|hashed|pseudo)?"
    "((patient|subject|participant|person|pat|pt|subj)(id|uid|identifier|no|nr|num|number|key|code|name|hash|mrn)"
    "|patients?|participant|mrn(id|hash|no|number)?|pid|empi|(medicalrecord|medrec|nhs|hospital)(number|num|no))"
)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def plain_name(name: str) -> str:
    """In lower case, without spaces and punctuation."""
    return _plain(name[:100])


def words_of(name: str) -> list[str]:
    """The words of patient_id, PatientID or "Patient ID", in lower case."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[:100])]


def names_patients(name: str) -> bool:
    return bool(_PATIENT.fullmatch(plain_name(name)))


def role_of(name: str) -> str | None:
    """What a column of a gold file says that it holds. None for a name that we do not know.

    reference: the gold, as `ref` or `gt_caption`. labels: captions or concepts, as `Caption` or `findings`.
    vague: some text, as `text` or `answer`. Or else prediction, input (of a model), or detail (of the row).
    """
    plain, words = plain_name(name), words_of(name)
    if _VAGUE.fullmatch(plain) and not _LABELS.fullmatch(plain):
        return "vague"
    if _REFERENCE.fullmatch(plain):
        return "reference"
    if any(re.fullmatch(f"{_GOLD}s?", word) for word in words):
        return "vague"
    stem = re.sub(rf"{_THING}s?\d*$", "", plain)
    if _MODELS.fullmatch(plain) or any(map(_PREDICTION.fullmatch, [stem, *words])):
        return "prediction"
    if any(map(_INPUT.fullmatch, [stem, *words[-1:]])):
        return "input"
    if _LABELS.fullmatch(plain):
        return "labels"
    is_detail = ABOUT_THE_ROW.fullmatch(plain) or any(map(_DETAIL.fullmatch, [plain, *words[:1], *words[-1:]]))
    return "detail" if (is_detail and "caption" not in plain) or plain in (*ID_NAMES, *SPLIT_NAMES) else None


@lru_cache(maxsize=4096)
def names_text(name: str) -> bool:
    """Whether programs give this name to a gold or a predicted value. An id such as pred_17 is no such name."""
    plain = plain_name(name)
    stem = re.sub(f"{_THING}s?$", "", plain)
    is_known = any(pattern.fullmatch(plain) for pattern in (_REFERENCE, _LABELS, _VAGUE)) or _PREDICTION.fullmatch(stem)
    return bool(is_known) and plain.isalpha()
