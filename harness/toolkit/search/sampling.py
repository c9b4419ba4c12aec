"""Drawing a caption token by token, in place of a beam search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...plugins.system import Prompt
from .beams import Hypothesis

if TYPE_CHECKING:
    import torch

    from .any_model import BaseDecoder


@dataclass(frozen=True)
class SampledPrompt(Prompt):
    """A prompt whose caption is drawn and not searched for."""

    temperature: float = 1.0
    top_p: float = 1.0
    sample_seed: int = 0


def sample(
    decoder: "BaseDecoder", prompt: SampledPrompt, digests: Sequence[str], end_tokens: Sequence[int]
) -> list[list[Hypothesis]]:
    """One caption an image. An image's content digest seeds its draws, so its neighbours in a batch change nothing."""
    chances = [np.random.default_rng([prompt.sample_seed, *digest.encode()]) for digest in digests]
    written: list[list[int]] = [[] for _ in digests]
    going = np.arange(len(digests))
    for length in range(1, prompt.max_tokens + 1):
        scores = decoder.log_probs(end_tokens if length <= prompt.min_tokens else (), prompt.no_repeat_ngram)
        # Drawn on the host, so that a seed gives the same caption on every device. A GPU works on meanwhile.
        noise = np.stack([chances[image].gumbel(size=scores.shape[1]) for image in going])
        if not scores.amax(1).isfinite().all():
            return [[] for _ in digests]
        tokens = _draw(scores, noise, prompt)
        for image, token in zip(going, tokens.tolist(), strict=True):
            written[image].append(token)
        parents = np.flatnonzero(~np.isin(tokens, end_tokens))
        if not len(parents):
            break
        going = going[parents]
        decoder.extend(parents, tokens[parents])
    return [[Hypothesis(tokens, 0.0)] for tokens in written]


def _draw(log_probs: "torch.Tensor", noise: np.ndarray, prompt: SampledPrompt) -> np.ndarray:
    """A token a row: the best of the nucleus once Gumbel noise is added. The scores stay on their device.

    Noise on each token, unlike one draw along their cumulated sum, hardly ever turns on a rounding error.
    """
    log_probs = log_probs.float() if log_probs.is_mps else log_probs.double()
    scores = (log_probs - log_probs.amax(1, keepdim=True)) / prompt.temperature
    noisy = scores + scores.new_tensor(noise)
    tokens = noisy.argmax(1, keepdim=True)
    if prompt.top_p < 1:
        # Most draws fall in the nucleus, so checking each is quicker than sorting the vocabulary.
        probabilities = scores.softmax(1)
        while True:
            is_likelier = scores > scores.gather(1, tokens)
            is_outside = probabilities.where(is_likelier, 0).sum(1, keepdim=True) >= prompt.top_p
            if not is_outside.any():
                break
            tokens = noisy.masked_fill_(is_outside & ~is_likelier, -np.inf).argmax(1, keepdim=True)
    return tokens[:, 0].cpu().numpy()
