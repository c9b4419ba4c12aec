"""Captions for a batch of images under any number of guides, from one search."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from ...data.files.thinking import STILL_THINKING, decode_answer
from ...errors import HarnessError, InputError
from ...plugins.system import Prediction, Prompt
from .any_model import AnyDecoder, BaseDecoder
from .beams import Hypothesis, beam_search
from .decoder_only import SharedDecoder, can_share
from .lanes import Guidance
from .penalties import Guide, TargetPenalty
from .sampling import SampledPrompt, sample
from .t5 import T5Decoder


def caption(prompt: Prompt, guides: Sequence[Guide | None], digests: Sequence[str] = ()) -> list[list[Prediction]]:
    """For each guide, a prediction an image. None stands for no guidance. Sampling needs the `digests`."""
    if isinstance(prompt, SampledPrompt) and any(guides):
        raise InputError("Guidance steers a beam search, and this captioner samples. Give the captioner temperature=0.")
    lanes: list[list[Hypothesis]] = []

    def search(
        model: Any,
        input_ids: torch.Tensor,
        logits_processor: Sequence[Callable],
        stopping_criteria: object,
        generation_config: Any,
        **arguments: Any,
    ) -> torch.Tensor:
        decoder: BaseDecoder
        if type(model).__name__ == "T5ForConditionalGeneration" and input_ids.shape[1] == 1:
            decoder = T5Decoder(model, input_ids, logits_processor, arguments)
        elif can_share(model, input_ids, arguments, prompt.max_tokens):
            decoder = SharedDecoder(model, input_ids, logits_processor, arguments)
        else:
            decoder = AnyDecoder(model, input_ids, logits_processor, generation_config, arguments)
        ends = generation_config.eos_token_id
        end_tokens = [] if ends is None else [ends] if isinstance(ends, int) else list(ends)
        with decoder.undo:
            if isinstance(prompt, SampledPrompt):
                lanes.extend(sample(decoder, prompt, digests, end_tokens) * len(guides))
            else:
                guidance = Guidance(guides, len(input_ids), prompt.tokenizer)
                lanes.extend(beam_search(decoder, guidance, len(input_ids), end_tokens, prompt))
        return input_ids

    # generate() prepares each architecture's inputs, once an image, and then hands over to our search.
    with torch.no_grad():
        prompt.model.eval().generate(
            **prompt.inputs,
            custom_generate=search,
            num_beams=1,
            do_sample=False,
            use_cache=True,
            cache_implementation=None,
            min_length=0,
            max_new_tokens=prompt.max_tokens,
            no_repeat_ngram_size=0,
        )

    @cache
    def text(*tokens: int) -> str | None:
        return decode_answer(prompt.tokenizer, tokens)

    results: list[list[Prediction]] = [[] for _ in guides]
    for lane, hypotheses in enumerate(lanes):
        run, image = divmod(lane, len(lanes) // len(guides))
        if not hypotheses:
            raise HarnessError("The model gives no finite probabilities. Use fp32, and check its weights.")
        texts = [each for hypothesis in hypotheses if (each := text(*hypothesis.tokens)) is not None]
        if not texts:
            raise InputError(STILL_THINKING)
        best, *others = dict.fromkeys(texts)
        guide = guides[run]
        stats = {"penalty": hypotheses[0].penalty, **_stats(guide, image)} if guide else {}
        results[run].append(Prediction(best, alternatives=others, stats=stats))
    return results


def _stats(guide: Guide, image: int) -> dict[str, float]:
    own = guide.penalty.stats if isinstance(guide.penalty, TargetPenalty) else ()
    return {**(own[image] if own else {}), **guide.stats}
