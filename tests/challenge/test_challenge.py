"""A contest in a folder, from `new` to `close`."""

import gzip
import io
import os
import random
import re
import subprocess
import sys
import time
import zipfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest
from contests import (
    GOLD,
    ROOT,
    as_csv,
    board,
    edit_settings,
    guesses,
    part,
    plain_scores,
    published,
    receipt,
    rows,
    start,
    start_concepts,
    submit,
    write_gold,
)
from filelock import FileLock
from miniature import read_table
from support import ROOT as CHECKOUT

SCORE, CLOSE = ("challenge", "score", ROOT), ("challenge", "close", ROOT, "--early")

PLUGIN = """
import harness

class Errors(harness.Metric):
    name, higher_is_better = "errors", False

    def score(self, candidates, references):
        for image, candidate, gold in zip(references.ids, candidates, references.captions):
            if candidate == "poison":
                raise ValueError(f"{image} against {gold}")
        return [candidate.count("other") for candidate in candidates]

class Worst(harness.Metric):
    name, higher_is_better = "worst", False

    def combines(self):
        return ["errors"]

    def combine(self, parts):
        return harness.Scores(parts["errors"].per_image, total=max(parts["errors"].per_image))
"""


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_the_documented_contest_gives_the_scores_of_harness_score(cli, shared):
    commands = re.findall(r"(?m)^\$ harness (.*)", (CHECKOUT / "docs/challenge.md").read_text())
    new, score, _, close = (command.split() for command in commands)
    data = shared / "data/clef2024-valid"
    Path("clef2024").symlink_to(data)
    gold = read_table(data / "valid_captions.csv")
    cli(*new)
    assert len(part("public")) == 2970 and sorted(part("public") + part("private")) == sorted(gold)
    for name in ("blip", "random_forest"):
        submit(name, "run.csv", (data / f"runs/{name}.csv").read_bytes())
    submit("blip", "broken.csv", b"\n".join((data / "runs/blip.csv").read_bytes().splitlines()[:500]))
    for number in range(3):
        submit("eager", f"try{number}.csv", dict.fromkeys(gold, "chest " * (number + 1)))
    cli(*score)
    public = rows()
    assert "ids are missing" in receipt("blip", "broken.csv") and "quota of 2" in receipt("eager", "try2.csv")
    assert {team: row["entries"] for team, row in public.items()} == {"blip": 1, "random_forest": 1, "eager": 2}
    cli(*close)
    for name in ("blip", "random_forest"):
        run = read_table(data / f"runs/{name}.csv")
        expected = plain_scores(cli, gold, run, part("public"), "--metrics", "rouge1,cider")
        assert public[name]["scores"] == pytest.approx(expected, abs=5.1e-7)
        assert rows()[name]["public_scores"] == pytest.approx(expected, abs=1e-12)
        expected = plain_scores(cli, gold, run, part("private"), "--metrics", "rouge1,cider")
        assert rows()[name]["scores"] == pytest.approx(expected, abs=1e-12)
        low, high = rows()[name]["interval"]
        assert low < expected["rouge1"] < high


def test_only_valid_and_new_predictions_use_the_quota(cli):
    start(cli, "--quota", 2)
    first = guesses(0.3)
    submit("a", "1.csv", first)
    submit("a", "2.zip", zipped({"submission.csv": as_csv(dict(reversed(first.items())))}))
    submit("a", "3.csv", guesses(0.4) | {"stranger": "a caption"})
    submit("a", "4.csv", (ROOT / "kit/sample_submission.csv").read_bytes())
    submit("a", "5.csv", guesses(0.9))
    submit("a", "6.csv.part", guesses(0.8))
    said = cli(*SCORE).out
    assert "Entry 1 of 2. Public score: rouge1=0." in receipt("a", "1.csv")
    assert "the same predictions as 001-1.csv" in receipt("a", "2.zip")
    assert "3.csv: 1 unknown id: 'stranger' (line 42)" in receipt("a", "3.csv")
    assert "Entry 2 of 2" in receipt("a", "4.csv") and "quota of 2" in receipt("a", "5.csv")
    assert said.count("a/00") == 5 and rows()["a"]["file"] == "1.csv"
    before = published()
    for path in (ROOT / "inbox/a").iterdir():
        path.unlink()
    assert "a/00" not in cli(*SCORE).out and published() == before
    assert (ROOT / "private/entries/a/005-5.csv").read_text() == as_csv(guesses(0.9))
    edit_settings(quota=3)
    assert cli(*SCORE, "--json").json["rows"][0]["file"] == "5.csv"
    edit_settings(left_out='["a/005-5.csv"]')
    assert cli(*SCORE, "--json").json["rows"][0]["file"] == "1.csv"


def test_a_file_that_is_copied_in_pieces_counts_once(cli):
    start(cli, "--quota", 1)
    whole = as_csv(guesses(0.5))
    for length in (0, 200, len(whole) - 12, len(whole)):
        submit("slow", "run.csv", whole[:length])
        cli(*SCORE)
    submit("quick", "run.csv", whole)
    cli(*SCORE)
    assert "Entry 1 of 1" in receipt("slow", "run.csv") and rows()["slow"]["scores"] == rows()["quick"]["scores"]
    assert "half copied" in (ROOT / "receipts/slow/003-run.csv.txt").read_text()


def test_growing_the_last_row_again_and_again_is_not_free(cli):
    start(cli, "--quota", 1)
    for words in range(3):
        submit("a", "run.csv", as_csv(guesses(0.5)).rstrip() + " more" * words)
        cli(*SCORE)
    assert "quota of 1" in receipt("a", "run.csv")


def test_bad_files_get_a_reason_and_stop_nobody(cli):
    start(cli)
    valid, large = as_csv(guesses(0.5)), "x" * 4_000_000
    files = {
        "large.csv": (large, "over 3 MB"),
        "large.zip": (zipped({"submission.csv": large}), "over 3 MB"),
        "large.gz": (gzip.compress(large.encode()), "over 3 MB"),
        "many.zip": (zipped({f"{number}.csv": "" for number in range(101)}), "over 100 files"),
        "bzip.zip": (zipped({"submission.csv": valid}, zipfile.ZIP_BZIP2), "unusual compression"),
        "cut.zip": (zipped({"submission.csv": valid})[:-30], "cannot be unzipped"),
        "noise.csv": (random.Random(0).randbytes(500), "Not counted"),
        "script.py": ("open('ran', 'w')\n", "Not counted"),
        "two.csv": ("ID,prediction,output\n" + "".join(f"{key},a b,c d\n" for key in GOLD), "two columns ID,Caption"),
        "chosen.txt": (valid, "only the name"),
    }
    for name, (content, _) in files.items():
        submit("bad", name, content)
    folder, gold = ROOT / "inbox/bad", Path("data/test_captions.csv").resolve()
    (folder / "soft.csv").symlink_to(gold)
    os.link(gold, folder / "hard.csv")
    os.mkfifo(folder / "pipe.csv")
    (folder / "runs").mkdir()
    (ROOT / "inbox/linked").symlink_to(gold.parent)
    for number in range(107):
        submit("crowded", f"{number}.png", "")
    submit("good", "run.zip", zipped({"../submission.csv": valid}))
    assert "linked is skipped" in cli(*SCORE).err
    reasons = {name: reason for name, (_, reason) in files.items()}
    reasons |= {"soft.csv": "a link", "hard.csv": "a link", "pipe.csv": "not a plain", "runs": "not a plain"}
    for name, reason in reasons.items():
        assert reason in receipt("bad", name) and "private" not in receipt("bad", name), name
    assert "over 105 files" in receipt("crowded", "105.png") and len(os.listdir(ROOT / "receipts/crowded")) == 107
    assert list(rows()) == ["good"] and not Path("ran").exists() and not list(Path().rglob("submission.csv"))
    before = published()
    cli(*SCORE)
    assert published() == before


def test_receipts_are_not_written_through_links(cli):
    start(cli)
    Path("elsewhere").mkdir()
    Path("kept.txt").write_text("kept")
    (ROOT / "receipts/a").symlink_to(Path("elsewhere").resolve())
    (ROOT / "receipts/b").mkdir()
    (ROOT / "receipts/b/summary.txt").symlink_to(Path("kept.txt").resolve())
    for team in "ab":
        submit(team, "run.csv", guesses(0.5))
    assert "is a link" in cli(*SCORE).err
    assert not os.listdir("elsewhere") and Path("kept.txt").read_text() == "kept" and len(rows()) == 2


def test_the_close_ranks_chosen_entries_on_the_private_part(cli):
    start(cli, "--public", 0.5)
    overfit = guesses(0.1) | {key: GOLD[key] for key in part("public")}
    for team in ("default", "wise", "undecided"):
        submit(team, "run.csv", guesses(0.95))
        submit(team, "overfit.csv", overfit)
    submit("steady", "run.csv", guesses(0.6))
    submit("wise", "chosen.txt", "\ufeffrun.csv\r\n")
    submit("undecided", "chosen.txt", "run.csv")
    cli(*SCORE)
    submit("wise", "run.csv", guesses(0.2))
    submit("wise", "chosen.txt", "001-run.csv")
    submit("undecided", "chosen.txt", "best")
    submit("steady", "chosen.txt", "nothing.csv")
    assert "was 4" in cli(*CLOSE).out
    assert "Write one of: 001-run.csv, best." in receipt("steady", "chosen.txt")
    assert [(row["team"], row["rank"], row["rank_change"], row["tie_group"]) for row in board()["rows"]] == [
        ("wise", 1, 0, 1),
        ("steady", 2, 2, 2),
        ("default", 3, -2, 3),
        ("undecided", 3, -2, 3),
    ]
    final = board()
    submit("steady", "late.csv", GOLD)
    submit("newcomer", "late.csv", GOLD)
    submit("default", "chosen.txt", "run.csv")
    assert cli(*CLOSE, "--json").json == final and "after the close" in receipt("default", "chosen.txt")

    write_gold(GOLD | {key: guesses(0.95)[key] for key in part("public")})
    cli(*SCORE)
    assert rows()["default"]["file"] == "overfit.csv" and rows()["wise"]["public_scores"]["rouge1"] == 1
    write_gold(guesses(0.95))
    cli(*SCORE)
    assert rows()["wise"]["scores"]["rouge1"] == 1
    assert [each["changed"] for each in board()["corrections"]] == ["labels", "labels"]
    assert "the labels were corrected" in (ROOT / "site/index.html").read_text()


def test_the_deadline_goes_by_arrival_and_not_by_the_pass_or_a_set_date(cli):
    start(cli, "--deadline", "2099-01-31T12:00+02:00")
    assert "2099-01-31 10:00:00 UTC" in (ROOT / "kit/rules.md").read_text()
    assert "--early" in cli(*CLOSE[:-1], status=2).err
    deadline = int(submit("a", "punctual.csv", guesses(0.3)).stat().st_ctime)
    edit_settings(deadline=datetime.fromtimestamp(deadline, UTC).isoformat())
    time.sleep(max(0, deadline + 1.05 - time.time()))
    os.utime(submit("a", "late.csv", guesses(0.9)), (0, 0))
    submit("a", "later.csv", guesses(0.8))
    assert "a/001-late.csv" in cli(*CLOSE[:-1], status=2).err
    edit_settings(left_out='["a/001-late.csv"]', on_time='["a"]')
    cli(*CLOSE[:-1])
    assert rows()["a"]["file"] == "punctual.csv" and "after the deadline" in receipt("a", "later.csv")


def test_a_metric_that_fails_on_an_entry_reveals_nothing_and_stops_nobody(cli, monkeypatch, tmp_path):
    Path("plugin.py").write_text(PLUGIN)
    start(cli, "--plugin", "plugin.py", metrics="errors,worst")
    submit("poisoner", "run.csv", guesses(0.5) | {part("public")[0]: "poison"})
    submit("later", "run.csv", guesses(0.5) | {part("private")[0]: "poison"})
    submit("good", "run.csv", guesses(0.9))
    submit("good", "worse.csv", guesses(0.1))
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(ROOT / "inbox")
        said = [cli("challenge", "score", tmp_path / ROOT).err for _ in range(3)]
    assert GOLD[part("public")[0]] in said[0] and "next pass" in said[0] and "--retry" in said[2]
    assert receipt("poisoner", "run.csv").endswith("Entry 1 of 5. It is not scored yet.\n")
    assert [(row["team"], row["file"]) for row in board()["rows"]] == [("good", "run.csv"), ("later", "run.csv")]
    assert "poisoner/001-run.csv" in cli(*CLOSE, status=1).err and not board()["closed"]
    edit_settings(left_out='["poisoner"]', metrics='["worst"]')
    cli(*CLOSE)
    assert [(row["team"], row["rank"], row["interval"]) for row in board()["rows"]] == [
        ("good", 1, None),
        ("later", None, None),
    ]
    assert board()["corrections"][0]["changed"] == "metrics" and "secret" not in receipt("later", "run.csv")


def test_an_image_that_lost_its_label_must_be_left_out_by_name(cli):
    start(cli)
    submit("a", "run.csv", guesses(0.5))
    lost, *others = part("public")
    write_gold({key: caption for key, caption in GOLD.items() if key != lost})
    assert "left_out_images" in cli(*SCORE, status=2).err
    edit_settings(left_out_images=f'["{lost}"]')
    expected = plain_scores(cli, GOLD, guesses(0.5), others, "--metrics", "rouge1,cider")
    assert cli(*SCORE, "--json").json["rows"][0]["scores"] == pytest.approx(expected, abs=1e-6)


def test_a_contest_of_concepts(cli):
    chance, cuis = random.Random(0), ["C0040405", "C0024485", "C0817096", "C0000001"]
    gold, run = ({key: ";".join(chance.sample(cuis, 2)) for key in GOLD} for _ in range(2))
    start_concepts(cli, gold)
    submit("a", "run.csv", as_csv(run).replace("Caption", "CUIs"))
    submit("a", "sample.csv", (ROOT / "kit/sample_submission.csv").read_bytes())
    submit("a", "captions.csv", GOLD)
    cli(*CLOSE)
    assert rows()["a"]["entries"] == 2
    assert rows()["a"]["scores"] == pytest.approx(plain_scores(cli, gold, run, part("private"), column="CUIs"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--public 30", "public cannot be 30"),
        ("--public 0.01", "leaves a part under 2"),
        ("--quota 0", "quota cannot be 0"),
        ("--deadline 31/01/2099", "is no date"),
        ("--deadline 2001-01-01", "has passed"),
        ("--task concepts --metrics f1", "has no concepts"),
        ("--metrics rogue1", "Did you mean rouge1"),
    ],
)
def test_new_refuses_before_it_writes(cli, flags, message):
    write_gold()
    command = f"challenge new {ROOT} --data data --split test --task captions --metrics rouge1 {flags}"
    assert message in cli(*command.split(), status=2).err and not ROOT.exists()


def test_the_draw_cannot_be_lost_or_changed_by_mistake(cli):
    assert "challenge new" in cli(*SCORE, status=2).err
    start(cli)
    drawn = part("public")
    again = cli("challenge", "new", ROOT, "--data", "data", "--split", "test", "--task", "captions", status=2)
    assert "exists already" in again.err and part("public") == drawn
    edit_settings(public=0.5)
    assert "public cannot change" in cli(*SCORE, status=2).err
    (ROOT / "private/parts.json").write_text("{")
    assert "parts.json is damaged" in cli(*SCORE, status=2).err


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_loses_no_entry_and_counts_none_twice(cli, monkeypatch):
    start(cli, "--quota", 2, metrics="rouge1")
    for team in "ab":
        for number in range(3):
            submit(team, f"{number}.csv", guesses(0.3 * (number + 1), team))
    rename, writes = Path.replace, count()

    def rename_and_die(path, target):
        rename(path, target)
        # A copy is made again until its team's ledger holds it, so dying there each time would never end.
        if target.suffix != ".csv" or next(writes) in (0, 2, 7):
            raise Killed

    monkeypatch.setattr(Path, "replace", rename_and_die)
    for kills in range(100):  # noqa: B007
        try:
            cli(*CLOSE)
            break
        except Killed:
            pass
    assert 20 < kills < 99 and board()["closed"]
    for team in "ab":
        assert (rows()[team]["entries"], rows()[team]["file"]) == (2, "1.csv")
        assert sorted(os.listdir(ROOT / "receipts" / team)) == [f"00{n + 1}-{n}.csv.txt" for n in range(3)] + [
            "summary.txt"
        ]


def test_passes_at_once_count_each_file_once(cli):
    start(cli)
    for number in range(12):
        submit(f"team{number % 4}", f"{number}.csv", guesses(0.5, number))
    command = [sys.executable, "-m", "harness", *map(str, SCORE)]
    passes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    for each in passes:
        each.communicate()
    assert [each.returncode for each in passes] == [0, 0] and [row["entries"] for row in board()["rows"]] == [3] * 4
    assert len(list((ROOT / "receipts").glob("*/*.csv.txt"))) == 12


def test_a_third_pass_records_the_files_and_does_not_wait(cli):
    start(cli)
    submit("a", "run.csv", guesses(0.5))
    with FileLock(ROOT / "private/waiting.lock"):
        assert "Another pass" in cli(*SCORE).err
    (ROOT / "inbox/a/run.csv").unlink()
    assert cli(*SCORE, "--json").json["rows"][0]["file"] == "run.csv"
