"""BERTScore, as bert-score 0.3.13 computes it under transformers 4.49 with one pair a call."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import harness
from harness import toolkit

from ..references import References
from ..runtime.models import cut_note, if_present, share
from ..text import TextOptions, reward_both_empty
from .encoder import Encoder, EncoderMetric, EncoderOptions, Tokens, check_encoder

if TYPE_CHECKING:
    import numpy as np

FEWEST_IDF_REFERENCES = 100


class Weighted(NamedTuple):
    tokens: Tokens
    weights: Sequence[float]
    was_cut: bool


class MatchingOptions(EncoderOptions, TextOptions):
    measure: Literal["f1", "precision", "recall"] = "f1"


class TokenMatching(EncoderMetric):
    """What BERTScore and MedBERTScore share: they differ only in the tokens' weights."""

    separable = True
    Options = MatchingOptions

    def check(self) -> None:
        if folder := if_present(self.options.model):
            check_encoder(folder, self.options.layer, self.name)

    @property
    def encoder(self) -> Encoder:
        return share(self, Encoder.identity(self), lambda: Encoder(self))

    def weigh(self, texts: list[str], references: harness.Split) -> list[Weighted]:
        """Tokenize and weigh distinct texts, which are preprocessed, stripped and not empty."""
        raise NotImplementedError

    def notes(self, references: harness.Split) -> list[str]:
        return []

    def clean(self, captions: Sequence[str]) -> list[str]:
        return [text.strip() for text in toolkit.preprocess(captions, self.options.numbers)]

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        gold = References.of(references.references)
        pairs = list(zip(gold.repeated(self.clean(candidates)), self.clean(gold.texts), strict=True))
        distinct = [pair for pair in dict.fromkeys(pairs) if all(pair)]
        texts = list(dict.fromkeys(text for pair in distinct for text in pair))
        weighted = dict(zip(texts, self.weigh(texts, references), strict=True))
        results = {}
        tokens = [(weighted[candidate].tokens, weighted[reference].tokens) for candidate, reference in distinct]
        for index, ours, theirs in self.encoder.match(tokens):
            candidate, reference = distinct[index]
            precision, recall = _mean(ours, weighted[candidate].weights), _mean(theirs, weighted[reference].weights)
            results[candidate, reference] = self._measure(precision, recall)
        notes = self.notes(references)
        if self.encoder.limit and any(text.was_cut for text in weighted.values()):
            notes.append(cut_note(self.encoder.limit))
        values = [results.get(pair, 0.0) for pair in pairs]
        return harness.Scores(gold.best(reward_both_empty(values, gold.repeated(candidates), gold.texts)), notes=notes)

    def _measure(self, precision: float, recall: float) -> float:
        if self.options.measure == "f1":
            return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return precision if self.options.measure == "precision" else recall


def _mean(values: "np.ndarray", weights: Sequence[float]) -> float:
    total = sum(weights)
    return float(values.astype(float) @ weights) / total if total else 0.0


class BertScore(TokenMatching):
    """Each token's best match in the other caption, by a language model's vectors."""

    name = "bertscore"
    version = "1"
    several_references = True

    class Options(MatchingOptions):
        idf: bool = False
        """Weigh tokens by their rarity in the split's references, as from 2025."""

    def weigh(self, texts: list[str], references: harness.Split) -> list[Weighted]:
        weight = self._idf(references.whole) if self.options.idf else self._uniform()
        return [Weighted(tokens, list(map(weight, tokens)), was_cut) for tokens, was_cut in self._tokenize(texts)]

    def notes(self, references: harness.Split) -> list[str]:
        count = sum(map(len, references.whole.references))
        if self.options.idf and count < FEWEST_IDF_REFERENCES:
            return [f"The idf weights come from only {count} (under {FEWEST_IDF_REFERENCES}) references."]
        return []

    def _tokenize(self, texts: list[str]) -> list[tuple[Tokens, bool]]:
        prefix = " " if self.encoder.takes_prefix_space else ""
        encoded = self.encoder.tokenize([prefix + text if text else "" for text in texts])
        return [(tokens, was_cut) for tokens, _, was_cut in encoded]

    def _uniform(self) -> Callable[[int], float]:
        ends = {self.encoder.tokenizer.cls_token_id, self.encoder.tokenizer.sep_token_id}
        return lambda token: 0.0 if token in ends else 1.0

    def _idf(self, split: harness.Split) -> Callable[[int], float]:
        texts = References.of(split.references).texts

        latest: dict[tuple, Counter[int]] = share(self, ("idf", self.checkpoint_digests["model"]), dict)
        key = self.options.numbers, texts
        if key not in latest:
            # Only one set of references is kept, as a training loop may bring new ones with every call.
            latest.clear()
            latest[key] = Counter(token for tokens, _ in self._tokenize(self.clean(texts)) for token in set(tokens))
        documents = latest[key]
        return lambda token: math.log((len(texts) + 1) / (documents[token] + 1))
