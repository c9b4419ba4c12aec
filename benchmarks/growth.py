"""How `eval --system knn` grows from 8,000 to 80,000 synthetic training images, from an empty workspace.

Usage: python benchmarks/growth.py [--images 8000,80000] [--size 32] [--encoder NAME]

valid and test grow too, at a tenth of train each. The default encoder is timm's tiny test_resnet with random weights,
so that the time is that of reading, caching, training the head for two epochs and searching, and not of the encoder.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from child_process import cost_of
from miniature import save_timm, write_table

CONCEPTS = 2000


def write_dataset(root: Path, count: int, size: int) -> None:
    chance = np.random.default_rng(0)
    for split, images in {"train": count, "valid": count // 10, "test": count // 10}.items():
        (root / split).mkdir(parents=True)
        rows = []
        for number in range(images):
            picture = io.BytesIO()
            Image.fromarray(chance.integers(0, 256, (size, size), np.uint8)).save(picture, "JPEG")
            (root / split / f"{split}_{number}.jpg").write_bytes(picture.getvalue())
            concepts = {f"C{concept:07}" for concept in (CONCEPTS * chance.random(3) ** 4).astype(int)}
            rows.append((f"{split}_{number}", ";".join(sorted(concepts))))
        write_table(root / f"{split}_concepts.csv", ["ID", "CUIs"], rows)


def evaluate(folder: Path, system: str) -> tuple[float, float, float]:
    """Seconds on the clock and of the processor, and gigabytes at the peak."""
    command = [sys.executable, "-m", "harness", "eval", "--system", system, "--data", "data", "--split", "test"]
    environment, start = os.environ | {"HARNESS_HOME": str(folder / "home")}, time.perf_counter()
    process = subprocess.Popen([*command, "--metrics", "f1"], cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    seconds, peak = cost_of(process, "The evaluation failed.")
    return time.perf_counter() - start, seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", default="8000,80000")
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--encoder", help="A name on the hub, or an absolute path.")
    arguments, first = parser.parse_args(), None
    for count in map(int, arguments.images.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            save_timm(folder / "tiny", "test_resnet")
            write_dataset(folder / "data", count, arguments.size)
            tagger = f"cnn_ffnn(encoder='{arguments.encoder or 'tiny'}', image_size={arguments.size}, epochs=2)"
            clock, processor, peak = evaluate(folder, f"knn(tagger={tagger})")
        first = first or (clock, processor)
        print(
            f"{count:,} images: {clock:.0f} s ({clock / first[0]:.1f}×), {processor:.0f} s of the processor "
            f"({processor / first[1]:.1f}×), {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
