"""Time `harness.evaluate` of a trivial function against opening the images and calling it, in a warm process.

    python benchmarks/own_function.py                  10,000 images, scored by ROUGE-1
    python benchmarks/own_function.py --images 2000

The images are copies of roco-sample's figures. Each call returns other captions, so each stores and scores a new run.
Times are the least of the rounds. The target is a ratio of at most 1.3. `evaluate` opens images in several threads, so
its ratio is lower by the clock than in processor time (--cpu-time, for a busy machine).
"""

import argparse
import csv
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

from PIL import Image

import harness

SAMPLE = Path(__file__).resolve().parents[2] / "shared" / "data" / "roco-sample"
BATCH = 32


def make_dataset(root: Path, count: int) -> list[Path]:
    """A test split of `count` figures with their real captions. Returns the images' paths."""
    train = harness.dataset(SAMPLE).train
    figures = {path.stem: path for path in SAMPLE.rglob("*.jpg")}
    (root / "test").mkdir(parents=True)
    paths = [root / "test" / f"figure_{index:05}.jpg" for index in range(count)]
    rows = [("ID", "Caption")]
    for path, (image_id, caption) in zip(paths, cycle(zip(train.ids, train.captions, strict=True))):
        shutil.copyfile(figures[image_id], path)
        rows.append((path.stem, caption))
    with (root / "test_captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return paths


def predict(images: Sequence[Image.Image], turn: int) -> list[str]:
    return [f"A scan of the chest, {image.width} pixels wide, in round {'x' * turn}." for image in images]


def call_directly(paths: Sequence[Path], turn: int) -> None:
    for start in range(0, len(paths), BATCH):
        predict([Image.open(path).convert("RGB") for path in paths[start : start + BATCH]], turn)


def timed(clock: Callable[[], float], work: Callable[[], object]) -> float:
    started = clock()
    work()
    return clock() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true")
    arguments = parser.parse_args()
    seconds = partial(timed, time.process_time if arguments.cpu_time else time.perf_counter)
    with tempfile.TemporaryDirectory() as folder:
        data, home = Path(folder, "figures"), Path(folder, "home")
        paths = make_dataset(data, arguments.images)
        # The digests of files are remembered only once the files have stood still for two seconds.
        time.sleep(2)

        def evaluate(turn: int) -> None:
            harness.evaluate(partial(predict, turn=turn), data=data, split="test", metrics="rouge1", home=home)

        first = seconds(partial(evaluate, 0))
        turns = range(1, arguments.rounds + 1)
        rounds = [(seconds(partial(call_directly, paths, turn)), seconds(partial(evaluate, turn))) for turn in turns]
    direct, ours = map(min, zip(*rounds, strict=True))
    print(
        f"{len(paths):,} images: opening and calling {direct:.2f} s, evaluate {ours:.2f} s, ratio {ours / direct:.2f}"
    )
    print(f"The first call, which also checks and digests every image: {first:.2f} s")


if __name__ == "__main__":
    main()
