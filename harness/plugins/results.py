"""Checking what a system's `predict`, or a user's function, returned."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Real

from ..data.dataset import Dataset
from ..data.files.values import CUI
from ..errors import InputError
from ..limits import MAX_CAPTION_CHARACTERS, MAX_CONCEPTS
from .base import Task
from .blame import place_of
from .system import Part, Prediction

THRESHOLD = 0.5
_MANY = 5
_EXPECTED = 'a caption, a list of concepts such as ["C0040405"], or their probabilities as in {"C0040405": 0.9}'


def from_probabilities(probabilities: Mapping[str, float], threshold: float = THRESHOLD) -> Prediction:
    """The concepts that reach the threshold, likeliest first, with every concept's probability."""
    try:
        confidence = {concept: float(value) for concept, value in probabilities.items()}
    except (TypeError, ValueError):
        raise TypeError(f"a dictionary with the keys {list(probabilities)[:3]} is none of: {_EXPECTED}") from None
    if wrong := [concept for concept, value in confidence.items() if not 0 <= value <= 1]:
        raise ValueError(f"{wrong[0]} has {confidence[wrong[0]]:g}, which is no probability. Apply a sigmoid to logits")
    ranked = sorted(confidence, key=confidence.__getitem__, reverse=True)
    return Prediction([concept for concept in ranked if confidence[concept] >= threshold], confidence)


def with_threshold(results: object, threshold: float) -> object:
    """The results, with probabilities turned into concepts. Whatever is wrong is left for `checked_predictions`."""
    with suppress(TypeError, ValueError):
        if isinstance(results, list | tuple):
            return [from_probabilities(each, threshold) if isinstance(each, Mapping) else each for each in results]
    return results


def task_of(results: object) -> Task:
    """The task that a function's results are for, by the first of them."""
    first = next(iter(results), None) if isinstance(results, Iterable) else None
    value = first.value if isinstance(first, Prediction) else first
    # A tagger that returns "C0040405" for a list is told so, and not scored as a captioner.
    return "captions" if isinstance(value, str) and not all(map(CUI.fullmatch, value.split(";"))) else "concepts"


def checked_predictions(
    cls: type[Part], task: str | None, results: object, ids: tuple[str, ...], spell: Callable[[str], str] = str.upper
) -> list[Prediction]:
    """What `predict` returned as predictions, or a refusal that says what was expected.

    `spell` gives a concept as the dataset writes it.
    """

    def refusal(problem: str) -> InputError:
        return InputError(f"{place_of(cls, 'predict')}: {cls.name} {problem}.")

    if isinstance(results, str | Mapping) or not isinstance(results, Iterable):
        raise refusal(f"returned a {type(results).__name__}. Return a list with one result an image: {_EXPECTED}")
    results = list(results)
    if len(results) != len(ids):
        raise refusal(f"returned {len(results)} results for {len(ids)} images. Return one an image, in order")
    predictions = []
    for image_id, result in zip(ids, results, strict=True):
        try:
            given = _as_prediction(result, task)
            predictions.append(
                Prediction(
                    _caption(given.value) if task == "captions" else _concepts(given.value, spell),
                    {spell(str(cui).strip()): _finite(value) for cui, value in given.confidence.items()},
                    [_caption(caption) for caption in given.alternatives],
                    {str(name): _finite(value) for name, value in given.stats.items()},
                )
            )
        except (TypeError, ValueError, AttributeError) as error:
            raise refusal(f"returned a wrong result for {image_id}: {error}") from None
    return predictions


def _as_prediction(result: object, task: str | None) -> Prediction:
    if isinstance(result, Mapping) and task == "concepts":
        return from_probabilities(result)
    if isinstance(result, Real | None) or "float" in str(getattr(result, "dtype", "")):
        raise TypeError(f"a {type(result).__name__} is none of: {_EXPECTED}")
    return result if isinstance(result, Prediction) else Prediction(result)


def stray_concept(cls: type[Part], predictions: list[Prediction], dataset: Dataset) -> str | None:
    """A warning of a concept that no gold label can equal."""
    if not dataset.free_labels:
        odd = non_cuis(cls, predictions, lambda: dataset.concept_names)
        problem = "no CUI. It counts as wrong, and cannot be submitted"
    else:
        odd = [label for each in predictions for label in each.value if label not in dataset.concept_names]
        problem = f"no label of {dataset.name}. It counts as wrong. In fit, data.names lists the labels"
    return f"{cls.name} returned {odd[0]!r}, which is {problem}." if odd else None


def non_cuis(cls: type[Part], predictions: list[Prediction], names: Callable[[], Mapping[str, str]]) -> list[str]:
    """The concepts that no gold label can equal. Raises where they are the rule and not a stray one."""
    concepts = [concept for prediction in predictions for concept in prediction.value]
    odd = [concept for concept in concepts if not CUI.fullmatch(concept)]
    if 2 * len(odd) > len(concepts):
        by_name = {name.upper(): cui for cui, name in names().items()}
        named = next((concept for concept in odd if concept in by_name), None)
        if named or len(odd) >= _MANY:
            remedy = f"its CUI, {by_name[named]}" if named else 'CUIs such as "C0040405"'
            raise InputError(
                f"{place_of(cls, 'predict')}: {cls.name} returned {named or odd[0]!r}, which is no CUI and would "
                f"always count as wrong. Return {remedy}. In fit, data.names maps each CUI to its name."
            )
    return odd


def _caption(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a caption must be a string, not a {type(value).__name__}")
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise ValueError(f"a caption may have at most {MAX_CAPTION_CHARACTERS:,} characters")
    value.encode()  # refuses half a surrogate pair, which no file could hold
    return str(value)


def _concepts(value: object, spell: Callable[[str], str]) -> list[str]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f'concepts must be a list such as ["C0040405"], not a {type(value).__name__}')
    members = list(value)
    for member in members:
        if not isinstance(member, str) or not member.strip() or ";" in member:
            raise TypeError(f'each concept must be one CUI such as "C0040405", or one label, not {member!r}')
    concepts = list(dict.fromkeys(spell(member.strip()) for member in members))
    if len(concepts) > MAX_CONCEPTS:
        raise ValueError(f"{len(concepts)} concepts are more than the {MAX_CONCEPTS} that an image may have")
    return sorted(concepts) if isinstance(value, set | frozenset) else concepts


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return float(value)
