"""`rank`: the entries in order, each with its interval and its test against the best."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ...execution.ordering import ranks
from . import LEVEL
from .comparing import estimate_of
from .entries import Entry, Pair, PatientIds, patient_numbers, sample_of
from .means import FLIPS, holm
from .place import Place as Place

# Only the verdicts of the later tie groups are shown, and those need fewer resamples than a p.
_FLIPS_FOR_A_VERDICT = 999


def rank(
    entries: Sequence[Entry],
    *,
    higher_is_better: bool = True,
    patients: PatientIds = None,
    unranked: Collection[int] = (),
    tie_groups: bool = False,
    decimals: int | None = None,
    rankings: int = 1,
) -> list[Place]:
    """A place for each entry, in their order. Of several that share the first rank, the earliest is the best.

    The entries at the positions `unranked` get only a value and an interval. `tie_groups` also groups the ranked ones,
    which takes a further test for each group. With `decimals`, values that are equal at that rounding share a rank.
    Where this is one of several `rankings`, as of subgroups, each p is multiplied by their number (Bonferroni).
    """
    numbers, direction = patient_numbers(patients), 1 if higher_is_better else -1
    competing = [None if index in unranked else _rounded(entry.value, decimals) for index, entry in enumerate(entries)]
    rank_of = {index: place for index, place in enumerate(ranks(competing, higher_is_better)) if place}
    best_first = sorted(rank_of, key=rank_of.__getitem__)
    can_test = bool(best_first) and entries[best_first[0]].resamplable
    tested = [index for index in best_first if can_test and entries[index].resamplable]

    def test(indices: list[int], flips: int) -> dict[int, float]:
        p = against_first([entries[index] for index in indices], direction, numbers, flips)
        return {index: min(each * rankings, 1.0) for index, each in zip(indices[1:], p, strict=True)}

    p = test(tested, FLIPS)
    worse = [index for index in p if p[index] <= LEVEL]
    group_of: dict[int, int] = {}
    if tie_groups:
        group_of, rest = dict.fromkeys(tested, 1), worse
        while rest:
            group_of |= dict.fromkeys(rest, group_of[rest[0]] + 1)
            rest = [index for index, each in test(rest, _FLIPS_FOR_A_VERDICT).items() if each <= LEVEL]
    highest_worse = rank_of[worse[0]] if worse else math.inf
    return [
        Place(
            value=entry.value,
            rank=rank_of.get(index),
            interval=interval,
            p=p.get(index),
            tie_group=group_of.get(index),
            seed_untested=index in p and Pair.of(entries[tested[0]], entry).seed_untested,
            undecided=p.get(index, 0) > LEVEL and rank_of[index] > highest_worse,
        )
        for index, (entry, interval) in enumerate(zip(entries, intervals(entries, numbers), strict=True))
    ]


def _rounded(value: float | None, decimals: int | None) -> float | None:
    return value if value is None or decimals is None else round(value, decimals)


def intervals(entries: Sequence[Entry], patients: np.ndarray | None) -> list[tuple[float, float] | None]:
    """Each entry's 95% interval. None with under two images or patients, and for a total that cannot be resampled."""
    found = np.full((len(entries), 2), np.nan)
    resamplable = {index: entry for index, entry in enumerate(entries) if entry.resamplable}
    if single := {index: entry.seeds[0] for index, entry in resamplable.items() if len(entry.seeds) == 1}:
        found[list(single)] = sample_of(list(single.values()), patients).intervals()
    for index in resamplable.keys() - single.keys():
        from .over_seeds import estimate_mean

        seeds = entries[index].seeds
        if estimate := estimate_mean(*sample_of(seeds, patients).shares()):
            # No mean lies beyond the scores of single images, and an F1 above 1 would only puzzle.
            scores = [each.per_image for each in seeds]
            found[index] = np.clip(estimate.interval, np.nanmin(scores), np.nanmax(scores))
    return [None if math.isnan(low) else (low, high) for low, high in found.tolist()]


def against_first(
    entries: Sequence[Entry], direction: int, patients: np.ndarray | None, flips: int = FLIPS
) -> list[float]:
    """The p of each later entry against the first. It is corrected for every pair, since any could have come first."""
    pairs = [Pair.of(entries[0], rival) for rival in entries[1:]]
    if not pairs:
        return []
    single = [index for index, pair in enumerate(pairs) if not pair.covers_seeds]
    sample = sample_of([entries[0].seeds[0], *(pairs[index].second.seeds[0] for index in single)], patients)
    if len(single) == len(pairs):
        return sample.against_first(direction, flips).tolist()
    from .over_seeds import leads_of_first

    least_p, to_correct = np.ones((2, len(pairs)))
    if single:
        least_p[single], to_correct[single] = sample.each_against_first(direction, flips)
    for paired_seeds in (True, False):
        alike = [index for index, pair in enumerate(pairs) if pair.covers_seeds and pair.paired_seeds == paired_seeds]
        if leads := {index: estimate for index in alike if (estimate := estimate_of(pairs[index], patients))}:
            least_p[list(leads)], to_correct[list(leads)] = leads_of_first(list(leads.values()), direction)
    return np.maximum(least_p, holm(to_correct, every_pair=True)).tolist()
