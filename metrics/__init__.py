"""The built-in metrics and protocols. Every class imported here is registered."""

# ruff: noqa: F401
from .clinical.facts import Clinical, Facts, UnsupportedFindings, WrongModality, WrongNegation, WrongRegion, WrongSide
from .composite import Factuality, Overall, Relevance
from .concepts import F1, SecondaryF1
from .evaluate_library import Evaluate
from .factuality.alignscore import AlignScore
from .factuality.judge import Judge
from .factuality.umls import MedBertScore, UmlsF1
from .labels.chexbert import CheXbert, CheXbert5, CheXbertPrecision, CheXbertRecall, SembScore
from .labels.concepts import LabelF1, LabelPrecision, LabelRecall
from .labels.findings import FindingsF1, FindingsPrecision, FindingsRecall
from .lexical.bleu import Bleu2, Bleu3, Bleu4
from .lexical.cider import Cider
from .lexical.meteor import Meteor
from .lexical.rouge_l import RougeL
from .lexical.unigrams import Bleu1, Rouge1
from .protocols import Clef2023, Clef2024, Clef2025, Clef2026, Quick, R2Gen, R2GenRaw, R2GenStops, Reports, RocoV2
from .semantic.bertscore import BertScore
from .semantic.bleurt import Bleurt, ClinicalBleurt
from .visual.clipscore import ClipScore, RefClipScore
from .visual.similarity import Similarity
