"""Time `harness leaderboard` on a large synthetic board, cold and warm, and measure its memory.

Usage: python benchmarks/board.py [--runs 100] [--images 17000] [--repeats 3]
Many runs on a small split: python benchmarks/board.py --runs 5000 --images 20 --repeats 1
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from harness.store.variety import Variety

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from stored_runs import store

METRICS = ("bertscore", "rouge1", "bleu1", "cider")


def fill(runs: int, images: int) -> None:
    random = np.random.default_rng(0)
    shared = {name: random.random(images) for name in METRICS[1:]}
    difficulty = random.normal(0.6, 0.05, images)
    for run in range(runs):
        # Only the ranking metric's per-image scores are read, so only they differ between runs.
        scores = {METRICS[0]: difficulty + random.normal(run * 2e-5, 0.02, images), **shared}
        store(f"system{run}", scores, synthetic=True, variety=Variety(distinct=images, copied=0))


def timed() -> tuple[float, float]:
    """The wall and CPU seconds of the whole command."""
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    table = subprocess.run([sys.executable, "-m", "harness", "leaderboard"], capture_output=True, check=True).stdout
    wall = time.perf_counter() - start
    if b"95% interval" not in table or b"randomisation test" not in table:
        raise SystemExit("The board has no intervals or tests.")
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--images", type=int, default=17_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESS_HOME"] = home
        os.chdir(home)
        fill(arguments.runs, arguments.images)
        times: dict[str, list[tuple[float, float]]] = {"first time": [], "second time": []}
        for _ in range(arguments.repeats):
            shutil.rmtree(Path(home, "cache"), ignore_errors=True)
            for measured in times.values():
                measured.append(timed())
    print(f"{arguments.runs} runs × {arguments.images:,} images, median of {arguments.repeats}")
    for name, measured in times.items():
        wall, cpu = map(statistics.median, zip(*measured, strict=True))
        print(f"  {name}: {wall:.2f} s ({cpu:.2f} s of CPU)")
    # Linux counts kilobytes, and macOS bytes.
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"  peak memory: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
