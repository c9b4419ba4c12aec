"""Synthetic per-image ROUGE-1 of two systems over seeds, and the board's test of their gap."""

import math

import numpy as np

from harness.boards.statistics.over_seeds import estimate_gap, estimate_mean

IMAGES = 314
# The spread at which two seeds differ by 0.023 on average.
SEED_EFFECT = 0.023 * math.sqrt(math.pi) / 2
# Of an image's difficulty, of how it suits a system, and of one run's luck with it.
DIFFICULTY, FIT, LUCK = 0.09, 0.04, 0.06
DESIGNS = ("separately trained", "sharing a model", "against an untrained system", "against one seed")


def simulate(random, design, gap=0.0, seeds=3, seed_effect=SEED_EFFECT):
    """Two tables with a row a seed. The first system is truly better by `gap`."""

    def system():
        return random.normal(0, FIT, IMAGES)

    def runs(count, effect=seed_effect):
        return random.normal(0, effect, (count, 1)) + random.normal(0, LUCK, (count, IMAGES))

    difficulty, own = random.normal(0.2, DIFFICULTY, IMAGES), runs(seeds)
    if design == "sharing a model":
        # Guidance keeps the model's luck, and helps one model more than another by a quarter of the seed effect.
        other = own + runs(seeds, seed_effect / 4)
    elif design == "against an untrained system":
        other = np.zeros((1, IMAGES))
    else:
        other = runs(1 if design == "against one seed" else seeds)
    return difficulty + gap + system() + own, difficulty + system() + other


def estimates(design, trials, **settings):
    random = np.random.default_rng(0)
    for _ in range(trials):
        first, second = simulate(random, design, **settings)
        if design == "sharing a model":
            yield estimate_mean(first - second)
        else:
            yield estimate_gap(first, second, unrepeated=design == "against one seed")


def share_called_different(design, trials, **settings):
    intervals = (each.interval for each in estimates(design, trials, **settings))
    return np.mean([low > 0 or high < 0 for low, high in intervals])
