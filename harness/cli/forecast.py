"""What `--dry-run` prints."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from .output import print_json, print_wrapped


def print_steps(steps: Sequence[dict[str, Any]], as_json: bool) -> None:
    """A line for each model and run, and then one for each download."""
    if as_json:
        print_json(steps)
        return
    several_splits = len({step["split"] for step in steps} - {None}) > 1
    for step in steps:
        facts = [f"on {step['split']}"] if several_splits and step["split"] else []
        facts += [f"about {_clock(step['seconds'])}"] if step["seconds"] is not None else []
        facts += [f"up to {step['requests']:,} requests"] if step["requests"] else []
        print_wrapped(f"{step['kind']:<6}{step['state']:<11} {step['label']}" + "".join(f"; {f}" for f in facts), 0, 18)
    for each in (each for step in steps for each in step["downloads"]):
        size = "size unknown" if each["bytes"] is None else f"{each['bytes'] / 1e6:,.0f} MB"
        print_wrapped(f"{'download':<18}{each['name']}; {size}", 0, 18)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=max(1, round(seconds)))
