"""Systems made of what people have: a function, a callable object, a pipeline, or an instance of a plug-in class.

Each becomes a small class, which is then planned, run and stored like any other system.
"""

import math
import os
import re
import traceback
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial, partialmethod
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from ..data.images import Images
from ..errors import HarnessError, InputError, suggest
from ..memory import is_out_of_memory
from .blame import blame
from .callers_state import inference
from .identity.reachable import PLAIN, Walk, is_network
from .loading import load_file
from .options import Options as BaseOptions
from .results import THRESHOLD, task_of, with_threshold
from .system import Part, System

if TYPE_CHECKING:
    from PIL import Image

_IN_A_FILE = re.compile(r"(.+\.py):([\w.]+)")
_MOST_THREADS = 4
_FEW_PIXELS = 128 * 128
CHAT_PROMPT = "Write a caption for this radiology image."


class Given:
    """The user's object behind such a class."""

    def __init__(self, source: Any, is_function: bool, is_in_memory: bool = True) -> None:
        self.source, self.is_function, self.is_in_memory = source, is_function, is_in_memory
        self.first_batch: dict[object, Any] = {}
        """What the function returned when it was called to find its task, until the run asks for that batch."""

    @cached_property
    def networks(self) -> list[Any]:
        """The torch modules that it can reach."""
        if self.is_function:
            walk, roots = Walk(thorough=False), [self.source]
        else:
            cls = type(self.source)
            walk, roots = Walk([cls, self.source], thorough=False), [self.source, cls.predict]
        reached = [value for _, value in walk.starting_at(("", root) for root in roots) if not isinstance(value, PLAIN)]
        if any(isinstance(value, FunctionType) and "torch" in value.__code__.co_names for value in reached):
            # A function that imports it itself would otherwise make its first call with gradients.
            with suppress(ImportError):
                import_module("torch")
        return list(filter(is_network, reached))


def given_of(cls: type) -> Given | None:
    """The object that the class was made for. None for an ordinary plug-in."""
    return vars(cls).get("_given")


def is_held_in_memory(cls: type) -> bool:
    """Whether it exists only in the calling process, so that no command can make it again."""
    given = given_of(cls)
    return given is not None and given.is_in_memory


class FunctionFailed(HarnessError):
    """The user's function raised the exception that is this one's cause."""


class Batch(list["Image.Image"]):
    """What a function is called with: a list of Pillow images that also has their `ids`, and a study's `views`."""

    def __init__(self, images: Images) -> None:
        super().__init__(_opened(images))
        self.ids, self.views = images.ids, images.views


def _opened(images: Images) -> list["Image.Image"]:
    """Pillow decodes outside the interpreter's lock, so threads pay for all but the smallest pictures."""
    first, rest = images[0], images[1:]
    threads = min(_MOST_THREADS, os.cpu_count() or 1, len(rest))
    if threads < 2 or first.width * first.height < _FEW_PIXELS:
        return [first, *rest]
    size = math.ceil(len(rest) / threads)
    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(lambda start: list(rest[start : start + size]), range(0, len(rest), size))
        return [first, *(image for share in shares for image in share)]


class FunctionSystem(System):
    """A function from a list of Pillow images to captions, to lists of concepts, or to their probabilities."""

    _given: ClassVar[Given]

    class Options(BaseOptions):
        threshold: float = Field(THRESHOLD, ge=0, le=1)
        """Where the function returns probabilities, the least at which a concept is predicted."""

    def predict(self, images: Images) -> Any:
        key = images.split, images.ids
        results = self._given.first_batch.pop(key) if key in self._given.first_batch else self.call(images)
        return with_threshold(results, self.options.threshold)

    @classmethod
    def call(cls, images: Images, function: Callable[[Batch], Any] | None = None) -> Any:
        """What the user's function, or `function` in its place, returns for these images."""
        batch = Batch(images)
        try:
            results = (function or cls._given.source)(batch)
            # A generator would run later, outside this block.
            return list(results) if hasattr(results, "__next__") else results
        except Exception as error:
            if is_out_of_memory(error):
                raise
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            if error.__traceback__ is None and isinstance(error, TypeError):
                raise InputError(f"{cls.name} must take one argument, a list of Pillow images: {error}") from None
            raise FunctionFailed(f"{cls.name} failed.\n{''.join(traceback.format_exception(error)).strip()}") from error


class PipelineSystem(FunctionSystem):
    """A transformers pipeline that writes text for an image."""

    task = "captions"

    class Options(BaseOptions):
        prompt: str | None = None
        """What a chat model is asked, or what another model's caption continues."""

    def predict(self, images: Images) -> Any:
        return self.call(images, partial(_captions_from, self._given.source, self.options.prompt))


def _captions_from(pipeline: Any, prompt: str | None, images: Sequence["Image.Image"]) -> list[str]:
    if getattr(pipeline.processor, "chat_template", None):
        question = {"type": "text", "text": prompt or CHAT_PROMPT}
        chats = [[{"role": "user", "content": [{"type": "image", "image": image}, question]}] for image in images]
        replies = pipeline(text=chats, return_full_text=False)
    elif prompt:
        replies = [pipeline(images=image, text=prompt) for image in images]
    else:
        # The pipeline insists on text, and even an empty one ends in a separator, after which GIT writes nonsense.
        inputs = pipeline.processor(images=list(images), return_tensors="pt").to(pipeline.device, pipeline.dtype)
        settings = pipeline._prepare_generate_kwargs(pipeline._forward_params.get("generate_kwargs", {}))
        tokens = pipeline.model.generate(**inputs, **settings)
        return [text.strip() for text in pipeline.processor.batch_decode(tokens, skip_special_tokens=True)]
    return [reply[0]["generated_text"].strip() for reply in replies]


def system_for(source: object, name: str | None, taken: Container[str]) -> type[System]:
    """The system for an object in memory. A `name` keeps it apart from other objects of its kind."""
    base: Any
    members: dict[str, object]
    if isinstance(source, System):
        cls = type(source)
        base, default_name = cls, getattr(cls, "name", cls.__name__)
        members = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
        members |= {"_given": (given := Given(source, is_function=False)), "__init__": partialmethod(_copy_of, given)}
    elif callable(source):
        base, default_name = _base_for(source), _name_of(source)
        # It is in no file. A version keeps its key still, and its predictions tell its runs apart.
        members = {"__module__": "<memory>", "__qualname__": "evaluate", "version": "1"}
        members |= {"_given": Given(source, is_function=True)}
    else:
        raise InputError(
            f"A {type(source).__name__} cannot be evaluated. Give a system's name, a function from a list of images "
            "to predictions, a transformers pipeline, or a plug-in. For predictions that you have, use harness.score."
        )
    word = re.sub(r"\W|^(?=\d)", "_", str(name or default_name), flags=re.ASCII)
    while word in taken:
        word += "_"
    return type(base)(word, (base,), members | {"name": word})


def _copy_of(instance: Part, given: Given) -> None:
    vars(instance).update(vars(given.source))


def options_of(source: object) -> Mapping[str, object]:
    """Those that the user set on an instance."""
    options = vars(source).get("options") if isinstance(source, Part) else None
    return {} if options is None else {name: [value] for name, value in dict(options).items()}


def function_in_file(text: str) -> type[System] | None:
    """The system for text such as my_model.py:predict. None for other text."""
    if not (match := _IN_A_FILE.fullmatch(text)):
        return None
    path = Path(match[1]).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{match[1]} does not exist. Check the path in {text}.")
    source = module = load_file(path)
    for word in match[2].split("."):
        if not hasattr(source, word):
            raise InputError(f"{match[1]} has no {match[2]}. {suggest(word, _callables_in(source))}")
        source = getattr(source, word)
    if isinstance(source, Part) or (isinstance(source, type) and issubclass(source, Part)):
        raise InputError(f"{text} is a plug-in. Give --system {getattr(source, 'name', 'NAME')} --plugin {match[1]}")
    if isinstance(source, type) or not callable(source):
        raise InputError(f"{text} is no function. Name one that takes a list of images and returns predictions.")
    members = {"name": text, "__module__": module.__name__, "_given": Given(source, True, is_in_memory=False)}
    return type(match[2], (_base_for(source),), members)


def find_task(cls: type[System], images: Images) -> None:
    """Set a function's task by what it returns for these images, which are then not predicted again."""
    given = given_of(cls)
    assert given and issubclass(cls, FunctionSystem)
    with inference(given.networks), blame(cls, "predict"):
        results = given.first_batch[images.split, images.ids] = cls.call(images)
    cls.task = task_of(results)


def _base_for(function: object) -> type[FunctionSystem]:
    kinds = {base.__name__ for base in type(function).__mro__ if base.__module__.startswith("transformers.")}
    if "Pipeline" in kinds and "ImageTextToTextPipeline" not in kinds:
        raise InputError(
            f"A {type(function).__name__} writes no captions. Give an image-text-to-text pipeline, or call this one "
            "in a function that returns captions or concepts."
        )
    return PipelineSystem if "Pipeline" in kinds else FunctionSystem


def _name_of(function: Any) -> str:
    function = function.func if isinstance(function, partial) else function
    if folder := getattr(getattr(function, "model", None), "name_or_path", None):
        return Path(folder).name
    name = getattr(function, "__name__", type(function).__name__)
    return "function" if name == "<lambda>" else name


def _callables_in(holder: object) -> Iterable[str]:
    return [name for name, value in vars(holder).items() if callable(value) and not name.startswith("_")]
