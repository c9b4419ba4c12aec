"""The synthetic demo."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from harness.data.dataset import open_dataset
from harness.store.workspace import Workspace

DRAW = (
    "import sys; from harness.data.demo import demo_folder; from harness.store.workspace import Workspace; "
    "print(demo_folder(Workspace(sys.argv[1])), 'numpy' in sys.modules or 'PIL' in sys.modules)"
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return open_dataset(None, Workspace(tmp_path_factory.mktemp("demo")))


def test_it_is_marked_synthetic_and_its_labels_agree(demo):
    assert (demo.name, demo.synthetic, demo.protocol(demo.split("dev"))) == ("demo", True, "quick")
    splits = [demo.split(name) for name in demo.split_names]
    assert {split.name: len(split) for split in splits} == {"train": 320, "valid": 48, "dev": 40, "test": 40}
    assert len({digest for split in splits for digest in split.images.digests}) == 448
    for split in splits:
        for caption, concepts, manual in zip(split.captions, split.concepts, split.manual_concepts, strict=True):
            assert 8 <= len(caption.split()) <= 16 and 2 <= len(concepts) <= 4 and manual == concepts[:2]
            assert all(demo.concept_names[cui].lower() in caption for cui in concepts[2:])


def test_every_concept_can_be_seen_in_the_pixels(demo):
    def features(grey):
        """The coarse picture, and where it has small bright spots."""
        spots = np.maximum(ndimage.white_tophat(ndimage.uniform_filter(grey, 3), 9) - 60, 0)
        return np.concatenate([grey[::4, ::4], 12 * ndimage.uniform_filter(spots, 24)[::4, ::4]], axis=None)

    def pixels(split):
        return np.array([features(np.asarray(image.convert("L"), float)) for image in split.images])

    train, unseen = demo.split("train"), [demo.split(name) for name in ("valid", "dev", "test")]
    known, queries = pixels(train), np.concatenate([pixels(split) for split in unseen])
    guesses = [train.concepts[np.square(known - query).sum(axis=1).argmin()] for query in queries]
    gold = [row for split in unseen for row in split.concepts]
    for cui in demo.concept_names:
        both = sum(cui in guess and cui in row for guess, row in zip(guesses, gold, strict=True))
        by_chance = sum(cui in row for row in gold) / len(gold)
        assert 2 * both / sum(cui in row for row in guesses + gold) > 2 * by_chance, demo.concept_names[cui]


def test_processes_that_start_together_draw_it_once_and_alike(demo):
    workspace = Workspace()
    (workspace.demo / f".{demo.root.name}.partial" / "train").mkdir(parents=True)
    command = [sys.executable, "-c", DRAW, workspace.root]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    folder = workspace.demo / demo.root.name
    outputs = sorted(process.communicate()[0].strip() for process in processes)
    assert outputs == [f"{folder} False", f"{folder} False", f"{folder} True"]
    assert list(workspace.demo.iterdir()) == [folder]
    for path in demo.root.rglob("*.*"):
        assert (folder / path.relative_to(demo.root)).read_bytes() == path.read_bytes()
