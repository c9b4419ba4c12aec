"""Downloads as entrants hold them, from the folder to the checked submission."""

import csv
import io
import random
import re
import shutil
import zipfile
from pathlib import Path

import miniature
import pytest
from downloads import LAYOUTS, REARRANGED, cases_of, put_images, put_labels, put_table, write_download
from miniature import rows_of

import harness
from harness.data.dataset import open_dataset
from harness.store.workspace import Workspace

STEM = "ImageCLEFmedical_Caption_2026"
PLUGIN = """
import hashlib, harness

class Witness(harness.Captioner):
    name = "witness"
    def fit(self, data):
        seen = [(s.ids, s.captions, s.concepts, [i.tobytes() for i in s.images]) for s in (data.train, data.valid)]
        mark = hashlib.md5(repr((seen, dict(data.names))).encode()).hexdigest()
        return {"seen": mark, "captions": data.train.captions}
    def predict(self, images):
        captions = self.state["captions"]
        return [f"{captions[sum(image.tobytes()) % len(captions)]} {self.state['seen']}" for image in images]
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return cases_of(miniature.make_dataset(tmp_path_factory.mktemp("source"), {"train": 40, "valid": 12, "test": 12}))


@pytest.fixture(autouse=True)
def settings(isolated):
    Path("witness.py").write_text(PLUGIN)
    Path("harness.toml").write_text('metrics = "rouge1,f1"\nplugin = "witness.py"\n')


@pytest.fixture
def download(source):
    return write_download("2026", "clef", *source)


def submitted(path="submission.zip"):
    """The rows, after every rule of the organizers' 2026 checker but the order."""
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["submission.csv"]
        text = archive.read("submission.csv").decode("utf-8")
    header, *lines = text.splitlines()
    rows = list(csv.reader(io.StringIO(text)))[1:]
    assert header in ("ID,Caption", "ID,CUIs") and len(lines) == len(rows) == len(dict(rows))
    for line, (image_id, value) in zip(lines, rows, strict=True):
        assert image_id == image_id.strip() and ("," not in value or line.endswith('"'))
        if header == "ID,CUIs" and value:
            assert all(re.fullmatch(r"C\d+", cui) and value.split(";").count(cui) == 1 for cui in value.split(";"))
    return dict(rows)


def outcomes(root):
    found = []
    for system in ("witness", "frequent"):
        for split in ("valid", "dev", "test"):
            [run] = harness.evaluate(system, data=root, split=split, home=f"{root}-home")
            found.append((run["scores"], sorted(rows_of(run, f"{root}-home"), key=lambda row: row["id"])))
    return found


@pytest.mark.parametrize("layout", [*LAYOUTS, *REARRANGED][1:])
def test_every_layout_gives_the_same_predictions_scores_and_submission(source, layout, cli, monkeypatch):
    plain, other = write_download("rocov2", "plain", *source), write_download(layout, "other", *source)
    before = {path: path.stat().st_mtime_ns for path in other.rglob("*")}
    assert outcomes(other) == outcomes(plain)
    for root in (plain, other):
        monkeypatch.setenv("HARNESS_HOME", f"{root}-home")
        cli("submit", "witness", "--split", "test", "--out", f"{root}.zip")
    assert Path("plain.zip").read_bytes() == Path("other.zip").read_bytes()
    assert before == {path: path.stat().st_mtime_ns for path in other.rglob("*")}
    sizes = cli("data", "info", "--data", other, "--json").json["splits"]
    assert [(each["ids"], each["images"]) for each in sizes.values()] == [(40, 40), (12, 12), (12, 12)]
    cli("data", "split", "--data", other, "--out", "copy")
    assert len(open_dataset("copy", Workspace()).split("test").images.digests) == 12


def test_a_2026_entrant_gets_from_the_download_to_a_submission(download, small_models, cli):
    Path("harness.toml").write_text(miniature.configuration(download, small_models).replace('protocol = "quick"', ""))
    for system, header in [("tuples_dmm(alpha=0.2)", "captions"), ("knn", "concepts")]:
        [run] = cli("eval", "--system", system, "--split", "test", "--json").json
        assert f"{header} for the 12 images of clef test, as clef2026" in cli("submit", run["run"]).out
        assert list(submitted()) == [f"{STEM}_test_{number}" for number in range(12)]
        assert "in the ids' natural order" in cli("check", "submission.zip", "--split", "test").out
    cli("eval", "--system", "tuples_dmm", "--alpha", 0.2, "--split", "valid")
    assert [(row["rank"], row["split"], row["protocol"]) for row in harness.leaderboard()] == [(1, "valid", "clef2026")]


def test_a_submission_follows_the_gold_else_ids_csv_else_the_numbers(download, cli):
    def order(expected, words):
        cli("submit", run["run"])
        assert list(submitted()) == expected and words in cli("check", "submission.zip", *test).out
        assert harness.evaluate("frequent", data=download, split="test")[0]["run"] == run["run"] or "gold" in words

    test, ids = ["--data", download, "--split", "test"], [f"{STEM}_test_{number}" for number in range(12)]
    [run] = harness.evaluate("frequent", data=download, split="test")
    assert [row["id"] for row in rows_of(run)] == sorted(ids) != ids
    order(ids, "natural order")
    listed, gold = (random.Random(seed).sample(ids, 12) for seed in (1, 2))
    put_table(download / "test/ids.csv", ["ID", "Caption"], [(image_id, "") for image_id in listed])
    assert "ids.csv" in cli("check", "submission.zip", *test, status=2).err
    order(listed, "ids.csv")
    put_table(download / "test/concepts.csv", ["ID", "CUIs"], [(image_id, "C1") for image_id in gold])
    order(gold, "the gold file's order")


def test_ids_csv_decides_which_rows_are_sent_and_needs_no_images(download, cli):
    test, ids = ["--data", download, "--split", "test"], [f"{STEM}_test_{number}" for number in (3, 1, 99)]
    put_table(download / "test/ids.csv", ["ID"], [[image_id] for image_id in ids])
    [run] = harness.evaluate("frequent", data=download, split="test")
    assert "test_99" in cli("submit", run["run"], status=2).err
    assert "ids.csv does not list them" in cli("submit", run["run"], "--allow-missing").err
    shutil.rmtree(download / "test/images")
    assert list(submitted()) == ids and "3 images" in cli("check", "submission.zip", *test).out


@pytest.mark.parametrize(("edition", "status"), [("clef2024", 0), ("clef2025", 0), ("clef2026", 2)])
def test_only_2026_enforces_an_order_and_says_so_once(cli, edition, status):
    rows = [(f"a{number}", "C1") for number in range(2000)]
    put_table(Path("data/valid_concepts.csv"), ["ID", "CUIs"], rows)
    put_table(Path("run.csv"), ["ID", "CUIs"], random.Random(0).sample(rows, len(rows)))
    message = cli("check", "run.csv", "--data", "data", "--split", "valid", "--protocol", edition, status=status).err
    assert len(message.splitlines()) <= 3 and "order" in message


@pytest.mark.parametrize(
    "row", ["x{},C1", "a{} ,C1", "a{},C1;", "a{0},c{0}", "a{0},C{0};C{0}", "a{},C1,C2", "a{},C1\n"]
)
def test_no_fault_floods_the_terminal(cli, row):
    put_table(Path("data/valid_concepts.csv"), ["ID", "CUIs"], [(f"a{number}", "C1") for number in range(2000)])
    Path("run.csv").write_text("ID,CUIs\n" + "".join(row.format(number) + "\n" for number in range(2000)))
    message = cli("check", "run.csv", "--data", "data", "--split", "valid", status=2).err
    assert len(message.splitlines()) <= 12 and "Likewise on 1,995 more lines" in message


SEEING = """
import harness

class Seeing(harness.Captioner):
    name = "seeing"
    class Options(harness.Options):
        tasks: list[str] = []
    def learns_from(self):
        return ["images", *self.options.tasks]
    def fit(self, data):
        return [len(getattr(data.valid, field)) for field in self.learns_from()]
    def predict(self, images):
        return [f"saw {min(self.state)} to {max(self.state)}"] * len(images)
"""


def with_own_ids(cases, captioned, tagged):
    def keep(case):
        number = int(case.id.rpartition("_")[2])
        return case._replace(
            caption=case.caption if captioned(number) else None, concepts=case.concepts if tagged(number) else None
        )

    return list(map(keep, cases))


def test_where_the_tasks_ids_differ_each_part_learns_from_all_that_has_its_labels(source):
    cases = with_own_ids(source[0], lambda number: number >= 2, lambda number: number < 9 or number > 20)
    root = write_download("2026", "clef", cases, source[1])
    Path("seeing.py").write_text(SEEING)
    for tasks, count in [([], 12), (["captions"], 10), (["concepts"], 9), (["captions", "concepts"], 7)]:
        [run] = harness.evaluate("seeing", plugin="seeing.py", data=root, split="valid", tasks=tasks)
        assert run["images"] == 10 and set(miniature.values_of(run)) == {f"saw {count} to {count}"}
    assert [
        run["images"] for each in ("frequent", "gold") for run in harness.evaluate(each, data=root, split="valid")
    ] == [9, 9]
    assert not any("stale" in row["marks"] for row in harness.leaderboard())


def test_tasks_with_no_id_in_common_serve_systems_of_one_task(source, cli):
    cases = with_own_ids(source[0], lambda number: number % 2, lambda number: not number % 2)
    root = write_download("2026", "clef", cases, source[1])
    assert [harness.evaluate(each, data=root, split="valid")[0]["images"] for each in ("frequent", "constant")] == [
        6,
        6,
    ]
    assert "no image of train has both" in cli("eval", "--system", "witness", "--data", root, status=2).err


def test_one_id_for_two_pictures_is_refused_and_one_task_opens_alone(download, cli):
    shutil.copy(download / f"test/images/{STEM}_test_0.jpg", download / f"dev_concept/images/{STEM}_valid_3.jpg")
    command = ["eval", "--system", "witness", "--split", "valid", "--data", download]
    assert "different pictures with one id" in cli(*command, status=2).err
    alone = harness.dataset(download / "dev_concept").valid
    assert len(alone.images.digests) == len(alone)


def test_the_synthetic_track_is_a_dataset_of_its_own(download, source, cli):
    def renamed(case):
        start, _, number = case.id.rpartition("_")
        return case._replace(id=f"{start.replace('2026', '2026_synth')}_{int(number):06}", caption="Drawn.")

    synthetic = [renamed(case) for case in source[0][::2]]
    labelled, test = ([case for case in synthetic if (case.split == "test") == wanted] for wanted in (False, True))
    real = outcomes(download)
    put_labels(download / "dev_caption_synth/captions.csv", "captions", labelled)
    put_images(download / "dev_caption_synth/images", labelled)
    put_images(download / "test_synth/images", test)
    assert outcomes(download) == real
    assert f"--data {download.resolve()}/dev_caption_synth" in cli("data", "info", "--data", download).out
    shutil.copytree(download, "alone", ignore=shutil.ignore_patterns("dev_caption", "dev_concept", "test"))
    for folder in (download / "dev_caption_synth", download / "test_synth", "alone"):
        [run] = harness.evaluate("constant", data=folder, split="valid")
        assert (run["synthetic"], run["images"], run["scores"]) == (True, 6, {"rouge1": 1})
        assert run["dataset"] in ("clef-synth", "alone-synth")
        [run] = harness.evaluate("constant", data=folder, split="test")
        assert "(synthetic)" in cli("submit", run["run"], "--data", folder).out
        assert list(submitted()) == [case.id for case in test]


@pytest.mark.parametrize("layout", ["2025", "2025, images under any name", "2026"])
def test_runs_and_copies_that_lie_in_the_download_are_not_taken_for_its_files(source, layout):
    root = write_download(layout, "clef", *source)
    expected = outcomes(root)
    wrong = [case._replace(caption="Mine.", image=source[0][0].image) for case in source[0]]
    runs = "submission captions test/submission test/blip outputs/captions dev_caption/run caption_prediction/blip"
    for name in runs.split():
        put_labels(root / f"{name}.csv", "captions", wrong[-12:] if "/" not in name else wrong)
    put_labels(root / "captions/captions.csv", "captions", wrong[-12:])
    copies = ["test/images/.ipynb_checkpoints", "figures", "."]
    if layout == "2026":
        for name in ("captions (1)", "valid_captions"):
            put_labels(root / f"dev_caption/{name}.csv", "captions", wrong[:3])
        copies += ["dev_caption/images_resized", "test/gradcam"]
    for name in copies + ["valid/images_224"] * (layout == "2025"):
        put_images(root / name, wrong[-3:])
    assert outcomes(root) == expected


def test_two_folders_that_could_both_be_the_images_are_named(source, cli):
    root = write_download("2025, images under any name", "clef", *source)
    shutil.copytree(root / "valid/jpg", root / "valid/images_224")
    assert "could both hold the images" in cli("data", "info", "--data", root, status=2).err


def test_a_dataset_without_train_ignores_other_tables(source):
    root = write_download("rocov2", "plain", [case for case in source[0] if case.split != "train"], source[1])
    put_table(root / "caption_data.csv", ["a", "b"], [("a", 1), ("a", 2)])
    put_labels(root / "captions/mine.csv", "captions", source[0])
    (root / "train_embeddings.parquet").write_bytes(b"mine")
    splits = open_dataset(root, Workspace()).layout.splits
    assert {name: sorted(files) for name, files in splits.items()} == {
        "valid": ["captions", "concepts", "images"],
        "test": ["images"],
    }


@pytest.mark.parametrize("layout", ["2026", "parquet"])
def test_a_label_file_at_the_top_replaces_only_its_own_part(source, layout):
    root = write_download(layout, "clef", *source)
    put_labels(root / "train_captions.csv", "captions", [case._replace(caption="Mine.") for case in source[0][:40]])
    [run] = harness.evaluate("witness", data=root, split="valid")
    assert run["images"] == 12 and all(caption.startswith("Mine.") for caption in miniature.values_of(run))


def test_a_split_that_is_still_packed_is_pointed_out(download, cli):
    shutil.make_archive(str(download / "test"), "zip", download, "test")
    shutil.rmtree(download / "test")
    command = ["eval", "--system", "frequent", "--data", download, "--split", "test"]
    assert "test.zip must be unpacked" in cli(*command, status=2).err


def test_no_image_is_left_out_in_silence(download, source, cli):
    test = source[0][-12:]
    for place, cases in {"scans": test[:1], "scans/a/b": test[1:6], "elsewhere": test[6:]}.items():
        put_images(Path(place), cases)
    Path("scans/linked").symlink_to(Path("elsewhere").absolute())
    for folder, count in [("elsewhere", 6), ("scans", 12)]:
        assert harness.evaluate("frequent", data=download, images=folder)[0]["images"] == count
        assert f"the {count} images" in cli("submit", "frequent", "--images", folder).out
    put_images(download / "test/images/extra", [test[0]._replace(id="another")])
    assert (
        cli("eval", "--system", "frequent", "--data", download, "--split", "test").err.count("extra/another.jpg") == 1
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_bare_folder_is_predicted_with_what_was_fitted_elsewhere(download, source, cli, packed):
    [known] = harness.evaluate("witness", data=download, split="test")
    place = Path("scans.zip" if packed else "scans")
    put_images(place, [case._replace(id=f"scan {case.id.rpartition('_')[2]}") for case in source[0][-12:]])
    outcome = cli("eval", "--system", "witness", "--data", download, "--images", place, "--json")
    assert "Fitting" not in outcome.err and harness.leaderboard() == []
    assert harness.evaluate("witness", data=download, images=place) == outcome.json
    cli("submit", outcome.json[0]["run"])
    assert submitted() == {f"scan {row['id'].rpartition('_')[2]}": row["value"] for row in rows_of(known)}
    assert list(submitted()) == [f"scan {number}" for number in range(12)]
    cli("check", "submission.zip", "--data", download, "--images", place)


def test_mistakes_with_a_bare_folder(download, cli):
    Path("empty").mkdir()
    command = ["eval", "--system", "frequent", "--data", download]
    assert "holds no JPEG" in cli(*command, "--images", "empty", status=2).err
    assert "neither a folder nor a zip" in cli(*command, "--images", "absent", status=2).err
    assert "Give one of them" in cli(*command, "--images", "empty", "--split", "test", status=2).err
    assert "--images" in cli("data", "info", "--data", download / "dev_caption/images", status=2).err


def test_a_folder_that_is_not_understood_is_described(cli):
    put_table(Path("odd/dev_caption/captions.csv"), ["ID", "Caption"], [("a1", "x")])
    Path("odd/test.zip").touch()
    message = cli("data", "info", "--data", "odd", status=2).err
    for words in (
        "Found: dev_caption/, test.zip",
        "captions.csv say which split",
        "unpacked",
        "Looked for:",
        "2025: train/",
    ):
        assert words in message


def test_an_id_of_no_split_among_mixed_ones_is_named(download, cli):
    with (download / "dev_caption/captions.csv").open("a") as file:
        file.write("figure_7,x\n")
    assert "line 54: 'figure_7'" in cli("data", "info", "--data", download, status=2).err


def test_placeholders_are_no_names(source, cli):
    names = [(cui, "Name nicht gefunden" if index < 3 else name) for index, (cui, name) in enumerate(source[1])]
    root = write_download("2025", "clef", source[0], names)
    assert open_dataset(root, Workspace()).concept_names == dict(names[3:])
    assert "3 without a name" in cli("data", "info", "--data", root).out


def test_shards_are_read_in_any_order_a_piece_at_a_time(source, monkeypatch):
    monkeypatch.setattr("harness.data.layouts.parquet._PIECE_BYTES", 10_000)
    root = write_download("parquet in one row group", "hub", *source)
    images, cases = open_dataset(root, Workspace()).image_source("train"), source[0][:40]
    for case in cases + random.Random(0).choices(cases, k=100):
        assert images.read(case.id) == case.image


def test_faults_of_shards_are_named(source, cli):
    root = write_download("parquet", "hub", *source)
    command = ["eval", "--system", "witness", "--data", root, "--split", "valid"]
    cli(*command)
    first, second = sorted(root.glob("data/validation*"))
    second.write_bytes(second.read_bytes()[:-100])
    assert "stale" in harness.leaderboard()[0]["marks"]
    assert f"{second.name} cannot be read" in cli(*command, status=2).err
    second.unlink()
    assert "1 of the 2 shards of valid" in cli(*command, status=2).err
    first.rename(part := first.with_name("validation-00000.parquet"))
    cli(*command)
    part.rename(first)
    shutil.copy(first, second)
    assert "is repeated" in cli(*command, status=2).err


COLOURS = """
import numpy, harness

class Colours(harness.Tagger):
    name = "colours"
    def embed(self, images):
        return numpy.array([numpy.asarray(image.resize((3, 3)), float).ravel() for image in images])
"""


@pytest.mark.parametrize(
    ("system", "task"),
    [
        ("knn(k=3, tagger=colours)", "concepts"),
        ("knn(tune=true, tagger=colours)", "concepts"),
        ("wknn(k=5, population=10, generations=2, tagger=colours)", "concepts"),
        ("nearest(tagger=colours)", "caption"),
        ("consensus(k=4, tagger=colours)", "caption"),
        ("synthesizer(draft=constant, threshold=0, tagger=colours)", "caption"),
    ],
)
def test_neighbours_bring_their_own_labels_where_the_tasks_ids_differ(source, small_models, system, task):
    cases = with_own_ids(source[0], lambda number: number % 3 != 0, lambda number: number % 3 != 1)
    apart = write_download("2026", "apart", cases, source[1])
    kept = {case.id for case in cases if getattr(case, task) is not None or case.split == "test"}
    alone = write_download("rocov2", "alone", [case for case in source[0] if case.id in kept], source[1])
    for root in (apart, alone):
        put_labels(root / "dev_captions.csv", "captions", source[0][:1])  # so that none is drawn from train
    Path("colours.py").write_text(COLOURS)
    Path("harness.toml").write_text(miniature.configuration(apart, small_models))
    first, second = (
        harness.evaluate(system, plugin="colours.py", data=root, split="test")[0] for root in (apart, alone)
    )
    assert rows_of(first) == rows_of(second)
