"""The built-in metrics and protocols. Every class imported here is registered."""

from .bertscore import BertScore
from .cider import Cider
from .concepts import F1, SecondaryF1
from .protocols import Clef2024, Quick
from .unigrams import Bleu1, Rouge1

__all__ = ["F1", "BertScore", "Bleu1", "Cider", "Clef2024", "Quick", "Rouge1", "SecondaryF1"]
