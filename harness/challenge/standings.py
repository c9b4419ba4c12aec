"""The board as plain values. Before the close it is given the public part alone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..boards.statistics.places import Place, places
from ..disk.cache import Cache
from ..disk.writing import digest
from ..reports.text import one_line, without_folders
from .folder import Challenge, read_record, utc_now, write_record
from .inbox import Arrival
from .scoring import PartScores
from .teams import Team

# Every further digit would tell a team more about the public labels.
PUBLIC_DECIMALS = 6
_CACHE_BYTES = 5_000_000
_UNRANKED = Place(value=None, rank=None, interval=None, p=None, tie_group=None)


@dataclass
class _History:
    bases: dict[str, list[str]] = field(default_factory=dict)
    """What each part's published scores rest on: its labels, and the metrics."""
    corrections: list[dict[str, str]] = field(default_factory=list)


def best_entry(team: Team, public: PartScores) -> Arrival | None:
    """The earliest of the best."""
    merits = {entry.number: merit for entry in team.entries if (merit := _merit(entry, public)) is not None}
    scored = [entry for entry in team.entries if entry.number in merits]
    return max(scored, key=lambda entry: merits[entry.number], default=None)


def final_entry(challenge: Challenge, team: Team, public: PartScores) -> Arrival | None:
    """The close fixes it, so that corrected labels cannot swap it after its private score is known."""
    fixed = challenge.closing.chosen.get(team.name) if challenge.closing else None
    return next((entry for entry in team.entries if entry.label == fixed), team.choice) or best_entry(team, public)


def shown_scores(challenge: Challenge, entry: Arrival, part: PartScores) -> dict[str, float | None]:
    return {name: _shown(challenge, total) for name, total in (part.totals(entry) or {}).items()}


def board_of(challenge: Challenge, teams: Sequence[Team], public: PartScores, private: PartScores | None) -> dict:
    best = {team.name: entry for team in teams if (entry := best_entry(team, public))}
    shown, part = best, private or public
    if private:
        shown = {team.name: entry for team in teams if (entry := final_entry(challenge, team, public))}
    ranks, public_ranks = _ranks(shown, part), _ranks(best, public)
    order = sorted(shown, key=lambda name: (name not in ranks, ranks.get(name), shown[name].arrived, name))
    found = dict(zip(order, _places(challenge, [shown[name] for name in order if name in ranks], part), strict=False))
    counts = {team.name: len(team.entries) for team in teams}
    rows = []
    for name in order:
        entry, place = shown[name], found.get(name, _UNRANKED)
        row: dict[str, Any] = {
            "rank": ranks.get(name),
            "team": one_line(name),
            "file": one_line(entry.name),
            "date": entry.arrived,
            "entries": counts[name],
            "scores": shown_scores(challenge, entry, part),
            "interval": [_shown(challenge, end) for end in place.interval] if place.interval else None,
            "tie_group": place.tie_group,
        }
        if private:
            row["public_scores"] = shown_scores(challenge, entry, public)
            row["public_rank"] = public_ranks.get(name)
            row["rank_change"] = public_ranks[name] - ranks[name] if name in ranks and name in public_ranks else None
        rows.append(row)
    return describe(challenge, public) | {
        "closed": challenge.closing.time if challenge.closing else None,
        "corrections": _corrections(challenge, [public, *filter(None, [private])], published=bool(rows)),
        "rows": rows,
    }


def describe(challenge: Challenge, public: PartScores) -> dict[str, Any]:
    """What entrants may know. A part's exact size is not among it: with patients, it would hint at its members."""
    metrics = [
        {
            "name": ready.name,
            "higher_is_better": ready.metric.higher_is_better,
            "signature": without_folders(ready.signature),
            "caveat": ready.metric.caveat,
        }
        for ready in public.metrics
    ]
    return {
        "title": one_line(challenge.rules.title),
        "task": challenge.draw.task,
        "synthetic": challenge.draw.synthetic,
        "images": len(challenge.draw.ids),
        "public_share": challenge.draw.share,
        "by_patient": challenge.draw.by_patient,
        "quota": challenge.quota,
        "deadline": challenge.deadline,
        "metrics": metrics,
    }


def _shown(challenge: Challenge, value: float | None) -> float | None:
    return value if value is None or challenge.closing else round(value, PUBLIC_DECIMALS) + 0.0


def _merit(entry: Arrival, part: PartScores) -> float | None:
    """Higher is better. Scores that are published as equal are equal."""
    ready = part.metrics[0]
    total = (part.totals(entry) or {}).get(ready.name)
    decimals = PUBLIC_DECIMALS if part.part == "public" else 12
    return None if total is None else round(total if ready.metric.higher_is_better else -total, decimals)


def _ranks(entries: Mapping[str, Arrival], part: PartScores) -> dict[str, int]:
    merits = {name: merit for name, entry in entries.items() if (merit := _merit(entry, part)) is not None}
    first_place: dict[float, int] = {}
    for place, merit in enumerate(sorted(merits.values(), reverse=True), 1):
        first_place.setdefault(merit, place)
    return {name: first_place[merit] for name, merit in merits.items()}


def _places(challenge: Challenge, entries: Sequence[Arrival], part: PartScores) -> list[Place]:
    """Nothing where the ranking metric's total is neither a mean nor pooled, and so cannot be resampled."""
    ready, cache = part.metrics[0], Cache(challenge.private / "statistics", _CACHE_BYTES)
    key = digest(part.key(ready), part.split.groups, [entry.predictions for entry in entries])
    if (remembered := cache.get(key)) is not None:
        return [replace(_UNRANKED, interval=interval, tie_group=group) for interval, group in json.loads(remembered)]
    arrays, pooling = [], None
    for entry in entries:
        scores = part.scores(entry, ready)
        if scores is None or (scores.total is not None and scores.statistics is None):
            return []
        arrays.append(np.array(scores.statistics or scores.per_image))
        pooling = scores.pooling
    if not arrays:
        return []
    direction = ready.metric.higher_is_better
    found = places(np.stack(arrays), pooling=pooling, groups=part.split.groups, higher_is_better=direction)
    cache.put(key, json.dumps([[place.interval, place.tie_group] for place in found]).encode())
    return found


def _corrections(challenge: Challenge, parts: Sequence[PartScores], published: bool) -> list[dict[str, str]]:
    """When published scores were replaced, and why."""
    path = challenge.private / "history.json"
    before = read_record(path, _History) or _History()
    after = _History(dict(before.bases), list(before.corrections))
    changed = set()
    for part in parts if published else ():
        bases = [part.labels, digest([ready.code for ready in part.metrics])]
        earlier = before.bases.get(part.part, bases)
        if earlier != bases:
            # Other metrics may read other labels.
            changed.add("labels" if earlier[1] == bases[1] else "metrics")
        after.bases[part.part] = bases
    after.corrections += [{"time": utc_now(), "changed": what} for what in sorted(changed)]
    if after != before:
        write_record(path, after)
    return after.corrections
