"""Which of a team's files count. It follows from the ledger and the rules alone, so no pass can count one twice."""

from dataclasses import dataclass, field

from ..data.files.problems import excerpt
from ..errors import InputError
from .folder import Challenge, spelled
from .inbox import Arrival, arrivals_by_team

_DEFAULT_CHOICE = ("", "best")


@dataclass
class Team:
    name: str
    arrivals: list[Arrival]
    entries: list[Arrival] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)
    """Why a file does not count, by its number."""
    choices: dict[int, Arrival | None] = field(default_factory=dict)
    """The entry that each valid choice names. None stands for the best one."""

    @property
    def choice(self) -> Arrival | None:
        return self.choices[max(self.choices)] if self.choices else None


def teams_of(challenge: Challenge) -> list[Team]:
    found = arrivals_by_team(challenge)
    known = {*found, *(str(arrival) for arrivals in found.values() for arrival in arrivals)}
    for name in challenge.rules.left_out:
        if name not in known:
            raise InputError(
                f"{challenge.settings_file}: left_out has {name!r}, which is no team and no file. "
                'Write it as "TEAM" or "TEAM/001-run.csv".'
            )
    return [_judge(challenge, Team(name, arrivals)) for name, arrivals in found.items()]


def _judge(challenge: Challenge, team: Team) -> Team:
    places: dict[str, int] = {}
    """The entry that a file's name, or its receipt's, stands for."""
    for arrival in team.arrivals:
        if reason := _out_of_bounds(challenge, arrival) or arrival.problem:
            team.refusals[arrival.number] = reason
        elif arrival.choice is None and (place := _enter(team, arrival, challenge.quota)) is not None:
            places |= dict.fromkeys([arrival.name, arrival.label, f"{arrival.label}.txt"], place)
    for arrival in team.arrivals:
        if arrival.choice is None or arrival.number in team.refusals:
            continue
        if arrival.choice in places:
            team.choices[arrival.number] = team.entries[places[arrival.choice]]
        elif arrival.choice.lower() in _DEFAULT_CHOICE:
            team.choices[arrival.number] = None
        else:
            names = ", ".join([*(entry.label for entry in team.entries), "best"])
            team.refusals[arrival.number] = f"{excerpt(arrival.choice)} is none of your entries. Write one of: {names}."
    return team


def _out_of_bounds(challenge: Challenge, arrival: Arrival) -> str | None:
    closing, deadline = challenge.closing, challenge.deadline
    if not {arrival.team, str(arrival)}.isdisjoint(challenge.rules.left_out):
        return "The organizer has left it out."
    if deadline and arrival.arrived > deadline:
        return f"It came after the deadline, {spelled(deadline)}."
    if closing and arrival.number > closing.files.get(arrival.team, 0):
        return f"It came after the close, {spelled(closing.time)}."
    return None


def _enter(team: Team, arrival: Arrival, quota: int) -> int | None:
    """The place among the entries that holds its predictions, if any does."""
    for place, entry in enumerate(team.entries):
        if entry.predictions == arrival.predictions:
            team.refusals[arrival.number] = f"It holds the same predictions as {entry.label}, which counts once."
            return place
    for place, entry in enumerate(team.entries):
        # Only once an entry, or a team could try ending after ending for free.
        if entry.number == arrival.completes and entry.completes is None:
            team.refusals[entry.number] = f"It was half copied. {arrival.label} takes its place."
            team.entries[place] = arrival
            return place
    if len(team.entries) >= quota:
        team.refusals[arrival.number] = f"Your team has used its quota of {quota}."
        return None
    team.entries.append(arrival)
    return len(team.entries) - 1
