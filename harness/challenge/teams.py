"""Which of a team's files count. It follows from the ledger and the rules alone, so no pass can count one twice."""

from dataclasses import dataclass, field

from ..console import warn
from ..data.files.problems import excerpt, some
from ..errors import InputError
from .folder import Challenge, spelled
from .inbox import Arrival, ledgers_by_team

_DEFAULT_CHOICE = ("", "best")


@dataclass
class Team:
    """One team's files, and which of them count."""

    name: str
    arrivals: list[Arrival]
    former_names: list[str]
    entries: list[Arrival] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)
    """Why a file does not count, by its number."""
    choices: dict[int, Arrival | None] = field(default_factory=dict)
    """The entry that each valid choice names. None stands for the best one."""
    doubtful: list[Arrival] = field(default_factory=list)
    """Files that are punctual by their own date and late by the file system's. The organizer must decide."""

    @property
    def names(self) -> list[str]:
        return [self.name, *self.former_names]

    def ways_to_name(self, arrival: Arrival) -> set[str]:
        """What stands for the file in the settings."""
        return {*self.names, *(f"{name}/{arrival.label}" for name in self.names)}

    @property
    def choice(self) -> Arrival | None:
        return self.choices[max(self.choices)] if self.choices else None


def teams_of(challenge: Challenge) -> list[Team]:
    teams = [Team(name, ledger.arrivals, ledger.former_names) for name, ledger in ledgers_by_team(challenge).items()]
    known = {name for team in teams for arrival in team.arrivals for name in team.ways_to_name(arrival)}
    for setting in ("left_out", "on_time"):
        if unknown := set(getattr(challenge.rules, setting)) - known:
            raise InputError(
                f"{challenge.settings_file}: {setting} has {min(unknown)!r}, which is no team and no file. "
                'Write it as "TEAM" or "TEAM/001-run.csv".'
            )
    teams = [_judge(challenge, team) for team in teams]
    return teams if challenge.closing else [team for team in teams if not _has_moved(challenge, team, teams)]


def doubts_about(challenge: Challenge, teams: list[Team]) -> str | None:
    """What the organizer must decide before the close."""
    doubtful = [arrival for team in teams for arrival in team.doubtful]
    if challenge.closing or not doubtful:
        return None
    return (
        f"These files are dated before the deadline, but the file system says that they changed after it: "
        f"{some(doubtful, 20)}. A chmod or a copy of the contest does that to punctual files, and so does a late file "
        f'with an old date. List each one, or its team, in {challenge.settings_file}: on_time = ["{doubtful[0]}"] '
        "counts it, and left_out does not."
    )


def _has_moved(challenge: Challenge, team: Team, teams: list[Team]) -> bool:
    """Whether its folder is gone, and one that is there has sent the same predictions."""
    if not team.entries or (challenge.inbox / team.name).is_dir():
        return False
    sent = {entry.predictions for entry in team.entries}
    twins = [other.name for other in teams if any(entry.predictions in sent for entry in other.entries)]
    twin = next((name for name in twins if (challenge.inbox / name).is_dir()), None)
    if twin:
        outcome = f"{twin} has sent the same predictions, so only that is ranked. Make the folder again to rank both."
    else:
        outcome = f"Its entries still count. To drop them, list the team under left_out in {challenge.settings_file}."
    warn(f"{challenge.inbox / team.name} is gone. {outcome}")
    return twin is not None


def _judge(challenge: Challenge, team: Team) -> Team:
    places: dict[str, int] = {}
    """The entry that a file's name, or its receipt's, stands for."""
    for arrival in team.arrivals:
        if reason := _out_of_bounds(challenge, team, arrival) or arrival.problem:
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


def _out_of_bounds(challenge: Challenge, team: Team, arrival: Arrival) -> str | None:
    closing, deadline, names = challenge.closing, challenge.deadline, team.ways_to_name(arrival)
    if not names.isdisjoint(challenge.rules.left_out):
        return "The organizer has left it out."
    if deadline and arrival.arrived > deadline:
        has_punctual_date = bool(arrival.modified) and arrival.modified <= deadline
        # Naming a team vouches only for its files with a punctual date.
        vouching = names if has_punctual_date else names - set(team.names)
        if vouching.isdisjoint(challenge.rules.on_time):
            is_new = all(entry.predictions != arrival.predictions for entry in team.entries)
            if has_punctual_date and is_new and not (closing or arrival.problem):
                team.doubtful.append(arrival)
                return (
                    f"It is dated before the deadline, {spelled(deadline)}, but changed later. The organizer decides."
                )
            return f"It came after the deadline, {spelled(deadline)}."
    if closing and arrival.number > max(closing.files.get(name, 0) for name in team.names):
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
