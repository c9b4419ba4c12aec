"""All that the teams get to see: the kit, the receipts and the site."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape

from .. import __version__
from ..console import printable, warn
from ..data.files.submissions.editions import HEADERS
from ..data.files.submissions.writing import csv_text
from ..disk.writing import is_temporary, write_atomically
from ..reports.names import usual_name
from ..reports.text import number, one_line, span
from .access import copy_access, take_back
from .folder import Challenge, spelled
from .inbox import CHOICE_FILE, Arrival
from .reading import MOST_MEMBERS
from .scoring import PartScores
from .standings import PUBLIC_DECIMALS, final_entry, shown_scores
from .teams import Team

SAMPLE = "sample_submission.csv"
_PLACEHOLDERS = {"captions": "Your caption, quoted if it holds a comma", "concepts": "C0000000;C0000001"}


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("harness.challenge"), PackageLoader("harness.reports")]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(spelled=spelled, usual_name=usual_name, number=number, span=span)
    return environment


def kit_files(challenge: Challenge, about: Mapping[str, Any], on_codabench: bool = False) -> dict[str, str]:
    task, ids = challenge.draw.task, challenge.draw.ids
    rules = render(
        "rules.md",
        **about,
        on_codabench=on_codabench,
        header=",".join(HEADERS[task]),
        sample=SAMPLE,
        choice_file=CHOICE_FILE,
        megabytes=challenge.rules.max_megabytes,
        members=MOST_MEMBERS,
    )
    return {
        "ids.csv": csv_text(HEADERS[task], ((image_id, "") for image_id in ids)),
        SAMPLE: csv_text(HEADERS[task], ((image_id, _PLACEHOLDERS[task]) for image_id in ids)),
        "rules.md": rules,
    }


def publish(challenge: Challenge, teams: Sequence[Team], public: PartScores, board: Mapping[str, Any]) -> None:
    _write(challenge.kit, kit_files(challenge, board))
    challenge.receipts.mkdir(mode=0o700, exist_ok=True)
    _share(challenge.inbox, [challenge.receipts])
    for team in teams:
        folder, inbox = challenge.receipts / team.name, challenge.inbox / team.name
        receipts = {f"{each.label}.txt": _receipt(challenge, team, each, public) for each in team.arrivals}
        receipts["summary.txt"] = _summary(challenge, team, public)
        if folder.is_symlink():
            warn(f"{folder} is a link, so it gets no receipts. Remove it.")
            continue
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            take_back(folder)
            _write(folder, receipts)
            _share(inbox, [*(folder / name for name in receipts), folder])
        except OSError as error:
            warn(f"{folder} did not get its receipts: {error.strerror}.")
    page = render("site.html", **board, decimals=PUBLIC_DECIMALS, version=__version__)
    _write(challenge.site, {"board.json": json.dumps(board, indent=1) + "\n", "index.html": page})


def _share(inbox: Path, paths: Sequence[Path]) -> None:
    failures = []
    for path in paths:
        try:
            copy_access(inbox, path)
        except OSError as error:
            failures.append(error.strerror)
    if failures:
        warn(
            f"{paths[-1]} could not get the access of {inbox} ({failures[-1]}), so the teams may not read it. "
            "Own both folders, and give the inbox to a group that you and the team are in."
        )


def outcome(challenge: Challenge, team: Team, arrival: Arrival, public: PartScores) -> str:
    """A metric's own notes and errors stay out, since they would show which images are public."""
    if arrival.number in team.refusals:
        return f"Not counted. {team.refusals[arrival.number]}"
    if arrival.number in team.choices:
        entry = team.choices[arrival.number]
        return f"Chosen for the final ranking: {entry.label if entry else 'your best public entry'}."
    counted = f"Entry {team.entries.index(arrival) + 1} of {challenge.quota}."
    if not (scores := shown_scores(challenge, arrival, public)):
        return f"{counted} It is not scored yet."
    cells = [f"{name}={'none' if value is None else number(value, PUBLIC_DECIMALS)}" for name, value in scores.items()]
    return f"{counted} Public score: {'  '.join(cells)}"


def _receipt(challenge: Challenge, team: Team, arrival: Arrival, public: PartScores) -> str:
    lines = [f"Team: {one_line(team.name)}", f"File: {one_line(arrival.name)}"]
    lines += [f"SHA-256: {arrival.sha256}"] if arrival.sha256 else []
    lines += [f"Arrived: {spelled(arrival.arrived)}", f"First seen: {spelled(arrival.seen)}", ""]
    lines += [outcome(challenge, team, arrival, public), *(f"Warning: {each}" for each in arrival.warnings)]
    if team.refusals.get(arrival.number) == arrival.problem:
        lines += ["", "Mend it and put it here again. A file that was still being copied is read again by itself."]
    return printable("\n".join(lines)) + "\n"


def _summary(challenge: Challenge, team: Team, public: PartScores) -> str:
    lines = [f"Team: {one_line(team.name)}", f"Entries: {len(team.entries)} of {challenge.quota}"]
    if entry := final_entry(challenge, team, public):
        why = "your choice" if entry == team.choice else "your best public entry"
        lines.append(f"For the final ranking: {entry.label} ({why})")
    firsts = [outcome(challenge, team, each, public).partition("\n")[0] for each in team.arrivals]
    lines += ["", *(f"{each.label}: {first}" for each, first in zip(team.arrivals, firsts, strict=True))]
    return printable("\n".join(lines)) + "\n"


def _write(folder: Path, files: Mapping[str, str]) -> None:
    """Only what has changed, so that a file's date tells of news, and nothing is uploaded again."""
    for name, text in files.items():
        path, content = folder / name, text.encode("utf-8", "backslashreplace")
        is_plain = path.is_file() and not path.is_symlink() and path.stat().st_nlink == 1
        if not (is_plain and path.stat().st_size == len(content) and path.read_bytes() == content):
            if not is_plain:
                path.unlink(missing_ok=True)
            write_atomically(path, content, durable=False)
    for path in folder.iterdir():
        if is_temporary(path.name):
            path.unlink()
