"""The built-in systems. Nothing here imports torch until it is fitted or loaded."""

# ruff: noqa: F401
from .captioners.best_on_valid import BestOnValid
from .captioners.dmm import Dmmcs, TuplesDmm
from .captioners.fuse import Fuse
from .captioners.instructblip import InstructBlip
from .captioners.proposals import Proposals
from .captioners.rerank import Rerank
from .captioners.retrieval import Consensus, Constant, Nearest
from .captioners.rewriters import Rephraser, Synthesizer
from .captioners.served import Served
from .captioners.vlm import Vlm
from .models.cnn.part import CnnModel
from .models.instructblip.part import InstructBlipModel
from .models.rewriter import RewriterModel
from .models.vlm.part import VlmModel
from .neighbours.caption_pool import CaptionPool
from .neighbours.image_index import ImageIndex
from .prompts.tags import PromptTags
from .taggers.cnn_ffnn import CnnFfnn
from .taggers.controls import Frequent, Gold, Noisy, Shuffled
from .taggers.ensembles import Intersection, SoftVote, Union, Vote
from .taggers.knn import Knn
from .taggers.wknn import WeightedKnn
from .tags.statistics import TagStatistics
from .tags.tuples import TupleStatistics
from .tags.word_vectors import WordVectors
from .tags.wordings import TagWordings
