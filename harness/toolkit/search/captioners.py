"""What the captioners that run a beam search have in common."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import Field, model_validator

from ...data.images import Images
from ...errors import InputError
from ...plugins.blame import blame
from ...plugins.options import Added, CaptionerRef
from ...plugins.options import Options as BaseOptions
from ...plugins.system import Captioner, Prediction, Prompt
from .penalties import Guide, Penalty, PhrasePenalty, TargetPenalty, Wanted, share_said

Made = TypeVar("Made")


class SearchOptions(BaseOptions):
    """The options of a beam search. `search` makes the `Prompt` that has them."""

    beams: int = Field(5, ge=1, le=100)
    min_tokens: int = Field(5, ge=0)
    max_tokens: int = Field(120, ge=1, le=2000)
    length_penalty: float = Field(1.0, ge=-10, le=10)
    """A caption's log-probability is divided by its length to this power. More makes captions longer."""
    no_repeat_ngram: int = Field(3, ge=0)
    """Forbid a run of this many tokens to occur twice, or small models loop. 0 forbids nothing, as in the papers."""
    temperature: Annotated[float, Added(0.0)] = Field(0.0, ge=0, le=100)
    """Above 0, draw one caption at this temperature, in place of the beam search. Such a captioner cannot be guided."""
    top_p: Annotated[float, Added(1.0)] = Field(1.0, gt=0, le=1)
    """Draw only among the likeliest tokens that together have this probability."""
    sample_seed: Annotated[int, Added(0)] = Field(0, ge=0, lt=2**32)
    """With an image's content, it decides that image's draws."""

    @model_validator(mode="after")
    def _lengths_in_order(self) -> Self:
        if self.min_tokens > self.max_tokens:
            raise ValueError("min_tokens cannot exceed max_tokens")
        return self

    @model_validator(mode="after")
    def _samples_if_told_how(self) -> Self:
        if not self.temperature and (self.top_p < 1 or self.sample_seed):
            raise ValueError("top_p and sample_seed are for sampling, so give a temperature above 0 too")
        return self

    def search(self, model: Any, tokenizer: Any, inputs: Mapping[str, Any]) -> Prompt:
        from .sampling import SampledPrompt

        kind = SampledPrompt if self.temperature else Prompt
        names = {field.name for field in fields(kind)} & SearchOptions.model_fields.keys()
        return kind(model, tokenizer, inputs, **self.model_dump(include=names))


class Searching(Captioner):
    """A captioner that defines only `prompt`. It and all the guided systems on top of it share one search."""

    def captioner(self) -> Captioner:
        return self

    def shares_work(self) -> Hashable:
        return "search", self.key

    def predict(self, images: Images) -> Sequence[Prediction]:
        return self.predict_together([self], images)[0]

    def predict_together(self, systems: Sequence["Searching"], images: Images) -> list[list[Prediction]]:
        from .batch import caption
        from .sampling import SampledPrompt

        shared = _Shared(images)
        guides = [system._guide_from(shared) if isinstance(system, _Steered) else None for system in systems]
        prompt = self.captioner().prompt(images)
        # The plain search runs beside the guided ones, which report what they changed.
        lanes = guides if None in guides else [*guides, None]
        runs = caption(prompt, lanes, images.digests if isinstance(prompt, SampledPrompt) else ())
        plain = runs[lanes.index(None)]
        return [
            list(map(_compared, run, plain, shared.phrases(system).wanted)) if isinstance(system, _Steered) else run
            for system, run in zip(systems, runs, strict=False)
        ]


def _compared(guided: Prediction, plain: Prediction, wanted: Sequence[Wanted]) -> Prediction:
    stats = {**guided.stats, "changed": float(guided.value != plain.value)}
    if wanted:
        stats |= {"tags_said": share_said(wanted, guided.value), "plain_tags_said": share_said(wanted, plain.value)}
    return replace(guided, stats=stats)


class _Steered(Searching):
    """Another captioner's beam search, under guidance of some strength."""

    _strength_option: ClassVar[str]

    def _guide_from(self, shared: "_Shared") -> Guide:
        raise NotImplementedError

    def phrases_wanted(self, images: Images) -> Sequence[Sequence[Wanted]]:
        """For each image, what its caption should say. A run reports the share that it does say as `tags_said`."""
        return [()] * len(images)

    def check(self) -> None:
        undefined = Captioner.prompt
        if getattr(self.parts["captioner"].plugin, "prompt", undefined) is undefined:
            raise InputError(
                f"{dict(self.options)['captioner']} cannot be guided. Use instructblip, synthesizer, rephraser, vlm, "
                "or a captioner with a prompt method."
            )

    def shares_work(self) -> Hashable:
        return "search", self.parts["captioner"].key

    def captioner(self) -> Captioner:
        return self.parts["captioner"].model


class Guided(_Steered):
    """Another captioner's beam search, steered by the `penalty` that a subclass defines."""

    _strength_option = "alpha"

    class Options(BaseOptions):
        alpha: float = Field(0.2, ge=0, le=1)
        """The weight of the penalty, from 0 (plain beam search) to 1."""
        scoring: Literal["paper", "cumulative"] = "paper"
        """Rank by the whole candidate's penalty, or add the penalty up over the steps, which is much stronger."""
        captioner: CaptionerRef = "instructblip"
        """The model to guide, with its beams and lengths."""

    def penalty(self, images: Images) -> Penalty:
        """A function `(image, words) -> float` for this batch, or a `TargetPenalty`. Lower is better.

        `image` is a position in `images`. `words` are a candidate's so far, as `words_of` gives them, and the last may
        be unfinished. Runs that differ only in α share one penalty, so it must not depend on α.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a penalty method")

    def weight(self) -> float:
        """α, for a subclass that tunes it."""
        return self.options.alpha

    def check(self) -> None:
        if self.options.scoring == "cumulative" and self.options.alpha == 1:
            raise InputError(f"{self.name}: with cumulative scoring, alpha must be below 1.")
        super().check()

    def _guide_from(self, shared: "_Shared") -> Guide:
        def checked(images: Images) -> Penalty:
            penalty = self.penalty(images)
            if not callable(penalty) and not isinstance(penalty, TargetPenalty):
                raise TypeError("penalty must return a function of (image, words), or a TargetPenalty")
            return penalty

        alpha = self.weight()
        stats = {} if alpha == self.options.alpha else {"alpha": alpha}
        return Guide(shared.once(self, "penalty", checked), alpha, self.options.scoring == "cumulative", stats)


class Proposing(_Steered):
    """Another captioner's beam search, with the words of the subclass's `phrases_wanted` among its candidates."""

    _strength_option = "reward"

    class Options(BaseOptions):
        reward: float = Field(4.0, ge=0, le=1000)
        """What saying a tag is worth, in log-probability. 0 is plain beam search."""
        captioner: CaptionerRef = "instructblip"
        """The model to guide, with its beams and lengths."""

    def phrases_wanted(self, images: Images) -> Sequence[Sequence[Wanted]]:
        """For each image, what its caption should say. Runs that differ only in `reward` share it."""
        raise NotImplementedError(f"{type(self).__name__} needs a phrases_wanted method")

    def _guide_from(self, shared: "_Shared") -> Guide:
        return Guide(shared.phrases(self), 0.0, False, {}, self.options.reward)


class _Shared:
    """What is worked out once a batch, for all the runs that differ only in their strength."""

    def __init__(self, images: Images) -> None:
        self._images = images
        self._made: dict[object, Any] = {}

    def once(self, system: _Steered, method: str, make: Callable[[Images], Made]) -> Made:
        # Under --seeds, equal options name other parts.
        parts = tuple((name, part.key) for name, part in system.parts.items())
        key = method, type(system), system.options.model_dump_json(exclude={system._strength_option}), parts
        if key not in self._made:
            with blame(type(system), method):
                self._made[key] = make(self._images)
        return self._made[key]

    def phrases(self, system: _Steered) -> PhrasePenalty:
        def checked(images: Images) -> PhrasePenalty:
            rows = [list(row) for row in system.phrases_wanted(images)]
            if len(rows) != len(images) or not all(isinstance(each, Wanted) for row in rows for each in row):
                raise TypeError("phrases_wanted must return a list of toolkit.Wanted for each image")
            return PhrasePenalty(rows)

        return self.once(system, "phrases_wanted", checked)
