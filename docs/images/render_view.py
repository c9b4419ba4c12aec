"""Take the README's picture of `harness view`, on the synthetic demo. It needs Chromium and playwright.

Usage: python docs/images/render_view.py
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import harness
from harness.data.dataset import open_dataset
from harness.store.workspace import Workspace

FEATURES: dict[str, Callable[[Image.Image], object]] = {
    "nearest_by_pixels": lambda image: np.ravel(image.convert("L").resize((24, 24))),
    "nearest_by_histogram": lambda image: image.convert("L").histogram(),
}


def make_runs() -> None:
    """Each system copies the caption of the training image that is nearest by its features."""
    demo = open_dataset(None, Workspace())
    train, dev = demo.split("train"), demo.split("dev")
    for name, features in FEATURES.items():
        known = np.array([features(image) for image in train.images], float)
        nearest = [np.abs(known - features(image)).sum(axis=1).argmin() for image in dev.images]
        with open(f"{name}.csv", "w", newline="", encoding="utf-8") as file:
            captions = [train.captions[index] for index in nearest]
            csv.writer(file).writerows([("ID", "Caption"), *zip(dev.ids, captions, strict=True)])
    harness.score([f"{name}.csv" for name in FEATURES], split="dev", metrics="rouge1,bleu1,facts")
    harness.evaluate("constant", metrics="rouge1,bleu1,facts")


def main() -> None:
    out = Path(__file__).resolve().with_name("view.png")
    command = [sys.executable, "-m", "harness", "view", "--port", "0", "--no-browser"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HARNESS_HOME"] = f"{folder}/home"
        make_runs()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 800})
                page.goto(server.stdout.readline().strip().replace("/?", "/images?order=gap&"))
                page.wait_for_load_state("networkidle")
                page.screenshot(path=out)
            finally:
                server.terminate()
    Image.open(out).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(out, optimize=True)


if __name__ == "__main__":
    main()
