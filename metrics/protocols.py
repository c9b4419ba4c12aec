"""Which metrics each edition of ImageCLEFmedical Caption, or a field of papers, reports, and with which settings."""

import harness


class Quick(harness.Protocol):
    """Unofficial: a small BERTScore model and the lexical metrics."""

    name = "quick"
    captions = ("bertscore", "rouge1", "bleu1", "cider")
    settings = {"bertscore": {"model": "FacebookAI/roberta-base", "layer": 10}}


class Clef2023(harness.Protocol):
    """ImageCLEFmedical Caption 2023."""

    name = "clef2023"
    captions = ("bertscore", "rouge1", "bleu1", "bleurt", "meteor", "cider", "clipscore")
    settings = {"bleurt": {"model": "lucadiliello/BLEURT-20"}}
    unconfirmed = ("bleurt", "f1_secondary")


class Clef2024(harness.Protocol):
    """ImageCLEFmedical Caption 2024."""

    name = "clef2024"
    captions = (*Clef2023.captions, "refclipscore", "clinical_bleurt", "medbertscore")
    settings = Clef2023.settings
    unconfirmed = ("bleurt",)


class Clef2026(harness.Protocol):
    """ImageCLEFmedical Caption 2026."""

    name = "clef2026"
    captions = (
        *("overall", "relevance", "factuality"),
        *("bertscore", "rouge1", "similarity", "bleurt", "umls_f1", "alignscore"),
    )
    settings = {"bertscore": {"idf": True}, "f1_secondary": {"oct": True}}


class Clef2025(harness.Protocol):
    """ImageCLEFmedical Caption 2025."""

    name = "clef2025"
    captions = Clef2026.captions
    settings = Clef2026.settings | {"relevance": {"bleurt": False}}
    # Their script leaves BLEURT out of relevance, but their leaderboard may have counted it.
    unconfirmed = ("relevance", "overall")


def _coco_settings(tokenizer: str) -> dict[str, dict[str, object]]:
    pooled = ("bleu1", "bleu2", "bleu3", "bleu4", "meteor")
    return {
        name: {"tokenizer": tokenizer, **({"corpus": True} if name in pooled else {})}
        for name in (*pooled, "rouge_l", "cider")
    }


class RocoV2(harness.Protocol):
    """What papers on ROCOv2 report outside the challenge: the COCO caption toolkit's metrics, and BERTScore."""

    name = "rocov2"
    captions = ("bleu4", "bleu3", "bleu2", "bleu1", "rouge_l", "meteor", "cider", "bertscore")
    settings = _coco_settings("coco")


class R2Gen(harness.Protocol):
    """What R2Gen's code prints for IU X-Ray and MIMIC-CXR: the COCO scorers, on text that is tokenized already."""

    name = "r2gen"
    captions = ("bleu4", "bleu3", "bleu2", "bleu1", "meteor", "rouge_l")
    settings = _coco_settings("none")


class R2GenRaw(harness.Protocol):
    """r2gen for raw reports, which it first cleans as R2Gen does."""

    name = "r2gen_raw"
    captions = R2Gen.captions
    settings = _coco_settings("r2gen")


class R2GenStops(harness.Protocol):
    """r2gen for papers that only put a space before each full stop, such as MLRG."""

    name = "r2gen_stops"
    captions = R2Gen.captions
    settings = _coco_settings("stops")


class Reports(harness.Protocol):
    """Chest reports, ranked by their findings, so that a constant normal report cannot win."""

    name = "reports"
    captions = ("findings_f1", "facts", "bleu4", "rouge_l", "chexbert")
    settings = R2GenRaw.settings
