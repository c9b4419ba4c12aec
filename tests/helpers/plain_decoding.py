"""The papers' equations and beam search, written plainly and slowly, to check the fast code against."""

import heapq
import itertools
import re
import statistics
from functools import cache

import numpy as np
import torch


class Equations:
    def __init__(self, captions, concepts, names, vectors):
        self.training, self.names = list(zip(captions, concepts, strict=True)), names
        seen = {word for text in [*captions, *names.values()] for word in self.words(text)}
        self.vectors = {word: np.array(vector, dtype=float) for word, vector in vectors.items() if word in seen}
        self.mcs, self.mmcs = cache(self.mcs), cache(self.mmcs)

    @staticmethod
    def words(text):
        return re.findall(r"[^\W_]+(?:-[^\W_]+)*", text.lower())

    @staticmethod
    def cosine(a, b):
        return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))

    def vector(self, tag):
        return np.mean([self.vectors[word] for word in self.words(self.names[tag]) if word in self.vectors], axis=0)

    def mcs(self, tag, caption):
        known = [word for word in self.words(caption) if word in self.vectors]
        return max((self.cosine(self.vector(tag), self.vectors[word]) for word in known), default=0.0)

    def mmcs(self, tag, *also):
        values = [self.mcs(tag, caption) for caption, tags in self.training if {tag, *also} <= set(tags)]
        return statistics.median(values) if values else None

    def kept_pairs(self, tags, pairs, frequent):
        if pairs == "rare":
            counts = {tag: sum(tag in row for _, row in self.training) for tag in sorted(self.names)}
            tags = [tag for tag in tags if tag not in sorted(counts, key=lambda t: -counts[t])[:frequent]]
        found = list(itertools.combinations(tags, 2))
        if pairs == "all":
            return found
        found.sort(key=lambda pair: -(1 - self.cosine(*map(self.vector, pair))))
        count = len(tags)
        return found[: 2 if count <= 3 else 3 if count == 4 else 4 if count <= 6 else 5 if count <= 8 else 6]

    def penalty(self, tags, pairs=None, summed=False, frequent=None):
        """The penalty as a function of a caption, and whether it uses a pair seen in training."""
        tags = sorted(tag for tag in tags if self.mmcs(tag) is not None)
        kept = self.kept_pairs(tags, pairs, frequent) if pairs else []
        terms = [(tag, self.mmcs(tag)) for tag in tags]
        if kept:
            ordered = [order for pair in kept for order in (pair, pair[::-1])]
            terms = [(a, self.mmcs(a) if self.mmcs(a, b) is None else self.mmcs(a, b)) for a, b in ordered]
        divisor = 1 if summed and not kept else max(len(terms), 1)
        used = any(self.mmcs(*pair) is not None for pair in kept)
        return lambda caption: sum((self.mcs(tag, caption) - wanted) ** 2 for tag, wanted in terms) / divisor, used

    def backed_off(self, tag, others):
        for size in range(len(others), -1, -1):
            medians = [self.mmcs(tag, *part) for part in itertools.combinations(others, size)]
            if seen := [median for median in medians if median is not None]:
                return statistics.fmean(seen), size + 1

    def tuple_penalty(self, tags, size, pairs):
        """The penalty, and the largest tuple behind it that training has seen."""
        tags = sorted(tag for tag in tags if self.mmcs(tag) is not None)
        kept = list(itertools.combinations(tags, min(size, len(tags))))
        if pairs == "dissimilar" and len(tags) > 1:
            cosines = lambda each: [self.cosine(*map(self.vector, p)) for p in itertools.combinations(each, 2)]  # noqa: E731
            kept = sorted(kept, key=lambda each: statistics.fmean(cosines(each)))[
                : len(self.kept_pairs(tags, pairs, 0))
            ]
        terms = [(tag, *self.backed_off(tag, [t for t in each if t != tag])) for each in kept for tag in each]
        squares = lambda caption: [(self.mcs(tag, caption) - wanted) ** 2 for tag, wanted, _ in terms]  # noqa: E731
        return lambda caption: statistics.fmean(squares(caption) or [0]), max((seen for *_, seen in terms), default=0)


@torch.no_grad()
def next_log_probs(model, inputs, tokens):
    if model.config.is_encoder_decoder:
        start = model.generation_config.decoder_start_token_id
        logits = model(**inputs, decoder_input_ids=torch.tensor([[start, *tokens]])).logits
    else:
        prompt = inputs["input_ids"][inputs["attention_mask"].bool()].tolist()
        logits = model(torch.tensor([[*prompt, *tokens]])).logits
    return logits[0, -1].log_softmax(-1).tolist()


def search(prompt, log_probs, penalty, alpha, scoring):
    """The best caption for one image, and its penalty. Costs are the papers': lower is better."""
    end, beams, running, finished = prompt.tokenizer.eos_token_id, prompt.beams, [((), 0.0)], []
    for length in range(1, prompt.max_tokens + 1):
        candidates = [
            ((*tokens, token), score + log_prob)
            for tokens, score in running
            for token, log_prob in enumerate(log_probs(tokens))
            if token != end or length > prompt.min_tokens
        ]
        scored = []
        for tokens, score in sorted(candidates, key=lambda candidate: -candidate[1])[: 4 * beams]:
            text = prompt.tokenizer.decode(tokens, skip_special_tokens=True).strip()
            if scoring == "cumulative":
                score -= 40 / 3 * alpha / (1 - alpha) * penalty(text)
                cost = -score / length**prompt.length_penalty
            else:
                cost = alpha * penalty(text) + (1 - alpha) * (1 - score / length**prompt.length_penalty)
            scored.append((cost, tokens, score, text, tokens[-1] == end or length == prompt.max_tokens))
        scored.sort(key=lambda entry: entry[0])
        finished = sorted(finished + [entry for entry in scored[:beams] if entry[4]], key=lambda e: e[0])[:beams]
        going = [entry for entry in scored if not entry[4]][:beams]
        if not going or (len(finished) == beams and going[0][0] >= finished[-1][0]):
            break
        running = [(tokens, score) for _, tokens, score, _, _ in going]
    return finished[0][3], penalty(finished[0][3])


def times_said(wordings, text):
    """A mention goes on while another wording follows within a word."""
    words, mentions = Equations.words(text), []
    for start in range(len(words)):
        for phrase in sorted({tuple(Equations.words(wording)) for wording in wordings}):
            if tuple(words[start : start + len(phrase)]) == phrase:
                if not mentions or phrase in mentions[-1] or start > max(mentions[-1].values()) + 1:
                    mentions.append({})
                mentions[-1][phrase] = start + len(phrase)
    return len(mentions)


def search_with_proposals(prompt, log_probs, wanted, reward):
    """The best caption for one image. `wanted` has each tag's wordings and weight."""
    tokenizer, beams = prompt.tokenizer, prompt.beams

    @cache
    def text_of(tokens):
        return tokenizer.decode(tokens, skip_special_tokens=True).strip()

    @cache
    def spell(form):
        tokens = tuple(tokenizer.encode(form, add_special_tokens=False))
        return tokens if Equations.words(text_of(tokens)) == Equations.words(form) else ()

    def under_way(tokens):
        """For each way to begin or go on with an unsaid tag: the reward earned so far, and the next token."""
        for wordings, weight in wanted:
            for wording in [] if times_said(wordings, text_of(tokens)) else wordings:
                capital = wording[0].upper() + wording[1:]
                for form, opens in [(" " + wording, False), (" " + capital, True), (capital, True)]:
                    for done, token in enumerate(spell(form)):
                        if (tokens if opens else tokens[len(tokens) - done :]) == spell(form)[:done]:
                            yield weight * done / len(spell(form)), token

    @cache
    def cost(tokens):
        counts = [(times_said(wordings, text_of(tokens)), weight) for wordings, weight in wanted]
        unsaid, again = sum(weight for count, weight in counts if not count), sum(max(0, n - 1) for n, _ in counts)
        return reward * (unsaid + 1e6 * again - max((earned for earned, _ in under_way(tokens)), default=0))

    end, running, finished = tokenizer.eos_token_id, [((), 0.0)], []
    for length in range(1, prompt.max_tokens + 1):
        every = {
            (*tokens, token): total + log_prob
            for tokens, total in running
            for token, log_prob in enumerate(log_probs(tokens))
            if token != end or length > prompt.min_tokens
        }
        candidates = heapq.nlargest(4 * beams, every, key=lambda tokens: every[tokens] - cost(tokens[:-1]))
        candidates += [(*tokens, token) for tokens, _ in running for _, token in under_way(tokens)]
        scores = {tokens: (every[tokens] - cost(tokens)) / length**prompt.length_penalty for tokens in candidates}
        ranked = sorted(scores, key=lambda tokens: -scores[tokens])
        ending = [tokens for tokens in ranked if tokens[-1] == end or length == prompt.max_tokens]
        finished += [(scores[tokens], tokens) for tokens in ranked[:beams] if tokens in ending]
        finished = sorted(finished, key=lambda entry: -entry[0])[:beams]
        going = [tokens for tokens in ranked if tokens not in ending][:beams]
        if not going or (len(finished) == beams and scores[going[0]] <= finished[-1][0]):
            break
        running = [(tokens, every[tokens]) for tokens in going]
    return text_of(finished[0][1])
