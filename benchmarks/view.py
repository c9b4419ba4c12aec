"""Time `harness view` on a large synthetic board, and measure its memory. It needs Linux.

Usage: python benchmarks/view.py [--runs 20] [--images 17000] [--times 10]
It is run again with --times as many images, to show how each figure grows. --times 1 leaves that out.
Each request is the first of its kind in a workspace without caches. The server's processor time stands beside the
waiting time, since a busy machine lengthens only the latter.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from harness.store.variety import Variety

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from stored_runs import store, write_rows
from viewing import Viewer, count_on

METRICS = ("bertscore", "rouge1", "bleu1", "cider")
MODALITIES = {"C0040405": "CT", "C0024485": "MRI", "C1306645": "X-ray", "C0041618": "Ultrasound"}
ORGANS = ("kidney", "lung", "ovary", "breast", "femur", "orbit", "adrenal gland", "temporal lobe")
FINDINGS = ("mass", "cyst", "fracture", "hematoma", "abscess", "calcification", "nodule", "effusion")


def caption(chance: random.Random, modality: str) -> str:
    size, side = chance.randint(5, 99), chance.choice(["left", "right"])
    first, second = chance.sample(FINDINGS, 2)
    return f"{modality} showing a {size} mm {first} in the {side} {chance.choice(ORGANS)} (arrow), with no {second}."


def fill(folder: Path, runs: int, images: int) -> list[str]:
    chance, numbers = random.Random(0), np.random.default_rng(0)
    concepts = chance.choices(list(MODALITIES), k=images)
    gold = [caption(chance, MODALITIES[each]) for each in concepts]
    (folder / "test").mkdir(parents=True)
    write_rows(folder / "test_captions.csv", "Caption", gold)
    write_rows(folder / "test_concepts.csv", "CUIs", [f"{each};C{chance.randrange(1500):07}" for each in concepts])
    for index in range(images):
        path = folder / "test" / f"test_{index}.jpg"
        # A file system allows only so many links to one file.
        if index % 10_000:
            path.hardlink_to(path.with_stem(f"test_{index - index % 10_000}"))
        else:
            Image.effect_noise((600, 600), 40).save(path)
    pool = [caption(chance, chance.choice(list(MODALITIES.values()))) for _ in range(images)]
    difficulty, variety = numbers.normal(0.6, 0.05, images), Variety(distinct=images, copied=0)
    return [
        store(
            f"system{run}",
            {name: difficulty + numbers.normal(run * 2e-5, 0.02, images) for name in METRICS},
            values=chance.sample(pool, images),
            gold=gold,
            dataset_path=str(folder),
            synthetic=True,
            variety=variety,
        )
        for run in range(runs)
    ]


def measure(runs: int, images: int, with_errors: bool) -> dict[str, tuple[float, float]]:
    """The seconds waited and the server's processor seconds, by step; and twice its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HARNESS_HOME"] = f"{folder}/home"
        ids, figures = fill(Path(folder, "data"), runs, images), {}
        command = [sys.executable, "-m", "harness", "view", "--port", "0", "--no-browser"]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:

            def processor_seconds() -> float:
                fields = Path(f"/proc/{server.pid}/stat").read_text().split()
                return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

            def step(name: str, request: Callable[[], object]) -> None:
                wall, processor = time.perf_counter(), processor_seconds()
                request()
                figures[name] = time.perf_counter() - wall, processor_seconds() - processor

            def images_with(**fields: object) -> Callable[[], object]:
                return lambda: count_on(viewer.page(**{"system": ids[:2]} | fields)) or sys.exit("No image passed.")

            try:
                port, token = re.search(r":(\d+)/\?token=(\w+)", server.stdout.readline()).groups()
                viewer = Viewer(int(port), token)
                viewer.request(viewer.address("/"))
                figures["from the command to the first page"] = time.perf_counter() - started, processor_seconds()
                step("and then until its tests show", lambda: viewer.page("/"))
                step("sort by another metric", lambda: viewer.request(viewer.address("/", metric="cider")))
                step("and then until the new tests show", lambda: viewer.page("/", metric="cider"))
                step("open the images", images_with())
                step("order by score", images_with(order="worst"))
                step("order by gap", images_with(order="gap"))
                step("order by disagreement", images_with(order="disagreement"))
                step("filter by text", images_with(text="left kidney"))
                step("filter by modality", images_with(modality="CT"))
                step("filter by concept", images_with(concept="C0024485", order="gap"))
                step("tick two other systems", images_with(system=ids[-2:], order="gap", text="cyst"))
                step("tick every system", images_with(system=ids, text="cyst"))
                if with_errors:
                    step("finish reading a run for errors", images_with(system=ids[0], error="mistake|wrong_modality"))
                    step("filter by error", images_with(system=ids[0], error="mistake|wrong_side"))
                kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
                return figures | {"peak memory in MB": (kilobytes * 1024 / 1e6,) * 2}
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--images", type=int, default=17_000)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--no-errors", action="store_true", help="Leave out the filter by error, which takes longest.")
    arguments = parser.parse_args()
    with_errors = not arguments.no_errors
    usual = measure(arguments.runs, arguments.images, with_errors)
    larger = measure(arguments.runs, arguments.images * arguments.times, with_errors) if arguments.times > 1 else {}
    print(f"{arguments.runs} runs × {arguments.images:,} images".ljust(38), "  waited", "processor", end="")
    print(f"  growth at {arguments.times}× the images" if larger else "")
    for name, (wall, processor) in usual.items():
        growth = f"{larger[name][1] / max(processor, 0.01):8.1f}×" if larger else ""
        print(f"{name:38} {wall:8.2f} {processor:9.2f}{growth}")


if __name__ == "__main__":
    main()
