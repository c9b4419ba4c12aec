"""False alarms and power of the test over seeds and images, on synthetic scores.

Usage: python benchmarks/seeds.py [--seeds 3] [--trials 10000]
"""

import argparse
import statistics
import sys
from pathlib import Path

import numpy as np

from harness.boards.model import LEVEL
from harness.boards.statistics.means import randomisation_p

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from simulated_seeds import DESIGNS, IMAGES, SEED_EFFECT, estimates, share_called_different, simulate

GAPS = (0.023, 0.05, 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=10_000, help="for false alarms; power takes a fifth as many")
    arguments = parser.parse_args()
    seeds, trials, fewer = arguments.seeds, arguments.trials, arguments.trials // 5
    print(f"{seeds} seeds, {IMAGES} images, a standard deviation of {SEED_EFFECT:.4f} between seeds")
    for design in DESIGNS:
        alarms = share_called_different(design, trials, seeds=seeds)
        power = [f"{share_called_different(design, fewer, seeds=seeds, gap=gap):.0%} at {gap}" for gap in GAPS]
        detectable = statistics.median(each.detectable for each in estimates(design, fewer, seeds=seeds))
        found = share_called_different(design, fewer, seeds=seeds, gap=detectable)
        print(f"{design}: {alarms:.1%} false alarms; power {', '.join(power)}")
        print(f"  the median detectable gap is {detectable:.3f}; a true one of that size is found in {found:.0%}")
    random = np.random.default_rng(0)
    gaps = np.concatenate([np.subtract(*simulate(random, DESIGNS[0], seeds=1)) for _ in range(fewer)])
    print(f"one seed each, tested over images alone: {np.mean(randomisation_p(gaps) <= LEVEL):.1%} false alarms")


if __name__ == "__main__":
    main()
