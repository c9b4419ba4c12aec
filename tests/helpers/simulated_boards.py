"""Synthetic boards in memory, put to the board's own test of each row against the first."""

from types import SimpleNamespace

import numpy as np
from simulated_seeds import DIFFICULTY, FIT, IMAGES, LUCK, SEED_EFFECT

from harness.boards.model import LEVEL, Row
from harness.boards.seeds import as_one_row, design_of
from harness.boards.statistics.means import FLIPS
from harness.boards.statistics.resampling import Resampler
from harness.boards.statistics.sample import Sample
from harness.store.records import ScoreRecord, StoredFile

PATIENTS = np.repeat(np.arange(IMAGES), np.resize([1, 2, 5, 12], IMAGES))[:IMAGES]
"""64 patients, with 1 to 12 images each."""
ONE_SEED = ("means", "corpus score", "rate", "patients")
THREE_SEEDS = ("seeds", "shared seeds", "uneven seeds", "some seeds", "seeds, corpus score", "seeds, patients")
METRIC = "score"


class InMemory(Resampler):
    def _array(self, row, file, sha256):
        return row.run.scores


def _of_images(random, rows, spread, alike):
    """With `alike`, nine tenths of the variance is the patient's."""
    own = random.normal(0, spread, (*rows, IMAGES))
    return 0.1**0.5 * own + 0.9**0.5 * random.normal(0, spread, (*rows, IMAGES))[..., PATIENTS] if alike else own


def _seed_effects(kind, systems):
    """How much each system's score varies between seeds. One that does not is not trained, and runs once."""
    shares = {"shared seeds": [1 / 4], "uneven seeds": [1, 1 / 8, 1 / 8, 1 / 8], "some seeds": [1, 0]}
    return SEED_EFFECT * np.resize(shares.get(kind, [kind in THREE_SEEDS]), systems)


def _run(scores, model, repeat):
    pooling = "ratio" if scores.ndim > 1 else None
    stored = {"file": "", "sha256": ""}
    value = Sample(scores[None], pooling).totals()[0]
    score = ScoreRecord(
        value=value, signature="", signature_id="", pooling=pooling, statistics=StoredFile(**stored), **stored
    )
    record = SimpleNamespace(repeat=repeat, trained_parts=[SimpleNamespace(key=(model, repeat))] if model else [])
    return Row(SimpleNamespace(record=record, scores=scores), SimpleNamespace(scores={METRIC: score}), "")


def simulate(random, kind, systems, gap):
    """A row a system. The first truly trails all the others by `gap`, and they are equal."""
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
    rows = []
    for system, (table, effect) in enumerate(zip(scores, effects, strict=True)):
        model = effect and ("shared" if kind == "shared seeds" else f"model {system}")
        rows.append(as_one_row([_run(each, model, repeat) for repeat, each in enumerate(table[: 3 if model else 1])]))
    return rows


def called_worse(kind, systems, boards, gap=0.0, flips=FLIPS, knows_patients=True):
    """For each board, the systems that are called worse."""
    random = np.random.default_rng(systems)
    patients = SimpleNamespace(numbers=PATIENTS) if knows_patients and "patients" in kind else None
    for _ in range(boards):
        rows = simulate(random, kind, systems, gap)
        best, *rivals = sorted(rows, key=lambda row: -row.value(METRIC))
        p = InMemory(METRIC, patients).against_best([design_of(best, rival, METRIC) for rival in rivals], flips)
        yield {rows.index(rival) for rival, each in zip(rivals, p, strict=True) if each <= LEVEL}


def false_alarms(kind, systems, boards, **settings):
    return np.mean([bool(worse) for worse in called_worse(kind, systems, boards, **settings)])


def power(kind, systems, boards, gap, **settings):
    return np.mean([0 in worse for worse in called_worse(kind, systems, boards, gap, **settings)])
