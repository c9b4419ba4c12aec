"""The built-in systems. Nothing here imports torch until it is fitted or loaded."""

# ruff: noqa: F401
from .caption_pool import CaptionPool
from .cnn_ffnn import CnnFfnn
from .cnn_model import CnnModel
from .controls import Frequent, Gold, Shuffled
from .ensembles import Intersection, SoftVote, Union, Vote
from .guided import Dmmcs, TuplesDmm
from .image_index import ImageIndex
from .instructblip import InstructBlip
from .instructblip_model import InstructBlipModel
from .knn import Knn
from .retrieval import Consensus, Constant, Nearest
from .rewriter_model import RewriterModel
from .rewriters import Rephraser, Synthesizer
from .tag_statistics import TagStatistics
from .tuning import BestOnValid
from .vlm import Vlm
from .wknn import WeightedKnn
from .word_vectors import WordVectors
