"""Refreshing stale runs, and what a user is told after a common slip."""

import re
import sys
import threading
from pathlib import Path

import miniature
import pytest
from seeded_plugin import PLUGIN

import harness
from harness import console


def stale():
    return [row["run"] for row in harness.leaderboard() if "stale" in row["marks"]]


def test_one_command_refreshes_every_stale_run_as_it_was_asked_for(squares, cli):
    Path("mine.py").write_text(PLUGIN)
    mine = {"plugin": "mine.py"}
    old = harness.evaluate("lucky", k=[1, 2], seeds=2, name="ours", limit=5, **mine)
    old += harness.evaluate("union(hiding, frequent)", split="test", metrics="f1", **mine)
    cli("submit", old[-1]["run"], "--out", "theirs.csv")
    old += harness.score("theirs.csv", split="test", name="theirs")
    [fresh] = harness.evaluate("constant")
    assert "No run is stale" in cli("runs", "refresh").err
    Path("mine.py").write_text(PLUGIN + "# edited")
    miniature.edit_table(Path("theirs.csv"), lambda row, value: value if row else "C1")
    Path("harness.toml").write_text(
        "limit = 2\nplugin = 'mine.py'\n[systems.lucky]\nk = 3\n[systems.frequent]\nk = 1\n"
    )
    assert {run["run"] for run in cli("runs", "refresh", "--dry-run", "--json").json} == {run["run"] for run in old}
    new = cli("runs", "refresh", "--json").json

    def asked(runs):
        return sorted(
            repr([run[key] for key in ("label", "name", "repeat", "split", "images")] + [*run["scores"]])
            for run in runs
        )

    assert asked(new) == asked(old) and not stale()
    current = {row["run"] for row in cli("runs", "--json").json if row["state"] == "current"}
    assert current == {run["run"] for run in [*new, fresh]} and current.isdisjoint(run["run"] for run in old)


def test_a_run_scored_against_one_gold_file_is_refreshed_and_exported(cli):
    Path("gold.csv").write_text("ID,CUIs\na,C1\nb,C2\n")
    Path("run.csv").write_text("ID,CUIs\na,C1\nb,C3\n")
    [run] = cli("score", "run.csv", "--gold", "gold.csv", "--metrics", "f1", "--name", "ours", "--json").json
    Path("gold.csv").write_text("ID,CUIs\na,C1\nb,C2;C3;C4\n")
    [new] = cli("runs", "refresh", "--json").json
    assert (run["scores"], new["scores"], new["name"]) == ({"f1": 0.5}, {"f1": 0.75}, "ours")
    assert "Submit its run file" in cli("submit", "ours", status=2).err
    cli("export", "ours", "--out", "runs.zip")
    assert "already here" in cli("import", "runs.zip").out


def test_a_run_that_cannot_be_refreshed_stops_no_other(squares, cli):
    Path("mine.py").write_text(PLUGIN)
    [broken] = harness.evaluate("lucky", plugin="mine.py")
    harness.evaluate("frequent")
    Path("mine.py").write_text("1 / 0")
    miniature.edit_table(squares / "train_concepts.csv", lambda row, value: value if row else "C1")
    assert "1 of the stale runs failed: lucky" in cli("runs", "refresh", status=2).err
    assert stale() == [broken["run"]]


def test_submit_takes_the_test_run_and_warns_of_dev_and_of_old_runs(squares, cli):
    [dev] = harness.evaluate("frequent")
    assert "the organizers expect test" in cli("submit", "frequent").err
    harness.evaluate("frequent", split="test")
    outcome = cli("submit", "frequent")
    assert "Taking the run on test" in outcome.err and "warning" not in outcome.err and " test, as" in outcome.out
    assert " dev, as" in cli("submit", "frequent", "--split", "dev").out
    miniature.edit_table(squares / "train_concepts.csv", lambda row, value: value if row else "C1")
    assert "is stale: train_concepts.csv changed" in cli("submit", "frequent", status=2).err
    cli("runs", "refresh")
    assert "warning" not in cli("submit", "frequent").err
    assert "is superseded" in cli("submit", dev["run"]).err
    harness.evaluate("frequent", k=[1, 2], split="test")
    cli("runs", "rename", "frequent(k=1)", "model.final")
    cli("submit", "model.final")


def test_eval_and_submit_say_which_edition_they_assume(squares, cli):
    Path("harness.toml").write_text('data = "squares"\nsplit = "test"\n')
    assert "Scored as clef2024" in cli("eval", "--system", "frequent").err
    assert re.search("(?s)as clef2026.*assumed.*scored under clef2024", cli("submit", "frequent").out)
    Path("harness.toml").write_text('data = "squares"\nsplit = "test"\nprotocol = "clef2024"\n')
    assert "edition" not in cli("eval", "--system", "frequent").err
    assert cli("submit", "frequent").out.endswith("as clef2024.\n")


def tagger(*concepts):
    class Wordy(harness.Tagger):
        name = "wordy"

        def predict(self, images):
            return [list(concepts)] * len(images)

    return Wordy


def test_concept_names_are_not_taken_for_cuis(squares, capfd):
    cui, name = next(iter(miniature.NAMES.items()))
    with pytest.raises(harness.InputError, match=f"test_guidance.py:.*its CUI, {cui}"):
        harness.evaluate("union(wordy)", plugin=tagger(name), limit=1)
    with pytest.raises(harness.InputError, match="'LIVER', which is no CUI"):
        harness.evaluate(tagger("liver"))
    assert not harness.leaderboard()
    harness.evaluate(tagger(cui, "C2", "stray"), batch_size=2)
    assert capfd.readouterr().err.count("'STRAY', which is no CUI") == 1


@pytest.mark.parametrize(
    ("base", "line", "advice"),
    [
        ("harness.Options", "k = 3", "k: int = 3"),
        ("harness.Options", "k: int = 3; word = 'a'", "word: str = 'a'"),
        ("harness.Options", "rate = Field(0.5)", "rate: float = Field(…)"),
        ("harness.toolkit.TrainingOptions", "epochs = 5", "epochs: int = 5"),
    ],
)
def test_an_option_without_a_type_is_shown_with_one(cli, base, line, advice):
    Path("mine.py").write_text(f"import harness\nfrom pydantic import Field\nclass Options({base}):\n    {line}\n")
    message = cli("systems", "--plugin", "mine.py", status=2).err
    assert "mine.py:3" in message and f"Write `{advice}`." in message and "pydantic" not in message


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("tuples_dmm --model a/b", "--captioner 'vlm(model=a/b)'"),
        ("tuples_dmm --epochs 5", "--captioner 'instructblip(epochs=5)'"),
        ("tuples_dmm --k 5", "--tags 'knn(k=5)'"),
        ("dmmcs(model=a/b)", "dmmcs(captioner=vlm(model=a/b))"),
    ],
)
def test_an_option_of_a_part_is_pointed_to_its_place(squares, cli, arguments, advice):
    assert advice in cli("eval", "--system", *arguments.split(), status=2).err


def test_a_log_hears_of_slow_work_even_within_one_step(squares, monkeypatch):
    heard = {"Fitting slow: 0:00": threading.Event(), "with slow: 4/10 after": threading.Event()}
    fitting, predicting = heard.values()

    class Log:
        def write(self, text):
            for event in (event for words, event in heard.items() if words in text):
                event.set()

        flush = isatty = staticmethod(lambda: False)

    class Slow(harness.Tagger):
        name = "slow"
        version = "1"

        def fit(self, data):
            assert fitting.wait(20)

        def predict(self, images):
            assert images.ids[0] != images.whole.ids[4] or predicting.wait(20)
            return [[]] * len(images)

    monkeypatch.setattr(console, "LOG_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", Log())
    assert harness.evaluate(Slow, batch_size=4, limit=10)[0]["images"] == 10


def test_each_process_of_a_launch_starts_with_its_own_share(squares, monkeypatch):
    class Echo(harness.Captioner):
        name = "echo"
        version = "1"

        def predict(self, images):
            seen.extend(images.ids)
            return list(images.ids)

    seen = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    ids = miniature.values_of(harness.evaluate(Echo)[0])
    assert ids == sorted(ids) and seen == ids[1::2] + ids[::2]
