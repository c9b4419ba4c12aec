"""`harness challenge new`."""

import json
import math
import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from itertools import accumulate
from pathlib import Path
from typing import Any

from ..console import warn
from ..data.files.labels import check_task
from ..data.split import Split
from ..disk.writing import digest, write_atomically
from ..errors import InputError, Unavailable
from ..execution.job import Job
from ..execution.settings import load_settings
from ..plugins.options import checkpoints_of
from .folder import SETTINGS_FILE, SHARED_FOLDERS, Challenge, Draw, checked_rules, utc_now, write_record
from .publishing import render

# An interval needs two.
_FEWEST_OF_A_PART = 2


def create(
    root: Path, *, task: str, public: float, quota: int, title: str = "", deadline: str = "", **flags: object
) -> Challenge:
    """Make a contest's folder. The further `flags` choose its data and metrics."""
    for name in (SETTINGS_FILE, "private", *SHARED_FOLDERS):
        if name != "inbox" and (root / name).exists():
            raise InputError(f"{root / name} exists already. Give the contest a new folder.")
    check_task(task)
    job = Job(load_settings(**flags))
    settings, dataset = job.settings, job.dataset
    if dataset.root.is_relative_to(root.resolve()):
        raise InputError(
            f"The gold labels lie within {root}, which the teams can enter. Give the contest another folder."
        )
    split = dataset.split(settings.split, task)
    getattr(split, task)
    given = {
        "title": title or root.resolve().name,
        "quota": quota,
        "deadline": _deadline(deadline) if deadline else None,
        "max_megabytes": 2 + math.ceil(len(split) * 0.003),
        "data": str(dataset.root),
        "split": settings.split,
        "task": task,
        "public": public,
        "protocol": settings.protocol or dataset.protocol(split),
        "numbers": settings.numbers,
        "plugin": [str(Path(file).expanduser().resolve()) for file in settings.plugin],
        "device": settings.device,
    }
    rules = checked_rules(given | _metrics(job, str(given["protocol"]), task, split), "harness challenge new")
    seed = secrets.token_hex(16)
    parts = _draw(split.ids, split.groups, public, seed)
    by_patient = split.groups is not None
    draw = Draw(utc_now(), task, public, dataset.free_labels, dataset.synthetic, by_patient, [*split.ids], seed, *parts)
    (root / "inbox").mkdir(parents=True, exist_ok=True)
    (root / "private").mkdir(mode=0o700)
    (root / "private" / "entries").mkdir()
    write_record(root / "private" / "parts.json", draw)
    written = {name: _as_toml(value) for name, value in rules if value is not None}
    write_atomically(root / SETTINGS_FILE, render("challenge.toml", rules=written))
    return Challenge(root)


def _metrics(job: Job, protocol: str, task: str, split: Split) -> dict[str, Any]:
    """Those that can run now, by name, so that a later install or failure cannot change the ranking."""
    metric_set = job.metric_set(protocol)
    chosen, unavailable = metric_set.choose(task, split)
    if not chosen or (unavailable and getattr(metric_set.protocol, task)[0] in unavailable):
        reasons = [f"{name} cannot run: {reason}" for name, reason in unavailable.items()]
        raise Unavailable("\n".join([*reasons[:1], "Or choose the metrics with --metrics. The first one ranks."]))
    for name, reason in unavailable.items():
        warn(f"{name} is left out of the contest. {reason}")
    options = {name: dict(given) for name, given in job.settings.set.items()}
    for name, given in options.items():
        # Later passes may start in another folder.
        for option in checkpoints_of(metric_set.instance(name).options).keys() & given.keys():
            if isinstance(given[option], str) and (path := Path(given[option]).expanduser()).exists():
                given[option] = str(path.resolve())
    return {"metrics": [ready.name for ready in chosen], "set": options}


def _deadline(text: str) -> datetime:
    try:
        is_day = len(text) <= len("2030-01-31")
        moment = datetime.combine(date.fromisoformat(text), time.max) if is_day else datetime.fromisoformat(text)
        moment = (moment if moment.tzinfo else moment.astimezone()).replace(microsecond=0)
        is_past = moment.astimezone(UTC) <= datetime.now(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--deadline {text} is no date. Write it as 2030-01-31 or 2030-01-31T17:00+01:00.") from None
    if is_past:
        raise InputError(f"--deadline {text} has passed. Give a later one.")
    return moment


def _draw(ids: Sequence[str], patients: Sequence[str] | None, share: float, seed: str) -> tuple[list[str], list[str]]:
    """The public and the private ids. No label plays a part."""
    images = defaultdict(list)
    for image_id, patient in zip(ids, patients or ids, strict=True):
        images[patient].append(image_id)
    units = [images[patient] for patient in sorted(images, key=lambda patient: digest(seed, patient))]
    if min(share, 1 - share) * len(units) < _FEWEST_OF_A_PART:
        what = f"{len(units):,} {'patients' if patients else 'images'}"
        raise InputError(f"--public {share:g} of {what} leaves a part under {_FEWEST_OF_A_PART}. Give it more.")
    sizes = list(accumulate(map(len, units), initial=0))
    cuts = range(_FEWEST_OF_A_PART, len(units) - _FEWEST_OF_A_PART + 1)
    cut = sizes[min(cuts, key=lambda cut: abs(sizes[cut] - share * len(ids)))]
    drawn = [image_id for unit in units for image_id in unit]
    return drawn[:cut], drawn[cut:]


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(name)} = {_as_toml(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return value.isoformat() if isinstance(value, datetime) else json.dumps(value, ensure_ascii=False)
