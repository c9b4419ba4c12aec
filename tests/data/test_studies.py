"""Tables of studies: several images an example, labels that are not CUIs, and patients."""

import json
import random
import shutil
from collections import defaultdict
from pathlib import Path

import miniature
import numpy as np
import pytest
from miniature import values_of, write_table
from studies import study_rows, write_rows

import harness
from harness.data.dataset import open_dataset
from harness.data.split import field_digest
from harness.data.stratify import stratify
from harness.store.workspace import Workspace

PLUGIN = """
import harness, numpy

class First(harness.Tagger):
    name = "first"
    def learns_from(self): return ["train.concepts", "train.groups", "train.references"]
    def fit(self, data):
        assert len(data.train.groups) == len(data.train.references) == len(data.train)
    def embed(self, images):
        return numpy.array([numpy.asarray(image.resize((3, 3)), float).ravel() for image in images])
    def predict(self, images):
        return [harness.Prediction(["CHEST", "lung", "Brain", "Unheard of"], {"chest": 1}) for image in images]

class Every(harness.Captioner):
    name = "every"
    def predict(self, images):
        return [" ".join(str(view.getpixel((0, 0))) for view in images.views(at)) for at in range(len(images))]
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    source = miniature.make_dataset(tmp_path_factory.mktemp("source"), {"train": 30, "valid": 6, "test": 6})
    folder = tmp_path_factory.mktemp("studies")
    return source, folder, study_rows(source, folder)


@pytest.fixture
def rows(made):
    """Of a table that the test writes into ward/."""
    shutil.copytree(made[1], "ward")
    Path("mine.py").write_text(PLUGIN)
    Path("harness.toml").write_text('data = "ward"\nmetrics = "rouge1,f1"\nplugin = "mine.py"\nsplit = "test"\n')
    return json.loads(json.dumps(made[2]))


def opened(path="ward"):
    return open_dataset(path, Workspace())


def contents(path="ward", fields=("ids", "captions", "concepts", "groups")):
    splits = [opened(path).split(name) for name in ("train", "valid", "dev", "test")]
    return [[split.images.view_digests, *(getattr(split, field) for field in fields)] for split in splits]


def renamed(rows, **names):
    return [{names.get(key, key): cell for key, cell in row.items() if names.get(key, key)} for row in rows]


def test_a_table_opens_as_written(rows):
    write_rows("ward/studies.csv", rows)
    dataset, wanted = opened(), [row for row in rows if row["split"] == "test"]
    split = dataset.split("test")
    found = zip(split.ids, split.groups, split.captions, split.concepts, strict=True)
    assert list(found) == [(row["id"], row["patient"], row["text"], row["labels"]) for row in wanted]
    assert dataset.concept_names == {name: name for name in miniature.NAMES.values()}
    first, second = map(np.asarray, split.images[2:4].views(1))
    assert (first == np.asarray(split.images[3])).all() and (first[:, ::-1] == second).all()
    flat = split.images[2:4].unstacked
    assert (np.asarray(flat[3]) == second).all() and flat.digests[2:] == split.images.view_digests[3]


def test_every_way_to_write_it_gives_one_dataset(rows):
    write_rows("ward/studies.csv", rows)
    expected = contents()
    assert contents("ward/studies.csv") == expected
    Path("ward/studies.csv").unlink()
    r2gen = renamed(rows, text="report", images="image_path", patient="subject_id")
    parts = {
        part: [row | {"split": part} for row in r2gen if part in row["split"]] for part in ("train", "val", "test")
    }
    Path("ward/annotation.json").write_text(json.dumps(parts))
    assert contents() == expected and opened("ward/annotation.json").name == "ward"
    printed = [row | {"images": str(row["images"]), "labels": str(row["labels"])} for row in rows]
    absolute = [row | {"images": [str(Path("ward/images", each).resolve()) for each in row["images"]]} for row in rows]
    windows = [row | {"images": ["images\\" + each.replace("/", "\\") for each in row["images"]]} for row in rows]
    apart = renamed([row | {"Image 1": row["images"][0], "Image 2": row["images"][1]} for row in rows], images="")
    for number, table in enumerate([printed, absolute, windows, apart]):
        assert contents(write_rows(f"ward/{number}.csv", table)) == expected
    Path("elsewhere").mkdir()
    Path("elsewhere/dataset.toml").write_text('image_folder = "../ward/images"\ncolumns.text = "Befund"\n')
    table = [row | {"report": "no"} for row in renamed(rows, text="Befund")]
    assert contents(write_rows("elsewhere/mine.jsonl", table)) == expected


def test_one_image_and_cuis_give_the_keys_of_the_challenges_layout(made, rows):
    cuis = {name: cui for cui, name in miniature.NAMES.items()}
    plain = [row | {"images": row["images"][0], "labels": [cuis[name] for name in row["labels"]]} for row in rows]
    write_rows("ward/studies.csv", renamed(plain, patient=""))
    shutil.copy(made[0] / "cui_mapping.csv", "ward")
    ours, theirs = opened(), open_dataset(made[0], Workspace("other"))
    assert ours.concept_names == theirs.concept_names and not ours.free_labels
    for name in theirs.split_names:
        for field in ("images", "captions", "concepts"):
            assert field_digest(ours.split(name), field) == field_digest(theirs.split(name), field)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": "holdout"}, "line 42: 'holdout' is no split"),
        ({"id": "test_000"}, "line 42: the id 'test_000' is repeated from line 37"),
        ({"patient": ""}, "line 42: 'patient' is empty"),
        ({"images": ["test_005/0.png", "gone.png"]}, "no image for 1 of the ids: gone.png"),
        ({"images": []}, "no image for 1 of the ids: test_005"),
        ({"impression": "Normal."}, "any of 'text', 'impression' could hold the text. To choose the column, write"),
        ({"id": ["a", "b"]}, "line 42: the id is a list"),
    ],
)
def test_faults_of_a_table_are_named(rows, cli, change, message):
    write_rows("ward/studies.jsonl", [*rows[:-1], rows[-1] | change])
    assert message in cli("eval", "--system", "every", status=2).err


def test_what_a_table_lacks_is_said(rows, cli):
    write_rows("ward/studies.jsonl", [row | {"labels": [0, 1, 0]} for row in [*rows[:-1], rows[-1] | {"text": None}]])
    said = cli("eval", "--system", "every").err
    assert "'labels' holds numbers" in said and "1 of the 6 references are blank" in said
    write_rows("ward/studies.jsonl", [row | {"text": ""} if row["split"] == "test" else row for row in rows])
    assert "no gold captions" in cli("eval", "--system", "every").err


def test_several_references_reach_the_split_and_a_copy(rows, cli):
    write_rows("ward/studies.jsonl", [*rows[:-1], rows[-1] | {"text": ["One view.", "Two views."]}])
    cli("data", "split", "--out", "copy", "--shares", "3,1,1")
    for split in (opened().split("test"), opened("copy").split("test")):
        assert split.references[-2:] == [[rows[-2]["text"]], ["One view.", "Two views."]]


def test_a_system_that_reads_one_image_is_said_to_and_any_image_changes_the_run(rows, cli):
    write_rows("ward/studies.csv", rows)
    assert cli("eval", "--system", "first").err.count("warning: first sees only the first image of each study") == 1
    assert "first image" not in cli("eval", "--system", "frequent").err
    before = cli("eval", "--system", "every", "--json")
    shutil.copy("ward/images/test_000/1.png", "ward/images/test_001/1.png")
    after = cli("eval", "--system", "every", "--json")
    assert "first image" not in before.err and values_of(before.json[0]) != values_of(after.json[0])


@pytest.mark.parametrize("system", ["first", "frequent", "union(first, knn(tagger=first))", "soft_vote(first, gold)"])
def test_labels_keep_the_datasets_spelling(rows, cli, system):
    rows[-1]["labels"] = [label.lower() for label in rows[-1]["labels"]]
    write_rows("ward/studies.csv", rows)
    outcome = cli("eval", "--system", system, "--json")
    predicted, gold = [set(row) for row in values_of(outcome.json[0])], opened().split("test").concepts
    assert set().union(*predicted, *gold) <= {*miniature.NAMES.values(), "Unheard of"}
    f1 = [2 * len(ours & {*theirs}) / (len(ours) + len(theirs)) for ours, theirs in zip(predicted, gold, strict=True)]
    assert outcome.json[0]["scores"]["f1"] == pytest.approx(np.mean(f1)) and max(f1) > 0
    assert ("'Unheard of', which is no label of ward" in outcome.err) == ("first" in system)


def test_any_layout_may_declare_free_labels(squares, cli):
    before = cli("eval", "--system", "frequent", "--json").json[0]
    for path in squares.glob("*_concepts.csv"):
        miniature.edit_table(path, lambda _, cell: ";".join(miniature.NAMES[cui] for cui in cell.split(";")))
    assert "is not a CUI" in cli("eval", "--system", "frequent", status=2).err
    (squares / "dataset.toml").write_text("free_labels = true\n")
    after = cli("eval", "--system", "frequent", "--json").json[0]
    assert values_of(after)[0] == [miniature.NAMES[cui] for cui in values_of(before)[0]]
    cli("data", "split", "--out", "copy")
    assert opened("copy").split("test").concepts == opened(squares).split("test").concepts


def test_encoders_pool_a_studys_images(rows, small_models, cli):
    Path("harness.toml").write_text(miniature.configuration("ward", small_models))
    Path("mine.py").write_text("""
import harness, json

class Show(harness.Captioner):
    name = "show"
    class Options(harness.Options):
        tagger: harness.TaggerRef
    def predict(self, images):
        embed = self.parts["tagger"].model.embed
        pairs = embed(images.unstacked).reshape(len(images), 2, -1)
        return [json.dumps([whole.tolist(), *each.tolist()]) for whole, each in zip(embed(images), pairs)]
""")
    write_rows("ward/studies.csv", rows)
    frozen = harness.spec("knn", encoder=str(small_models / "resnet"), image_size=48)
    for tagger in (frozen, "cnn_ffnn(augment=true, final_fit=true)", "cnn_ffnn(finetune=true, epochs=1)"):
        outcome = cli("eval", "--plugin", "mine.py", "--system", f"show(tagger={tagger})", "--json")
        whole, first, second = np.array(list(map(json.loads, values_of(outcome.json[0])))).transpose(1, 0, 2)
        assert np.allclose(whole, (first + second) / 2, atol=1e-5) and not np.allclose(first, second, atol=1e-5)
        assert "first image" not in outcome.err
    for system in ("cnn_ffnn(augment=true, final_fit=true)", frozen.replace("knn", "wknn")):
        predicted = values_of(cli("eval", "--system", system, "--json").json[0])
        assert set() < set().union(*predicted) <= set(miniature.NAMES.values())


def sides_of(path):
    sides = defaultdict(set)
    for name in opened(path).split_names:
        for patient in opened(path).split(name).groups:
            sides[patient].add(name)
    return sides


def test_patients_stay_on_one_side(rows, cli):
    rows[0]["patient"] = rows[-1]["patient"]
    write_rows("ward/studies.csv", rows)
    assert [sides for sides in sides_of("ward").values() if len(sides) > 1] in ([{"train", "test"}], [{"dev", "test"}])
    report = cli("data", "info").out
    assert "patients: 1\n    train_000 (train) = test_003 (test)" in report and "Missing or broken\n  nothing" in report
    assert "the patient is in test too: train_000" in cli("data", "split", "--out", "copy", "--shares", "3,1,1").err
    assert {len(sides) for sides in sides_of("copy").values()} == {1}
    assert contents("copy")[-1] == contents()[-1] and sum(len(split[0]) for split in contents("copy")) == len(rows) - 1
    cli("eval", "--system", "first")
    assert not any(b"patient-" in path.read_bytes() for path in Path("home").rglob("*") if path.is_file())


def test_a_table_without_splits_or_labels_is_dealt_out(rows, cli):
    write_rows("ward/studies.csv", renamed(rows, split="", labels=""))
    assert "`harness data split` deals them out" in cli("eval", "--system", "every", status=2).err
    cli("data", "split", "--out", "copy", "--shares", "4,1,1,1")
    assert [len(split[0]) for split in contents("copy", [])] == [24, 6, 6, 6]
    assert {len(sides) for sides in sides_of("copy").values()} == {1}
    assert (
        "has a test split" in cli("data", "split", "--data", "copy", "--out", "b", "--shares", "4,1,1,1", status=2).err
    )


@pytest.mark.parametrize("seed", range(20))
def test_groups_of_any_size_are_dealt_whole_and_near_their_shares(seed):
    chance = random.Random(seed)
    sizes = [chance.choice([1, 1, 2, 3, 12]) for _ in range(chance.randint(1, 80))]
    groups = [group for group, size in enumerate(sizes) for _ in range(size)]
    chance.shuffle(groups)
    rows, shares = [chance.sample("abcdef", chance.randint(0, 3)) for _ in groups], [7, 2, 1]
    parts = stratify(rows, shares, seed, groups)
    assert len(set(zip(groups, parts, strict=True))) == len(sizes)
    assert all(abs(parts.count(part) - len(rows) * share / 10) <= 2 * max(sizes) for part, share in enumerate(shares))


def test_a_table_beside_a_download_is_the_users_own(made):
    from downloads import cases_of, write_download

    root = write_download("2026, renamed", "clef", *cases_of(made[0]))
    write_table(root / "studies.csv", ["id", "text"], [["a", "Mine."]])
    assert len(opened(root).split("valid")) == 6
