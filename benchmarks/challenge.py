"""Time `harness challenge` on a synthetic contest of two sizes, measure its memory, and kill it at random.

Usage: python benchmarks/challenge.py [--teams 200] [--entries 10] [--images 300] [--kills 20]
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from contests import ROOT, gold_captions, guesses, rows, submit, write_gold

COMMAND = [sys.executable, "-m", "harness", "challenge"]


def measured(command: str, *flags: str) -> str:
    process = subprocess.Popen([*COMMAND, command, str(ROOT), *flags], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {megabytes:.0f} MB"


def fill(teams: int, entries: int, images: int) -> None:
    gold = gold_captions(images)
    write_gold(gold)
    measured("new", *f"--data data --split test --task captions --metrics rouge1,cider --quota {entries}".split())
    for team in range(teams):
        for entry in range(entries):
            submit(f"team{team}", f"{entry}.csv", guesses(0.3 + 0.4 * team / teams, entry, gold))


def check(teams: int, entries: int) -> None:
    """Each file has one receipt, with a score and a place of its own in the quota."""
    for team in (f"team{number}" for number in range(teams)):
        receipts = sorted((ROOT / "receipts" / team).glob("*.csv.txt"))
        scored = [
            f"Entry {place} of {entries}. Public score" in path.read_text() for place, path in enumerate(receipts, 1)
        ]
        if scored != [True] * entries:
            raise SystemExit(f"{team} has lost an entry, or has one twice.")
    if [row["entries"] for row in rows().values()] != [entries] * teams:
        raise SystemExit("The board has other entries than were sent.")


def kill_at_random(kills: int, entries: int) -> Iterator[bool]:
    """Kill each pass after it has written a random number of files, and tell whether it was still running."""
    chance = random.Random(0)

    def written() -> int:
        return sum(len(names) for _, _, names in os.walk(ROOT / "private")) + len(os.listdir(ROOT / "receipts"))

    for _ in range(kills):
        # An entry makes three such files: its copy and two scores.
        target = written() + chance.randint(1, 1 + 4 * entries // kills)
        process = subprocess.Popen([*COMMAND, "score", str(ROOT)], stdout=subprocess.DEVNULL)
        while process.poll() is None and written() < target:
            time.sleep(0.05)
        time.sleep(chance.random() / 50)
        process.kill()
        yield process.wait() < 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("teams", 200), ("entries", 10), ("images", 300), ("kills", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    entries, images, fewer = arguments.entries, arguments.images, max(1, arguments.teams // 4)
    for teams in (fewer, arguments.teams):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            fill(teams, entries, images)
            print(f"{teams} teams with {entries} entries, {images:,} synthetic images, ROUGE-1 and CIDEr")
            print(f"  first pass: {measured('score')}")
            print(f"  nothing new: {measured('score')}")
            check(teams, entries)
            print(f"  close: {measured('close')}", flush=True)
    if arguments.kills:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            fill(fewer, entries, images)
            killed = sum(kill_at_random(arguments.kills, fewer * entries))
            measured("score")
            check(fewer, entries)
            print(f"{killed} passes over {fewer * entries} entries were killed: none was lost or counted twice")


if __name__ == "__main__":
    main()
