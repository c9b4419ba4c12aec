"""One pass over a contest's folder: take in, score, publish, and perhaps close."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..console import warn
from ..data.files.problems import some
from ..errors import HarnessError, InputError
from ..execution.job import Job
from .folder import Challenge, Closing, spelled, utc_now
from .inbox import Arrival, take_in
from .publishing import outcome, publish
from .scoring import PartScores
from .standings import board_of, final_entry
from .teams import Team, doubts_about, teams_of


@dataclass
class Pass:
    """What one pass found."""

    news: list[str]
    """A line for each file that it took in."""
    board: dict[str, Any]


def score(root: Path, retry: bool = False) -> Pass | None:
    """None if another pass is waiting for its turn, and so will score what this one took in."""
    challenge = Challenge(root)
    new = _take_in(challenge)
    # One pass scores and at most one waits, so that slow metrics do not pile up cron's processes.
    waiting = _lock(challenge, "waiting")
    try:
        waiting.acquire(timeout=1)
    except Timeout:
        return None
    try:
        with _turn(challenge) as challenge:
            waiting.release()
            return _score_and_publish(challenge, new, retry, closes=False)
    finally:
        waiting.release()


def close(root: Path, early: bool) -> Pass:
    """Fix each team's entry, and rank those on the private part."""
    with _turn(Challenge(root)) as challenge:
        if not (early or challenge.closing):
            if not challenge.deadline:
                raise InputError("There is no deadline, and closing publishes the private scores. Give --early.")
            if utc_now() <= challenge.deadline:
                raise InputError(
                    f"The deadline is {spelled(challenge.deadline)}, and closing publishes the private scores. "
                    "Wait, or give --early."
                )
        return _score_and_publish(challenge, _take_in(challenge), retry=True, closes=True)


def _lock(challenge: Challenge, name: str) -> FileLock:
    """The system releases it when its holder dies."""
    return FileLock(challenge.private / f"{name}.lock")


def _take_in(challenge: Challenge) -> list[Arrival]:
    """Under a lock of its own, so that a file's time is recorded while a long pass is scoring."""
    with _lock(challenge, "inbox"):
        return take_in(challenge)


@contextmanager
def _turn(challenge: Challenge) -> Iterator[Challenge]:
    with _lock(challenge, "scoring"):
        # It may have closed during the wait.
        yield Challenge(challenge.root)


def _score_and_publish(challenge: Challenge, new: Sequence[Arrival], retry: bool, closes: bool) -> Pass:
    teams, started = teams_of(challenge), utc_now()
    if doubts := doubts_about(challenge, teams):
        if closes:
            raise InputError(f"The contest stays open. {doubts}")
        warn(doubts)
    with Job(challenge.settings) as job:
        public = PartScores(challenge, job, "public")
        private = PartScores(challenge, job, "private") if closes or challenge.closing else None
        unscored = public.fill([entry for team in teams for entry in team.entries], retry)
        if private:
            if not challenge.closing:
                _fix_choices(challenge, teams, public, unscored, started)
            private.fill([entry for team in teams if (entry := final_entry(challenge, team, public))], retry)
        board = board_of(challenge, teams, public, private)
        publish(challenge, teams, public, board)
    by_name = {team.name: team for team in teams}
    outcomes = {str(each): outcome(challenge, by_name[each.team], each, public) for each in new if each.team in by_name}
    return Pass([f"{file}: {text.splitlines()[0]}" for file, text in outcomes.items()], board)


def _fix_choices(
    challenge: Challenge, teams: Sequence[Team], public: PartScores, unscored: Sequence[Arrival], time: str
) -> None:
    if unscored:
        raise HarnessError(
            f"The contest stays open, since a team's best entry may be one without a score: {some(unscored)}. "
            f"Mend the cause, or list them under left_out in {challenge.settings_file}."
        )
    chosen = {team.name: entry.label for team in teams if (entry := final_entry(challenge, team, public))}
    files = {team.name: len(team.arrivals) for team in teams}
    challenge.close(Closing(time, challenge.quota, challenge.deadline, files, chosen))
