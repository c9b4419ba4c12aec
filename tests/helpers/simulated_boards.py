"""Synthetic boards in memory, put to the board's own test of each row against the first."""

from unittest.mock import patch

import numpy as np
from simulated_seeds import DIFFICULTY, FIT, IMAGES, LUCK, SEED_EFFECT

from harness.boards.statistics import LEVEL
from harness.boards.statistics.entries import Entry, Origin, as_scores
from harness.boards.statistics.means import FLIPS
from harness.boards.statistics.ranking import against_first
from harness.boards.statistics.within import compare_within, rank_within
from harness.plugins.pooling import pool

PATIENTS = np.repeat(np.arange(IMAGES), np.resize([1, 2, 5, 12], IMAGES))[:IMAGES]
"""64 patients, with 1 to 12 images each."""
ONE_SEED = ("means", "corpus score", "rate", "patients", "macro")
THREE_SEEDS = ("seeds", "shared seeds", "uneven seeds", "some seeds", "seeds, corpus score", "seeds, patients")


def _of_images(random, rows, spread, alike):
    """With `alike`, nine tenths of the variance is the patient's."""
    own = random.normal(0, spread, (*rows, IMAGES))
    return 0.1**0.5 * own + 0.9**0.5 * random.normal(0, spread, (*rows, IMAGES))[..., PATIENTS] if alike else own


def _seed_effects(kind, systems):
    """How much each system's score varies between seeds. One that does not is not trained, and runs once."""
    shares = {"shared seeds": [1 / 4], "uneven seeds": [1, 1 / 8, 1 / 8, 1 / 8], "some seeds": [1, 0]}
    return SEED_EFFECT * np.resize(shares.get(kind, [kind in THREE_SEEDS]), systems)


def _scores(values):
    if values.ndim == 1:
        return as_scores(values)
    return as_scores(pool("ratio", values), float(pool("ratio", values.sum(axis=0))), values, "ratio")


def _macro_entries(random, systems, gap):
    """Macro F1 of 14 labels, of which the commonest is on a third of the images and the rarest on two or three."""
    prevalence = np.geomspace(0.33, 0.008, 14)
    gold = random.random((IMAGES, 14)) < prevalence
    recall = random.uniform(0.2, 0.8, gold.shape) + gap * (np.arange(systems) > 0)[:, None, None]
    predicted = random.random(recall.shape) < np.where(gold, recall, prevalence / 2)
    counts = np.stack([2 * (predicted & gold), 14 * (predicted.astype(int) + gold)], -1).reshape(systems, IMAGES, -1)
    totals = pool("macro", counts.sum(axis=1))
    return [
        Entry([as_scores(np.zeros(IMAGES), float(total), rows.astype(float), "macro")])
        for total, rows in zip(totals, counts, strict=True)
    ]


def simulate(random, kind, systems, gap):
    """An entry a system. The first truly trails all the others by `gap`, and they are equal."""
    if kind == "macro":
        return _macro_entries(random, systems, gap)
    alike, effects, seeds = "patients" in kind, _seed_effects(kind, systems), 3 if kind in THREE_SEEDS else 1
    scores = 0.3 + gap * (np.arange(systems) > 0)[:, None, None] + _of_images(random, [], DIFFICULTY, alike)
    scores = scores + _of_images(random, [systems, 1], FIT, alike) + _of_images(random, [systems, seeds], LUCK, alike)
    scores += effects[:, None, None] * random.normal(size=(systems, seeds, 1))
    if "corpus score" in kind:
        words = np.broadcast_to(random.integers(5, 60, IMAGES), scores.shape)
        scores = np.stack([random.binomial(words, scores.clip(0, 1)), words], -1).astype(float)
    elif kind == "rate":
        # Yes or no, on the 70% of the images that each run covers.
        scores = np.where(random.random(scores.shape) < 0.7, random.random(scores.shape) < scores, np.nan)
    entries = []
    for system, (table, effect) in enumerate(zip(scores, effects, strict=True)):
        model = "shared" if kind == "shared seeds" else f"model {system}"
        origins = [Origin(repeat, frozenset([f"{model} {repeat}"])) for repeat in range(3)] if effect else [Origin()]
        entries.append(Entry([_scores(each) for each in table[: len(origins)]], origins))
    return entries


def called_worse(kind, systems, boards, gap=0.0, flips=FLIPS, knows_patients=True):
    """For each board, the systems that are called worse."""
    random = np.random.default_rng(systems)
    patients = PATIENTS if knows_patients and "patients" in kind else None
    for _ in range(boards):
        entries = simulate(random, kind, systems, gap)
        best_first = sorted(entries, key=lambda entry: -entry.value)
        p = against_first(best_first, 1, patients, flips)
        yield {entries.index(rival) for rival, each in zip(best_first[1:], p, strict=True) if each <= LEVEL}


def false_alarms(kind, systems, boards, **settings):
    return np.mean([bool(worse) for worse in called_worse(kind, systems, boards, **settings)])


def power(kind, systems, boards, gap, **settings):
    return np.mean([0 in worse for worse in called_worse(kind, systems, boards, gap, **settings)])


# The intervals would take most of the time, and no p depends on them.
@patch("harness.boards.statistics.means.BOOTSTRAPS", 2)
def alarms_across_subgroups(kind, systems, subgroups, boards):
    """The share of boards of equal systems on which some subgroup calls a row worse. Two are put to `compare`."""
    random, alarms = np.random.default_rng(subgroups), 0
    patients = PATIENTS if "patients" in kind else None
    for _ in range(boards):
        entries = simulate(random, kind, systems, 0.0)
        # Of unequal sizes, and a patient is in one of them.
        shares = np.arange(1, subgroups + 1) / np.arange(1, subgroups + 1).sum()
        numbers = random.choice(subgroups, IMAGES, p=shares)[PATIENTS if patients is not None else slice(None)]
        groups = {str(number): np.flatnonzero(numbers == number) for number in np.unique(numbers)}
        if systems == 2:
            tested = compare_within(groups, *entries, patients=patients).values()
        else:
            tested = [place for each in rank_within(groups, entries, patients=patients).values() for place in each]
        alarms += any(each.p is not None and each.p <= LEVEL for each in tested)
    return alarms / boards
