"""Open 100,000 synthetic images in each layout and list train, with the fingerprints cached.

Usage: python benchmarks/datasets.py [--images 100000] [--repeats 3]

Times are the processor's, which other programs disturb less than the clock. They leave out waiting for the disk.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from downloads import LAYOUTS, Case, write_download

# A process of its own, whose time includes starting Python. The digests are what every `eval` needs first.
LISTING = """
import json, re, sys
from harness.data.dataset import open_dataset
from harness.workspace.home import Workspace
split = open_dataset(sys.argv[1], Workspace(sys.argv[2])).split("train")
assert len(split.captions) == len(split.concepts) == len(split.images.digests)
print(json.dumps([len(split), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000]))
"""
IMAGE_BYTES = 6000


def synthetic_cases(count: int) -> list[Case]:
    """Random bytes stand for the images, since listing decodes none."""
    chance = random.Random(0)
    words = [f"word{number}" for number in range(5000)]
    return [
        Case(
            split,
            f"ImageCLEFmedical_Caption_2026_{split}_{number}",
            chance.randbytes(IMAGE_BYTES),
            " ".join(chance.choices(words, k=18)) + ", axial.",
            ";".join(f"C{cui:07}" for cui in chance.sample(range(2000), 3)),
        )
        for split, share in {"train": 0.8, "valid": 0.1, "test": 0.1}.items()
        for number in range(int(count * share))
    ]


def listing(root: Path, home: Path) -> tuple[float, int, float]:
    start = os.times()
    done = subprocess.run([sys.executable, "-c", LISTING, root, home], stdout=subprocess.PIPE, check=True)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system, *json.loads(
        done.stdout
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    cases = synthetic_cases(arguments.images)
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            root, home = (
                write_download(layout, Path(folder, "data"), cases, [("C0000001", "one")]),
                Path(folder, "home"),
            )
            time.sleep(2)  # a file's fingerprint is kept only once it has settled
            cold = listing(root, home)
            warm = sorted(listing(root, home) for _ in range(arguments.repeats))[arguments.repeats // 2]
            print(
                f"{layout:<12} {warm[1]:,} ids  first {cold[0]:.1f} s, {cold[2]:.0f} MB  "
                f"then {warm[0]:.1f} s, {warm[2]:.0f} MB  ({cold[0] / warm[0]:.1f}× faster)",
                flush=True,
            )


if __name__ == "__main__":
    main()
