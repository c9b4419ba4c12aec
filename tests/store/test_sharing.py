"""`harness export` and `harness import`."""

import hashlib
import json
import random
import shutil
import zipfile
from pathlib import Path

import miniature
import pytest
from seeded_plugin import PLUGIN

import harness

MANIFEST = "harness-runs.json"


@pytest.fixture(autouse=True)
def project(squares):
    Path("mine.py").write_text(PLUGIN + '\nopen("loaded", "w").close()\n')
    with Path("harness.toml").open("a") as file:
        file.write('plugin = ["mine.py"]\n')


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    def move(name):
        (tmp_path / name).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / name / "home"))

    return move


@pytest.fixture
def exported(cli, tmp_path):
    [run] = harness.evaluate("frequent", name="ours")
    cli("export", "ours", "--models", "--with-gold", "--out", tmp_path / "runs.zip")
    return run, tmp_path / "runs.zip"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not {"locks", "cache"} & set(path.parts)}


def repack(path, change, honest=True):
    """Edit the members. With `honest` the manifest lists them as they then are."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop(MANIFEST))
    change(members)
    if honest:
        manifest["files"] = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in ({MANIFEST: json.dumps(manifest)} | members).items():
            archive.writestr(name, content)


def editing(file, edit):
    def change(members):
        [name] = [name for name in members if name.endswith(file)]
        edit(record := json.loads(members[name]))
        members[name] = json.dumps(record).encode()

    return change


def test_elsewhere_a_run_has_the_same_row_and_submission_without_its_dataset_or_code(cli, squares, move_to, tmp_path):
    for split in ("dev", "test"):
        harness.evaluate("lucky", seeds=2, name="ours", split=split)
    harness.evaluate("constant", split="test")
    board = harness.leaderboard()
    for name in ("ours", "constant"):
        cli("submit", name, "--out", f"{name}.zip")
    assert "gold labels of squares" in cli("export", "ours", "constant", "--with-gold", "--out", "runs.zip").err
    shutil.rmtree(squares)
    shutil.rmtree("home")
    Path("loaded").unlink()
    move_to("elsewhere")
    assert cli("import", "../runs.zip").out.count(": added") == 5
    assert [path.name for path in Path().iterdir()] == ["home"] and not miniature.model_folders()
    assert harness.leaderboard() == board
    cli("export", "--all", "--out", "../again.zip")
    move_to("further")
    cli("import", "../again.zip")
    assert harness.leaderboard() == board
    for name in ("ours", "constant"):
        cli("submit", name)
        assert Path("submission.zip").read_bytes() == (tmp_path / f"{name}.zip").read_bytes()
    assert not list(tmp_path.rglob("loaded"))


def test_imported_models_are_not_fitted_again_and_dev_is_the_same(cli, squares, move_to):
    for path in squares.glob("dev_*.csv"):
        path.unlink()
    shutil.rmtree(squares / "dev")
    [run] = harness.evaluate("frequent")
    assert "1 run and 1 fitted model" in cli("export", run["run"], "--models", "--out", "runs.zip").out
    [drawn] = contents("home/splits").values()
    move_to("elsewhere")
    shutil.move(squares, "squares")
    cli("import", "../runs.zip", "--data", "squares")
    assert list(contents("home/splits").values()) == [drawn]
    assert harness.leaderboard(data="squares")[0]["run"] == run["run"]
    for split in ("test", "dev"):
        outcome = cli(
            "eval", "--system", "frequent", "--data", "squares", "--split", split, "--metrics", "f1", "--json"
        )
        assert "Fitting" not in outcome.err
    assert outcome.json[0]["run"] == run["run"]


def test_nothing_is_replaced_and_missing_scores_are_added(cli, exported, move_to, squares):
    run, archive = exported
    before = contents("home")
    assert cli("import", archive).out.count("already here") == 2 and contents("home") == before
    move_to("elsewhere")
    [own] = harness.evaluate(
        "frequent", data=squares, protocol="quick", metrics="f1_secondary", set=["f1_secondary.gold=main"], name="mine"
    )
    assert "already here; added f1" in cli("import", archive).out
    [row] = harness.leaderboard()
    assert row["name"] == "mine" and row["scores"] == own["scores"] | run["scores"]
    Path("home/runs", run["run"], "predictions.jsonl").write_text("damaged")
    before = contents("home")
    assert "is damaged, and is kept" in cli("import", archive).err and contents("home") == before


def test_a_taken_name_and_a_superseded_run_are_reported(cli, exported, move_to, squares):
    run, archive = exported
    move_to("elsewhere")
    settings = {"data": squares, "protocol": "quick", "metrics": "f1"}
    [own] = harness.evaluate("frequent", k=1, name="ours", **settings)
    miniature.edit_table(squares / "train_concepts.csv", lambda row, value: value if row else "C1")
    harness.evaluate("frequent", **settings)
    outcome = cli("import", archive)
    assert "'ours' is not free" in outcome.err and f"imported frequent ({run['run']}) is kept but left" in outcome.err
    assert own["run"] in cli("show", "ours").out


def test_a_stale_run_stays_stale_and_its_command_is_never_run(cli, move_to, tmp_path):
    harness.evaluate("lucky")
    Path("mine.py").write_text(Path("mine.py").read_text() + "# edited")
    assert "is stale" in cli("export", "lucky", "--out", "runs.zip").err
    move_to("elsewhere")
    shutil.move(tmp_path / "mine.py", "mine.py")
    cli("import", "../runs.zip")
    assert "mine.py changed" in harness.leaderboard()[0]["marks"]["stale"]
    assert "was imported" in cli("runs", "refresh").err and not Path("loaded").exists()


def test_export_overwrites_only_an_earlier_export(cli, exported):
    run, archive = exported
    cli("export", "ours", "--out", archive)
    for out in ("squares/dev_concepts.csv", "squares", f"home/runs/{run['run']}/more.zip"):
        before = contents(".")
        assert "--out" in cli("export", "ours", "--out", out, status=2).err and contents(".") == before
    assert "--all" in cli("export", "--out", "other.zip", status=2).err
    next(Path("home/runs").glob("*/scores/*")).write_text("0")
    assert "damaged" in cli("export", "ours", "--out", "other.zip", status=2).err and not Path("other.zip").exists()


def first_score(record):
    return next(iter(record["evaluations"][0]["scores"].values()))


def test_a_wrong_archive_is_refused_and_changes_nothing(cli, exported, move_to, tmp_path):
    run, archive = exported
    folder, good = f"runs/{run['run']}", archive.read_bytes()
    places = ["../outside", f"{folder}/../../../outside", f"{folder}/..\\outside", str(tmp_path / "outside")]
    places += ["cache/values/x", "versions/x", f"{folder}/RUN.json", f"{folder}/run.json/x", "runs/0123456789ab/x"]
    changes = [lambda members, place=place: members.update({place: b"x"}) for place in places]
    changes += [
        lambda members: members.pop(f"{folder}/predictions.jsonl"),
        lambda members: members.update({f"{folder}/predictions.jsonl": b"{}"}),
        lambda members: members.update({name: b"[]" for name in members if name.startswith("gold/")}),
        lambda members: members.update({name: b"[]" for name in members if name.endswith("state.json")}),
        editing("run.json", lambda record: record.update(run="../outside")),
        editing("run.json", lambda record: record.update(images=3)),
        editing("run.json", lambda record: record.update(created="yesterday")),
        editing("run.json", lambda record: record["lineage"][0].update(model="../../outside")),
        editing("scores.json", lambda record: first_score(record).update(file="../../../outside")),
        editing("scores.json", lambda record: first_score(record).update(value=float("inf"))),
        editing("scores.json", lambda record: record["evaluations"][0].update(gold="../outside")),
        editing("model.json", lambda record: record["files"].update({"../../outside": "0"})),
    ]
    move_to("elsewhere")

    def refusal(file=archive):
        before = contents(tmp_path)
        message = cli("import", file, status=2).err
        assert contents(tmp_path) == before and str(file) in message
        return message

    for change in changes:
        archive.write_bytes(good)
        repack(archive, change)
        assert "Nothing was imported" in refusal()
    archive.write_bytes(good)
    repack(archive, editing("run.json", lambda record: record.update(label="other")), honest=False)
    assert "run.json was changed" in refusal()
    repack(archive, editing("run.json", lambda record: record.update(format=99)))
    assert "Upgrade harness" in refusal()
    zipfile.ZipFile(archive, "w").close()
    assert "harness score" in refusal()
    assert "does not exist" in refusal("absent.zip") and "is no file" in refusal(tmp_path)


def test_any_damage_gives_a_clear_error_or_the_whole_run(exported, move_to):
    from harness.cli.app import main

    (_, archive), chance, statuses = exported, random.Random(0), []
    good, board = archive.read_bytes(), harness.leaderboard()
    move_to("elsewhere")
    for attempt in range(60):
        at = chance.randrange(len(good)) if attempt % 2 else len(good) - 1 - chance.randrange(700)
        archive.write_bytes(good[:at] if attempt < 4 else good[:at] + bytes([good[at] ^ 255]) + good[at + 1 :])
        with pytest.raises(SystemExit) as stopped:
            main(["import", str(archive)])
        statuses.append(stopped.value.code or 0)
        assert harness.leaderboard() == (board if statuses[-1] == 0 else [])
        shutil.rmtree("home", ignore_errors=True)
    assert set(statuses) == {0, 2}


DETAILED = """
import harness

class Quoting(harness.Metric):
    name = "quoting"
    def score(self, candidates, references):
        return harness.Scores([1.0] * len(candidates), details=list(references.captions))
"""


def test_an_export_holds_gold_only_when_asked_and_says_what_it_holds(cli, squares):
    miniature.edit_table(squares / "dev_captions.csv", lambda row, value: f"{value} secret{row}")
    miniature.edit_table(squares / "dev_concepts.csv", lambda row, value: f"{value};C9999999")
    Path("quoting.py").write_text(DETAILED)
    harness.evaluate("constant", plugin="quoting.py", metrics="rouge1,quoting")
    harness.evaluate("frequent", metrics="f1")
    harness.evaluate("gold")

    def export(*words):
        said = cli("export", *words, "--out", "runs.zip").err
        with zipfile.ZipFile("runs.zip") as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        return said, b"secret" in content, b"C9999999" in content

    for flags in (["--all"], ["--all", "--models"], ["--all", "--no-gold"]):
        said, *leaks = export(*flags)
        assert leaks == [False, False] and "no gold labels" in said and "is left out" in said
        assert "training captions, among the predictions of constant" in said
    said, *leaks = export("--all", "--with-gold")
    assert leaks == [True, True] and "holds the gold labels of squares dev" in said
    assert "training captions" not in export("frequent")[0]
