"""The Codabench bundle: its YAML by the rules of Codabench's parser, and its program in a fresh environment."""

import json
import shutil
import subprocess
import venv
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import yaml
from contests import GOLD, ROOT, as_csv, edit_settings, guesses, part, rows, start, start_concepts, submit
from PIL import Image

from harness.challenge import packaging
from harness.plugins.identity.built_in import built_ins

BUNDLE = ("challenge", "bundle", ROOT, "--out", "bundle.zip")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment with numpy alone, as Codabench's image may be."""
    folder = tmp_path_factory.mktemp("fresh")
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "numpy").symlink_to(Path(np.__file__).resolve().parent)
    return folder / "bin/python"


def unpack():
    with zipfile.ZipFile("bundle.zip") as archive:
        archive.extractall("bundle")
    return yaml.safe_load(Path("bundle/competition.yaml").read_text("ascii"))


def run_task(python, task, files):
    """In Codabench's layout, with its /app here. Returns the scores, if there are any, and what was printed."""
    app = Path("app").resolve()
    if not app.exists():
        shutil.copytree(Path("bundle", task["scoring_program"]), app / "program")
    for name in ("input", "output"):
        shutil.rmtree(app / name, ignore_errors=True)
    shutil.copytree(Path("bundle", task["reference_data"]), app / "input/ref")
    for name, text in (files | {"metadata": "exitCode: 0\n"}).items():
        (app / "input/res" / name).parent.mkdir(parents=True, exist_ok=True)
        (app / "input/res" / name).write_text(text)
    program, *arguments = yaml.safe_load((app / "program/metadata.yaml").read_text())["command"].split(" ")
    assert program == "python3"
    command = [python, *(each.replace("/app", str(app)) for each in arguments)]
    done = subprocess.run(command, cwd=app / "program", env={}, capture_output=True, text=True)
    scores = app / "output/scores.json"
    assert scores.exists() == (done.returncode == 0)
    return json.loads(scores.read_text()) if scores.exists() else None, done.stdout + done.stderr


def carried(task):
    """Every built-in metric of the task that a bundle does not refuse outright."""
    classes = [cls for name, cls in built_ins().items() if name.startswith("metric ") and cls.task == task]
    fit = [cls for cls in classes if cls.__module__.startswith(("harness.metrics.lexical", "harness.metrics.concepts"))]
    return [cls.name for cls in fit if cls.name != "meteor"]


def test_the_bundle_suits_the_parser_and_gives_the_folders_scores(cli, python):
    flags = ["--deadline", "2099-01-31T17:30+02:00", "--quota", 8, "--numbers", "words", "--title", "Défi: <b>"]
    start(cli, *flags, metrics=",".join(carried("captions")))
    cli(*BUNDLE)
    competition = unpack()
    assert competition["version"] == 2 and competition["title"] == "Défi: <b>"
    assert competition["docker_image"].endswith("py312") and Image.open(Path("bundle", competition["image"])).width
    for page in [competition["terms"], *(page["file"] for page in competition["pages"])]:
        assert Path("bundle", page).read_text("ascii").startswith("# D&#233;fi: &lt;b&gt;")
    first, final = competition["phases"]
    # A time that YAML parses itself would be cut to midnight.
    times = [datetime.strptime(phase[end], "%Y-%m-%d %H:%M:%S") for phase in (first, final) for end in ("start", "end")]
    assert times == sorted(set(times)) and first["end"] == "2099-01-31 15:30:00"
    assert first["max_submissions"] == first["max_submissions_per_day"] == 8
    assert final["auto_migrate_to_this_phase"] and "auto_migrate_to_this_phase" not in first
    tasks = {task["index"]: task for task in competition["tasks"]}
    public, private = (tasks[index] for phase in (first, final) for index in phase["tasks"])
    [leaderboard] = competition["leaderboards"]
    columns = leaderboard["columns"]
    assert leaderboard["title"] and leaderboard["key"] and [each["index"] for each in columns] == [*range(len(columns))]
    assert all(len(each["title"]) <= 36 >= len(each["key"]) and each["precision"] == 6 for each in columns)

    def holds(folder, name):
        text = "".join(path.read_text("latin-1") for path in Path("bundle", folder).rglob("*") if path.is_file())
        return any(GOLD[key].split()[-1] in text for key in part(name))

    assert holds(public["reference_data"], "public") and not holds(public["reference_data"], "private")
    assert not holds(first["starting_kit"], "public") and not holds(first["starting_kit"], "private")

    entry = as_csv({key: f"{text} 12" for key, text in guesses(0.8).items()})
    submit("a", "run.csv", entry)
    shown = cli("challenge", "score", ROOT, "--json").json["rows"][0]["scores"]
    assert run_task(python, public, {"submission.csv": entry})[0] == shown
    assert list(shown) == [each["key"] for each in columns] and len(shown) >= 7 and all(shown.values())
    cli("challenge", "close", ROOT, "--early")
    scores, said = run_task(python, private, {"submission.csv": entry})
    assert scores is None and "only after the deadline" in said
    hidden = Path("bundle", private["reference_data"], "reference.json")
    hidden.write_text(hidden.read_text().replace('"2099-01-31T15:30:00', '"2001-01-31T15:30:00'))
    assert run_task(python, private, {"runs/mine.csv": entry})[0] == rows()["a"]["scores"]

    scores, said = run_task(python, public, {"submission.csv": entry[:300]})
    assert scores is None and "ids are missing" in said and "Traceback" not in said
    assert "Zip only submission.csv" in run_task(python, public, {"a.csv": entry, "b.csv": entry})[1]
    reference = Path("bundle", public["reference_data"], "reference.json")
    reference.write_text(reference.read_text().replace('"Rouge1"', f'"{GOLD["image_0"]}"'))
    said = run_task(python, public, {"submission.csv": entry})[1]
    assert "Tell the organizer" in said and "secret" not in said


def test_concepts_without_a_deadline_give_one_phase(cli, python):
    cuis = ["C0040405", "C0024485", "C0817096"]
    gold = {key: cuis[index % 3] for index, key in enumerate(GOLD)}
    start_concepts(cli, gold, "--metrics", ",".join(carried("concepts")), "--set", "f1_secondary.gold=main")
    assert "no final phase" in cli(*BUNDLE).err
    [task] = unpack()["tasks"]
    entry = "".join(f"{key},C0040405;C0024485\n" for key in GOLD)
    submit("a", "run.csv", entry)
    cli("challenge", "score", ROOT)
    assert run_task(python, task, {"submission.csv": entry})[0] == rows()["a"]["scores"]


def test_what_a_bundle_cannot_do_is_refused(cli, monkeypatch):
    start(cli)
    assert "gold labels" in cli(*BUNDLE[:-1], ROOT / "site/bundle.zip", status=2).err
    assert "Did you mean cider" in cli(*BUNDLE, "--metrics", "cidr", status=2).err
    Path("mine.py").write_text("import harness\nclass Mine(harness.Metric):\n    name = 'mine'\n")
    edit_settings(metrics='["bertscore", "rouge1", "meteor", "mine", "overall"]', plugin='["mine.py"]')
    said = cli(*BUNDLE, status=2).err
    for reason in (
        "bertscore: it needs a model",
        "meteor: it needs Java",
        "mine: it is a plug-in",
        "--metrics rouge1.",
    ):
        assert reason in said
    edit_settings(metrics='["bertscore", "rouge1", "facts"]')
    said = cli(*BUNDLE, "--metrics", "rouge1,facts", status=2).err
    assert "cannot carry facts" in said and "--metrics rouge1." in said and "carry rouge1" not in said
    monkeypatch.setattr(packaging, "_COMPILED", (*packaging._COMPILED, ".py"))
    said = cli(*BUNDLE, "--metrics", "rouge1", status=1).err
    assert "Codabench will rank by rouge1" in said and "cannot read a valid entry" in said
    assert not list(Path().rglob("*.zip"))
