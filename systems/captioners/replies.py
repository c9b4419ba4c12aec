"""What the captioners that ask a served model have in common."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

import harness
from harness import toolkit

if TYPE_CHECKING:
    from PIL.Image import Image


class RequestOptions(harness.Options):
    """What each request asks for, and what happens when its reply holds no caption."""

    max_tokens: int = Field(200, ge=1)
    """The longest reply, a reasoning model's thinking included. One that is cut short is kept, and counted."""
    temperature: float = Field(0.0, ge=0)
    """Above 0, the caption is drawn at this temperature."""
    system_prompt: str | None = None
    """A system message before each prompt."""
    extra: str = "{}"
    """More fields for each request, as a JSON object. null leaves a field out."""
    fallback: harness.CaptionerRef | None = None
    """Captions the images whose reply is refused, empty or broken off. Without it, such a reply stops the run."""

    @field_validator("extra")
    @classmethod
    def _is_an_object(cls, text: str) -> str:
        if not text.lstrip().startswith("{"):
            raise ValueError('it must be a JSON object, such as {"seed": 1}')
        json.loads(text)
        return text


def served_captions(
    system: harness.Captioner,
    options: RequestOptions,
    endpoint: "toolkit.ChatEndpoint",
    prompts: Sequence["str | Sequence[str | Image]"],
    images: harness.Images,
) -> list[harness.Prediction]:
    """A caption for each prompt. A reply without one goes to the fallback, or else stops the run."""
    fields = {"max_tokens": options.max_tokens, "temperature": options.temperature} | json.loads(options.extra)
    sent = {name: value for name, value in fields.items() if value is not None}
    predictions = []
    for at, reply in enumerate(endpoint.ask(prompts, options.system_prompt, **sent)):
        caption = " ".join(reply.answer.split())
        is_usable = bool(caption) and reply.problem in (None, "cut")
        if not is_usable:
            if not options.fallback:
                again = f"To ask anew, delete {reply.file}." if reply.is_worth_keeping else "A rerun asks for it anew."
                raise harness.HarnessError(
                    f"{system.name} got no caption for {images.ids[at]}: {_explain(reply.problem, reply.text)} "
                    f"The other replies so far are stored, and cost nothing again. {again}"
                )
            caption = system.parts["fallback"].predict(images[at : at + 1])[0].value
        stats = {"cut": reply.problem == "cut", "refused": reply.problem == "refused", "fallback": not is_usable}
        predictions.append(harness.Prediction(caption, stats=stats))
    return predictions


def _explain(problem: str | None, text: str) -> str:
    if problem == "cut":
        return "the reply was cut short before its first word, as happens to a model that reasons. Raise max_tokens."
    said = f" ({text[:200]!r})" if text else ""
    causes = {"refused": f"the model refused{said}", "failed": "the server broke its reply off"}
    what = causes.get(str(problem), "the reply was empty")
    return f"{what}. Name a captioner for such images, as in fallback=constant."
