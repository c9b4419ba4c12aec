"""What papers call the metrics."""

import re
from collections.abc import Iterable

_USUAL = {
    "alignscore": "AlignScore",
    "bertscore": "BERTScore",
    **{f"bleu{order}": f"BLEU-{order}" for order in range(1, 5)},
    "bleurt": "BLEURT",
    "chexbert": "CheXbert F1",
    "chexbert5": "CheXbert-5 F1",
    **{f"chexbert_{kind}": f"CheXbert {kind}" for kind in ("precision", "recall")},
    "cider": "CIDEr",
    "clinical_bleurt": "ClinicalBLEURT",
    "clipscore": "CLIPScore",
    "f1": "F1",
    "f1_secondary": "Secondary F1",
    "facts": "Facts",
    "factuality": "Factuality",
    "findings_f1": "Findings F1",
    **{f"findings_{kind}": f"Findings {kind}" for kind in ("precision", "recall")},
    "judge": "Judge",
    "label_f1": "Label F1",
    **{f"label_{kind}": f"Label {kind}" for kind in ("precision", "recall")},
    "medbertscore": "MedBERTScore",
    "meteor": "METEOR",
    "overall": "Overall",
    "refclipscore": "RefCLIPScore",
    "relevance": "Relevance",
    "rouge1": "ROUGE-1",
    "rouge_l": "ROUGE-L",
    "sembscore": "SembScore",
    "similarity": "Similarity",
    "umls_f1": "UMLS F1",
    "unsupported_findings": "Unsupported findings",
    **{f"wrong_{what}": f"Wrong {what}" for what in ("modality", "region", "side", "negation")},
}


def usual_name(metric: str) -> str:
    """A plug-in's metric keeps its own."""
    return _USUAL.get(metric, metric)


def with_usual_names(text: str, metrics: Iterable[str]) -> str:
    """A name that is also a plain word, such as overall, stays as it is in a sentence."""
    names = {name: usual_name(name) for name in metrics if not (name.isalpha() and usual_name(name).istitle())}
    return re.sub(r"(?<![\w=/|:.-])\w+(?![\w|(=/-]|\.\w)", lambda word: names.get(word[0], word[0]), text)
