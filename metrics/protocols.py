"""Which metrics each edition of ImageCLEFmedical Caption reports, and with which settings."""

import harness


class Quick(harness.Protocol):
    """Unofficial: a small BERTScore model and the lexical metrics."""

    name = "quick"
    captions = ("bertscore", "rouge1", "bleu1", "cider")
    settings = {"bertscore": {"model": "FacebookAI/roberta-base", "layer": 10}}


class Clef2024(harness.Protocol):
    """ImageCLEFmedical Caption 2024."""

    name = "clef2024"
    captions = ("bertscore", "rouge1", "bleu1", "cider")
