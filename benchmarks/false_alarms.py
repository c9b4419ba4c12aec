"""How often a synthetic board of equal systems calls some row worse, and how often it finds a row that is.

Usage: python benchmarks/false_alarms.py [--boards 1000] [--systems 2 10 22] [--kinds means seeds]
       python benchmarks/false_alarms.py --subgroups 4    (any alarm in any subgroup; two systems are put to compare)
"""

import argparse
import sys
from pathlib import Path

from scipy.stats import binom

from harness.boards.model import LEVEL

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from simulated_boards import ONE_SEED, THREE_SEEDS, alarms_across_subgroups, false_alarms, power

KINDS = ONE_SEED + THREE_SEEDS
# A true gap that each kind of board usually finds between two systems.
GAPS = dict.fromkeys(KINDS, 0.15) | {"means": 0.025, "corpus score": 0.04, "rate": 0.2, "patients": 0.06}
GAPS |= {"shared seeds": 0.04, "macro": 0.4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=1000, help="for false alarms; power takes a fifth as many")
    parser.add_argument("--systems", type=int, nargs="+", default=[2, 10, 22])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--subgroups", type=int, help="test within this many subgroups, and measure no power")
    arguments = parser.parse_args()
    boards, sizes, worst = arguments.boards, arguments.systems, 0.0
    print(f"Boards of {' / '.join(map(str, sizes))} systems")
    for kind in arguments.kinds:
        if arguments.subgroups:
            alarms = [alarms_across_subgroups(kind, systems, arguments.subgroups, boards) for systems in sizes]
            worst = max(worst, *alarms)
            print(f"{kind}: false alarms {' / '.join(f'{each:.1%}' for each in alarms)}", flush=True)
            continue
        alarms = [false_alarms(kind, systems, boards) for systems in sizes]
        found = [power(kind, systems, -(-boards // 5), GAPS[kind]) for systems in sizes]
        worst = max(worst, *alarms)
        print(
            f"{kind}: false alarms {' / '.join(f'{each:.1%}' for each in alarms)}; "
            f"a gap of {GAPS[kind]} is found on {' / '.join(f'{each:.0%}' for each in found)}",
            flush=True,
        )
    if "patients" in arguments.kinds and not arguments.subgroups:
        naive = false_alarms("patients", sizes[0], boards, knows_patients=False)
        print(f"patients, {sizes[0]} systems, with images taken to be independent: false alarms {naive:.1%}")
    # A test that keeps its level passes this bound in all the cells together 19 times in 20.
    bound = binom.isf(LEVEL / (len(sizes) * len(arguments.kinds)), boards, LEVEL) / boards
    if worst > bound:
        raise SystemExit(f"{worst:.1%} false alarms are more than {LEVEL:.0%} and sampling error allow ({bound:.1%}).")


if __name__ == "__main__":
    main()
