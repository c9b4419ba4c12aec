"""The base classes of systems."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from ..data.images import Images
from ..data.split import Split, Training
from .base import Plugin, Task
from .options import role_of

P = TypeVar("P", bound="Part")
State = TypeVar("State", covariant=True)


@dataclass(frozen=True)
class Prediction:
    """A caption or a list of CUIs, with whatever else a system knows about it."""

    value: Any
    """The caption as a string, or the concepts as a list of strings."""
    confidence: Mapping[str, float] = field(default_factory=dict)
    """A probability for each likely concept, chosen or not."""
    alternatives: Sequence[str] = ()
    """Other captions that the system considered, best first."""
    stats: Mapping[str, float] = field(default_factory=dict)
    """Numbers whose means over the images are reported with the run."""


@dataclass(frozen=True)
class Prompt:
    """What `model.generate(**inputs)` needs to caption a batch. Guided decoding searches from it."""

    model: Any
    tokenizer: Any
    inputs: Mapping[str, Any]
    beams: int = 5
    min_tokens: int = 5
    max_tokens: int = 120
    length_penalty: float = 1.0
    no_repeat_ngram: int = 0


class Dependency(Protocol):
    """A part, as the systems that build on it see it. In `check` it is not fitted yet, and has only the first two."""

    @property
    def key(self) -> str: ...

    @property
    def plugin(self) -> type["Part"]: ...

    @property
    def model(self) -> Any:
        """The loaded part."""

    def model_as(self, kind: type[P]) -> P:
        """The loaded part, with its class for an editor and a type checker."""

    def predict(self, images: Images, *others: "Dependency") -> list[Prediction]:
        """Its predictions, made once and saved. Those of `others` are made too, sharing what work they can."""


class _Fits(Protocol[State]):
    def fit(self, data: Training, /) -> State: ...


class Part(Plugin):
    """Something that is fitted once and shared, such as a model's weights. Taggers and captioners are parts too."""

    task: ClassVar[Task | None] = None
    paper: ClassVar[Mapping[str, Any]] = {}
    """The defaults that differ under `--models paper`."""
    oracle: ClassVar[bool] = False
    """Whether it may call `gold`. Every run that builds on an oracle is marked."""
    distributed: ClassVar[bool] = False
    """Whether every process of `accelerate launch` enters `fit` together."""
    batch_size: ClassVar[int] = 32
    needs_images: ClassVar[bool] = True
    """Set it to False where only the images' ids are used. It then also runs on a dataset that has only labels."""
    stats_parts: ClassVar[Sequence[str]] = ()
    """The entries of `builds_on` that only its `stats` depend on. They are no part of its key."""
    is_cached: ClassVar[bool] = False
    """For a table that is quick to fit: it is kept with the caches, and made again without a word."""

    if TYPE_CHECKING:

        @property
        def state(self: _Fits[State]) -> State:
            """What `fit` returned."""

        @state.setter
        def state(self, value: object) -> None: ...

    folder: Path
    """Where `fit` may write files for `load`."""
    scratch: Path
    """For `fit`'s checkpoints. It survives an interruption, and is deleted once the fitted part is stored."""
    parts: Mapping[str, Dependency]
    """For each entry of `builds_on`: `.predict(images)` gives its predictions, and `.model` the loaded part."""
    key: str
    """Changes whenever the code, the options, the parts or the training data do."""
    checkpoint_digests: dict[str, Any]
    """The content digest of each `Checkpoint` option, for cache keys."""
    source_digest: str
    """Changes with the declared version, or without one with the source. For cache keys."""
    _gold: Callable[[Images], Split]

    def builds_on(self) -> dict[str, str]:
        """The parts that it needs, as expressions by name. By default, its `TaggerRef` and `CaptionerRef` options."""
        needed = {}
        for name, info in self.Options.model_fields.items():
            value = getattr(self.options, name)
            if value is None or role_of(info) not in ("concepts", "captions"):
                continue
            if isinstance(value, str):
                needed[name] = value
            else:
                needed.update({f"{name}.{index}": member for index, member in enumerate(value)})
        return needed

    def learns_from(self) -> Sequence[str]:
        """The data that `fit` may read. Only a change to these refits it.

        "images", "captions" and "concepts" mean both `train` and `valid`, and "train.captions" means one of them.
        "names" is the concept names. Reading "dev.…" bars the system from every split but `test`.
        """
        return ("images", "captions", "concepts", "names") if has_fit(type(self)) else ()

    def uses_seed(self) -> bool:
        """Whether its option `seed` changes its results, so that `--seeds` should give it others."""
        return not has_fit(type(self)) or bool(self.learns_from())

    def corrections(self) -> Sequence[str]:
        """A fixed name for each mended fault that gave wrong results under these very options.

        Each changes the key, as a raised version would, while other options keep their stored work.
        """
        return ()

    def fit(self, data: Training) -> Any:
        """Learn, and return JSON values, or a dictionary of those and numpy arrays, to be kept as `self.state`."""

    def load(self) -> None:
        """Get ready to predict. It runs on a fresh instance, with `state` and `folder` as `fit` left them."""

    def gold(self, images: Images) -> Split:
        """The gold labels of these images. Only for an oracle."""
        return self._gold(images)


class System(Part):
    """A part that predicts. Subclass `Tagger` or `Captioner`."""

    def predict(self, images: Images) -> Sequence[Any]:
        """One result an image, in order: a caption, a list of CUIs, or either in a `Prediction`."""
        raise NotImplementedError(f"{type(self).__name__} needs a predict method")

    def shares_work(self) -> Hashable | None:
        """Systems that give equal values here go to one `predict_together` call. It runs before `load`."""
        return None

    def predict_together(self, systems: Sequence[Any], images: Images) -> Sequence[Sequence[Any]]:
        """What `predict` would give for each of `systems`, of which this one is the first."""
        return [system.predict(images) for system in systems]


class Tagger(System):
    """Predicts a list of CUIs for each image."""

    task = "concepts"


class Captioner(System):
    """Predicts a caption for each image."""

    task = "captions"

    def prompt(self, images: Images) -> Prompt:
        """Define this to let `dmmcs` and `tuples_dmm` guide your transformers model."""
        raise NotImplementedError(f"{type(self).__name__} has no prompt method, so it cannot be guided")


def has_fit(cls: type[Part]) -> bool:
    """Whether the class, or a base of it, defines `fit`."""
    return cls.fit is not Part.fit


def give_gold(part: Part, gold: Callable[[Images], Split]) -> None:
    """Tell a part where its `gold` method finds the labels."""
    part._gold = gold
