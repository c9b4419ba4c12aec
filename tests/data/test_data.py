"""Dataset layouts, `harness data info` and `harness data split`."""

import csv
import random
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from test_files import table, zipped
from test_images import encoded

from harness import InputError
from harness.data.dataset import open_dataset
from harness.data.files import read_labels
from harness.data.stratify import stratify
from harness.store.workspace import Workspace

CLEF_2023 = "ImageCLEFmedical_Caption_2023_"
LAYOUTS = {
    "rocov2": ("{}_captions.csv", "{}_concepts.csv", "{}", "clef2024"),
    "zips": ("{}_captions.csv", "{}_concepts.csv", "{}_images.zip", "clef2024"),
    "unzipped on windows": ("{}_Captions.CSV", "{}_concepts.csv", "{0}_images/{0}", "clef2024"),
    "2023": (
        CLEF_2023 + "caption_prediction_{}_labels.csv",
        CLEF_2023 + "concept_detection_{}_labels.csv",
        CLEF_2023 + "{0}_images/{0}",
        "clef2023",
    ),
    "2025": ("{}/captions.csv", "{}/concepts.csv", "{}/images", "clef2026"),
}


def put(name, content):
    path = Path("data") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def build(layout="rocov2"):
    """Train and valid with labels, and test without. An image's grey level is its number."""
    captions, concepts, images, _ = LAYOUTS[layout]
    for split, numbers in {"train": range(40), "valid": range(40, 50), "test": range(50, 53)}.items():
        pictures = {f"a{n}.png": encoded(Image.new("L", (4, 4), n)) for n in numbers}
        if images.endswith(".zip"):
            put(images.format(split), zipped({f"{split}/{name}": content for name, content in pictures.items()}))
        else:
            for name, content in pictures.items():
                put(f"{images.format(split)}/{name}", content)
        if split != "test":
            put(
                captions.format(split), table([("ID", "Caption"), *((f"a{n}", f'=The "lung",\n{n} ') for n in numbers)])
            )
            put(concepts.format(split), "".join(f"a{n},C{n % 2}{';C9' * (n % 5 == 0)}\n" for n in numbers))
    put("._cui_mapping.csv", b"\0")
    put(CLEF_2023 * (layout == "2023") + "cui_mapping.csv", "C0\t[bold]\nC1\todd\n")
    return open_dataset("data", Workspace())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_intact(split):
    numbers = [int(image_id[1:]) for image_id in split.ids]
    assert [image.getpixel((0, 0))[0] for image in split.images] == numbers
    if split.name != "test":
        assert split.captions == [f'=The "lung",\n{n} ' for n in numbers]
        assert split.concepts == [[f"C{n % 2}"] + ["C9"] * (n % 5 == 0) for n in numbers]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_opens_and_splits(layout, cli):
    dataset = build(layout)
    before = contents("data")
    cli("data", "split", "--data", "data", "--out", "new", "--shares", "60,20,20")
    copy = open_dataset("new", Workspace())
    for each, sizes in [(dataset, [36, 10, 4, 3]), (copy, [30, 10, 10, 3])]:
        splits = [each.split(name) for name in ("train", "valid", "dev", "test")]
        assert [len(split) for split in splits] == sizes
        assert len({image_id for split in splits for image_id in split.ids}) == 53
        assert each.protocol(splits[0]) == LAYOUTS[layout][3]
        assert each.concept_names == {"C0": "[bold]", "C1": "odd"}
        for split in splits:
            assert_intact(split)
    assert sum("C9" in row for row in copy.split("dev").concepts) == 2
    assert contents("data") == before


def test_the_real_2023_files(shared):
    dataset = open_dataset(shared / "data/clef2023-head", Workspace())
    split = dataset.split("valid")
    assert (len(split.captions), len(split.concepts), dataset.protocol(split)) == (300, 300, "clef2023")


def test_a_folder_next_to_the_dataset_points_to_it():
    root = build("2025").root
    for folder in (".", "data/valid"):
        with pytest.raises(InputError) as error:
            open_dataset(folder, Workspace())
        assert f"Did you mean --data {root}?" in str(error.value)


@pytest.mark.parametrize("seed", range(20))
def test_stratify_deals_out_exact_sizes(seed):
    chance = random.Random(seed)
    rows = [chance.sample("abcdef", chance.randrange(4)) for _ in range(chance.randrange(60))]
    shares = [chance.random() for _ in range(chance.randint(1, 4))]
    parts = stratify(rows, shares, seed)
    assert len(parts) == len(rows) and parts == stratify(rows, shares, seed)
    assert all(abs(parts.count(part) - len(rows) * share / sum(shares)) <= 1 for part, share in enumerate(shares))


def test_stratify_keeps_real_concepts_closer_to_their_share_than_chance(shared):
    rows = list(read_labels(shared / "data/clef2024-valid/valid_concepts.csv").values.values())
    totals = Counter(cui for row in rows for cui in row)

    def error(parts):
        chosen = Counter(cui for row, part in zip(rows, parts, strict=True) if part for cui in row)
        return sum(abs(chosen[cui] - total / 10) for cui, total in totals.items())

    parts = stratify(rows, [9, 1])
    assert error(parts) < 0.8 * error(random.Random(0).sample(parts, len(parts)))


def test_a_split_clears_away_a_killed_one(cli):
    build()
    Path(".new.0123abcd.partial/train").mkdir(parents=True)
    cli("data", "split", "--data", "data", "--out", "new")
    assert list(Path().glob(".*")) == []


def test_split_is_seeded(cli):
    build()
    for out, seed in [("one", 0), ("same", 0), ("other", 1)]:
        cli("data", "split", "--data", "data", "--out", out, "--seed", seed)
    assert contents("one") == contents("same")
    assert Path("one/dev_concepts.csv").read_text() != Path("other/dev_concepts.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "spoil", "message"),
    [
        (["--out", "data/new"], None, "inside the dataset"),
        (["--out", "."], None, "exists already"),
        (["--out", "new", "--shares", "9,1"], None, "three positive numbers"),
        (["--out", "new", "--shares", "nan,1,1"], None, "three positive numbers"),
        (["--out", "new", "--shares", "1000,1,1"], None, "would get none"),
        (["--out", "new"], lambda: Path("data/valid/a44.png").unlink(), "no image for a44"),
        (["--out", "new"], lambda: Path("data/valid_concepts.csv").unlink(), "no concepts for valid"),
        (["--out", "new"], lambda: put("valid_concepts.csv", "a1,C1\n"), "a1 is in both train and valid"),
    ],
)
def test_a_refused_split_leaves_nothing(cli, flags, spoil, message):
    build()
    if spoil:
        spoil()
    before = sorted(Path().rglob("*"))
    assert message in cli("data", "split", "--data", "data", *flags, status=2).err
    assert sorted(Path().rglob("*")) == before


def test_info_names_faults_and_duplicates(cli):
    build()
    Path("data/train/a3.png").unlink()
    put("train/a4.png", b"not a picture")
    put("train/extra.png", b"")
    put("test/a51.png", Path("data/train/a7.png").read_bytes())
    put("valid_captions.csv", table([("a40", '=The "lung",\n5 '), ("a41", "\x1b[2J"), ("a42", "\x1b[2J")]))
    found = cli("data", "info", "--data", "data", "--json").json
    train, valid = found["splits"]["train"], found["splits"]["valid"]
    assert (train["missing_images"], train["unlabelled_images"]) == (["a3"], ["extra"])
    assert valid["missing_captions"] == [f"a{n}" for n in range(43, 50)]
    assert found["duplicates"] == {
        "ids": [],
        "images": [{"train": ["a7"], "test": ["a51"]}],
        "captions": [{"train": ["a5"], "valid": ["a40"]}],
    }
    text = cli("data", "info", "--data", "data", "--plot", "plots.png").out
    for expected in ["without an image (1): a3", "a4.png is damaged", "a7 (train) = a51 (test)", "[bold]", "\\x1b[2J"]:
        assert expected in text
    with Image.open("plots.png") as plots:
        assert plots.convert("L").getextrema() == (0, 255)


def test_info_statistics_equal_a_plain_count(cli, shared):
    folder = shared / "data/clef2024-valid"
    columns = {}
    for task in ("captions", "concepts"):
        with (folder / f"valid_{task}.csv").open(encoding="utf-8", newline="") as file:
            columns[task] = [row[1] for row in csv.reader(file)][1:]
    found = cli("data", "info", "--data", folder, "--json").json
    lengths, cuis = [len(text.split()) for text in columns["captions"]], ";".join(columns["concepts"]).split(";")
    words, concepts = found["captions"]["words"], found["concepts"]
    assert (words["min"], words["max"], words["mean"]) == (min(lengths), max(lengths), sum(lengths) / 9899)
    assert found["captions"]["distinct"] == len(set(columns["captions"]))
    assert {each["cui"]: each["images"] for each in concepts["frequencies"]} == Counter(cuis)
    assert concepts["per_image"]["mean"] == len(cuis) / 9899


def test_info_keeps_test_labels_out_of_the_statistics(cli):
    build()
    put("test_concepts.csv", "a50,C77\n")
    concepts = cli("data", "info", "--data", "data", "--json").json["concepts"]
    assert (concepts["splits"], concepts["distinct"]) == (["train", "valid"], 3)
