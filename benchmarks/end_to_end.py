"""The main job as whole commands, from an empty workspace: on the synthetic demo, or on a dataset's test split.

Usage: python benchmarks/end_to_end.py [--data DIR] [--keep WORKSPACE]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.data.files import read_labels
from harness.systems.captioners.overlap import mean_rouge

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from child_process import cost_of


def run(name: str, *arguments: str) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "harness", *arguments], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read() if process.stdout else ""
    _, peak = cost_of(process, f"{name} failed.")
    print(f"{name}: {time.perf_counter() - start:.2f} s, {peak:.2f} GB", flush=True)
    return output


def against_shuffled_references(home: Path, run_id: str, data: Path) -> None:
    lines = (home / "runs" / run_id / "predictions.jsonl").read_bytes().splitlines()
    captions = [json.loads(line)["value"] for line in lines]
    gold = list(read_labels(data / "test_captions.csv").values.values())
    shuffled = [mean_rouge(captions, random.Random(seed).sample(gold, len(gold))) for seed in range(100)]
    print(
        f"instructblip, ROUGE-1: {mean_rouge(captions, gold):.4f}; against 100 shuffles of the references "
        f"{statistics.fmean(shuffled):.4f} (highest {max(shuffled):.4f}); {len(set(captions))} distinct captions"
    )


def main(data: str | None, home: Path) -> None:
    os.environ["HARNESS_HOME"] = str(home)
    where = ["--data", data, "--split", "test", "--protocol", "quick"] if data else []
    for name, alpha in [("first run", "0.2"), ("another alpha", "0.5"), ("a repeat", "0.2")]:
        run(name, "eval", "--system", "tuples_dmm", "--alpha", alpha, *where)
    run("dmmcs", "eval", "--system", "dmmcs", *where)
    [plain] = json.loads(run("instructblip", "eval", "--system", "instructblip", "--json", *where))
    run("--help", "--help")
    print(run("leaderboard", "leaderboard"))
    if data:
        against_shuffled_references(home, plain["run"], Path(data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--keep", type=Path, help="Work in this new folder, and keep it.")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists, and the first run must start from nothing.")
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.keep or Path(scratch))
