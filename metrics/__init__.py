"""The built-in metrics and protocols. Every class imported here is registered."""

# ruff: noqa: F401
from .alignscore import AlignScore
from .bertscore import BertScore
from .bleurt import Bleurt, ClinicalBleurt
from .cider import Cider
from .clipscore import ClipScore, RefClipScore
from .composite import Factuality, Overall, Relevance
from .concepts import F1, SecondaryF1
from .evaluate_library import Evaluate
from .meteor import Meteor
from .protocols import Clef2023, Clef2024, Clef2025, Clef2026, Quick
from .similarity import Similarity
from .umls import MedBertScore, UmlsF1
from .unigrams import Bleu1, Rouge1
