"""A prompt for each image, with its predicted tags and its neighbours' captions filled in."""

import re
from collections.abc import Sequence

from pydantic import Field

import harness

from ..neighbours.caption_pool import CaptionPool
from ..neighbours.image_index import ImageIndex, index_of
from .tags import PromptTags

_HEADINGS = {"examples": "Captions of similar images:\n{examples}\n", "tags": "Likely concepts: {tags}\n"}


class ContextOptions(harness.Options):
    """The instruction, and the tags and example captions that go with it."""

    prompt: str = "Write a one-sentence caption for this radiology image."
    """The instruction. {tags} and {examples} mark where those go; without the marks they come first."""
    tags: harness.TaggerRef | None = None
    """A tagger whose concepts' names go in the prompt."""
    examples: int = Field(0, ge=0)
    """The captions of this many of the nearest training images go in the prompt."""
    example_words: int = Field(40, ge=1)
    """Each of those captions is cut to this many words."""
    neighbours: harness.TaggerRef | None = None
    """Whose embeddings find the examples. By default those of cnn_ffnn."""


def context_parts(options: ContextOptions) -> dict[str, str]:
    """For the `builds_on` of a part that calls `prompts`."""
    parts = {"tags": harness.spec(PromptTags.name, tagger=options.tags)} if options.tags else {}
    if options.examples:
        parts |= {"index": index_of(options.neighbours or "cnn_ffnn"), "pool": CaptionPool.name}
    return parts


def check_context(options: ContextOptions) -> None:
    """Refuse a prompt with a mark that nothing fills."""
    for name, value in (("tags", "knn"), ("examples", 3)):
        if f"{{{name}}}" in options.prompt and not getattr(options, name):
            raise harness.InputError(f"The prompt holds {{{name}}}, and nothing fills it. Add {name}={value}.")


def prompts(part: harness.Part, options: ContextOptions, images: harness.Images) -> list[str]:
    """Each image's prompt, with its tags and examples filled in."""
    fillings: dict[str, Sequence[str]] = {}
    if options.tags:
        fillings["tags"] = [", ".join(names) or "none" for names in part.parts["tags"].model_as(PromptTags).of(images)]
    if options.examples:
        pool = part.parts["pool"].model_as(CaptionPool)
        nearest = (
            part.parts["index"].model_as(ImageIndex).neighbours_without_copies(images, options.examples, pool.ids)[0]
        )
        fillings["examples"] = [
            "\n".join("- " + " ".join(pool.state[row].split()[: options.example_words]) for row in rows)
            for rows in nearest
        ]
    unmarked = [text for name, text in _HEADINGS.items() if name in fillings and f"{{{name}}}" not in options.prompt]
    # In one pass, so that braces in a caption stay as they are.
    pieces = re.split(r"\{(tags|examples)\}", "".join([*unmarked, options.prompt]))
    return [
        "".join(fillings[piece][image] if at % 2 else piece for at, piece in enumerate(pieces))
        for image in range(len(images))
    ]
