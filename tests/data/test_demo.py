"""The synthetic demo."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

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


def coarse(grey):
    return grey[::4, ::4]


def bright_spots(grey):
    spots = np.maximum(ndimage.white_tophat(ndimage.uniform_filter(grey, 3), 9) - 60, 0)
    return coarse(ndimage.uniform_filter(spots, 24))


def test_every_concept_can_be_seen_in_the_pixels(demo):
    """In one view or the other, the nearest training image beats chance, whose F1 is the concept's share."""
    splits = [demo.split(name) for name in ("train", "valid", "dev", "test")]
    greys = [np.asarray(image.convert("L"), float) for split in splits for image in split.images]
    gold = np.array([[cui in row for cui in demo.concept_names] for split in splits for row in split.concepts])
    known, f1 = len(splits[0]), []
    for view in (coarse, bright_spots):
        vectors = np.array([view(grey).ravel() for grey in greys])
        guesses = gold[cdist(vectors[known:], vectors[:known]).argmin(axis=1)]
        f1.append(2 * (guesses & gold[known:]).sum(axis=0) / (guesses.sum(axis=0) + gold[known:].sum(axis=0)))
    assert (np.max(f1, axis=0) > gold[known:].mean(axis=0) + 0.15).all()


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
