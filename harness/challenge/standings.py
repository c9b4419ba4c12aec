"""The board as plain values. Before the close it is given the public part alone."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..boards.statistics.entries import Entry
from ..boards.statistics.ranking import Place, rank
from ..disk.cache import Cache
from ..disk.writing import digest
from ..execution.ordering import ranks
from ..reports.text import one_line, without_folders
from .folder import Challenge, read_record, utc_now, write_record
from .inbox import Arrival
from .scoring import PartScores
from .teams import Team

# Every further digit would tell a team more about the public labels.
PUBLIC_DECIMALS = 6
# Finer differences come from the order of sums.
_DECIMALS = {"public": PUBLIC_DECIMALS, "private": 12}
_CACHE_BYTES = 5_000_000


@dataclass
class _History:
    bases: dict[str, list[str]] = field(default_factory=dict)
    """What each part's published scores rest on: its labels, and the metrics."""
    corrections: list[dict[str, str]] = field(default_factory=list)


def best_entry(team: Team, public: PartScores) -> Arrival | None:
    """The earliest of the best."""
    ready = public.metrics[0]
    totals = [(public.totals(entry) or {}).get(ready.name) for entry in team.entries]
    found = ranks(
        [None if each is None else round(each, PUBLIC_DECIMALS) for each in totals], ready.metric.higher_is_better
    )
    return team.entries[found.index(1)] if 1 in found else None


def final_entry(challenge: Challenge, team: Team, public: PartScores) -> Arrival | None:
    """The close fixes it, so that corrected labels cannot swap it after its private score is known."""
    chosen = challenge.closing.chosen if challenge.closing else {}
    fixed = next((chosen[name] for name in team.names if name in chosen), None)
    return next((entry for entry in team.entries if entry.label == fixed), team.choice) or best_entry(team, public)


def shown_scores(challenge: Challenge, entry: Arrival, part: PartScores) -> dict[str, float | None]:
    return {name: _shown(challenge, total) for name, total in (part.totals(entry) or {}).items()}


def board_of(challenge: Challenge, teams: Sequence[Team], public: PartScores, private: PartScores | None) -> dict:
    best = {team.name: entry for team in teams if (entry := best_entry(team, public))}
    shown, part = best, private or public
    if private:
        shown = {team.name: entry for team in teams if (entry := final_entry(challenge, team, public))}
    places = _places(challenge, shown, part)
    public_places = _places(challenge, best, public) if private else places
    counts = {team.name: len(team.entries) for team in teams}
    rows = []
    for name, place in sorted(places.items(), key=lambda each: each[1].rank or math.inf):
        entry = shown[name]
        row: dict[str, Any] = {
            "rank": place.rank,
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
            row["public_rank"] = before = public_places.get(name, Place()).rank
            row["rank_change"] = before - place.rank if before and place.rank else None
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


def _places(challenge: Challenge, entries: Mapping[str, Arrival], part: PartScores) -> dict[str, Place]:
    """By team, from the earliest entry. They are remembered, as most passes bring nothing new."""
    ready, cache = part.metrics[0], Cache(challenge.private / "statistics", _CACHE_BYTES)
    teams = sorted(entries, key=lambda team: (entries[team].arrived, team))
    scored = {team: entries[team] for team in teams if part.totals(entries[team]) is not None}
    key = digest("places", part.key(ready), part.split.groups, [entry.predictions for entry in scored.values()])
    if (remembered := cache.get(key)) is None:
        found = rank(
            [Entry([part.scores(entry, ready)]) for entry in scored.values()],
            higher_is_better=ready.metric.higher_is_better,
            patients=part.split.groups,
            tie_groups=True,
            decimals=_DECIMALS[part.part],
        )
        remembered = json.dumps(list(map(asdict, found))).encode()
        cache.put(key, remembered)
    places = dict(zip(scored, json.loads(remembered), strict=True))
    return {team: Place(**places.get(team, {})) for team in teams}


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
