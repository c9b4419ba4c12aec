"""What organizers do to a contest's folder: permissions, copies and renamings."""

import os
import shutil
import stat
import time
from datetime import UTC, datetime

import pytest
from contests import GOLD, ROOT, as_csv, board, edit_settings, guesses, receipt, rows, start, start_concepts, submit

SCORE, CLOSE = ("challenge", "score", ROOT), ("challenge", "close", ROOT)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("inbox", "folder", "file"),
    [(0o700, 0o700, 0o600), (0o770, 0o750, 0o640), (0o733, 0o751, 0o640), (0o755, 0o755, 0o644)],
)
def test_receipts_can_be_read_by_those_who_can_use_the_inbox(cli, inbox, folder, file):
    start(cli, metrics="rouge1")
    submit("a", "run.csv", guesses(0.5))
    cli(*SCORE)
    (ROOT / "inbox/a").chmod(inbox)
    cli(*SCORE)
    assert mode(ROOT / "receipts/a") == folder and set(map(mode, (ROOT / "receipts/a").iterdir())) == {file}


def test_receipts_go_to_the_owner_and_the_group_of_the_inbox(cli, monkeypatch):
    if os.geteuid():
        pytest.skip("Only root can give a folder to another user")
    start(cli, metrics="rouge1")
    submit("a", "run.csv", guesses(0.5))
    os.chown(ROOT / "inbox/a", 4321, 8765)
    (ROOT / "inbox/a").chmod(0o770)
    for _ in range(2):
        cli(*SCORE)
    receipts = [ROOT / "receipts/a", *(ROOT / "receipts/a").iterdir()]
    assert {(path.stat().st_uid, path.stat().st_gid, mode(path) & 0o27) for path in receipts} == {(4321, 8765, 0)}

    def refuse(*arguments):
        raise PermissionError(1, "Operation not permitted")

    # Any other organizer can only name them in an access list.
    shutil.rmtree(ROOT / "receipts")
    monkeypatch.setattr(os, "fchown", refuse)
    if "could not get the access" in cli(*SCORE).err:
        assert mode(ROOT / "receipts/a") == 0o700
    else:
        listed = os.getxattr(ROOT / "receipts/a", "system.posix_acl_access")
        assert all(b"\5\0" + number.to_bytes(4, "little") in listed for number in (4321, 8765))
        assert not mode(ROOT / "receipts/a") & 0o7


def test_a_chmod_or_a_copy_makes_no_punctual_entry_late(cli):
    start(cli, metrics="rouge1")
    submit("seen", "run.csv", guesses(0.3))
    cli(*SCORE)
    deadline = int(submit("unseen", "run.csv", guesses(0.5)).stat().st_ctime)
    edit_settings(deadline=datetime.fromtimestamp(deadline, UTC).isoformat())
    time.sleep(max(0, deadline + 1.05 - time.time()))
    ROOT.rename("moved")
    shutil.copytree("moved", ROOT)
    assert "unseen/001-run.csv" in cli(*SCORE).err and "organizer decides" in receipt("unseen", "run.csv")
    assert "on_time" in cli(*CLOSE, status=2).err and not board()["closed"]
    edit_settings(on_time='["unseen/001-run.csv"]')
    cli(*CLOSE)
    assert list(rows()) == ["unseen", "seen"]


def test_every_folder_is_a_team_but_a_tools(cli):
    start(cli, metrics="rouge1")
    teams = [".NET team", "~tilde", "AUEB.part", "backup~"]
    for seed, team in enumerate([*teams, ".git"]):
        submit(team, "run.csv", guesses(0.5, seed))
    cli(*SCORE)
    assert sorted(rows()) == sorted(teams)


@pytest.mark.parametrize("closed", [False, True])
def test_a_renamed_team_keeps_its_entries_and_its_row(cli, closed):
    start(cli, metrics="rouge1")
    for skill in (0.9, 0.2):
        submit("a", "run.csv", guesses(skill))
        cli(*SCORE)
    cli(*(CLOSE if closed else SCORE), *(["--early"] if closed else []))
    before = rows()["a"]
    (ROOT / "inbox/a").rename(ROOT / "inbox/alpha")
    cli(*SCORE)
    assert rows() == {"alpha": before | {"team": "alpha"}} and os.listdir(ROOT / "receipts") == ["alpha"]


def test_a_team_whose_folder_is_gone_is_named_and_not_ranked_twice(cli):
    start(cli, metrics="rouge1")
    submit("a", "run.csv", guesses(0.9))
    cli(*SCORE)
    shutil.rmtree(ROOT / "inbox/a")
    assert "still count" in cli(*SCORE).err and list(rows()) == ["a"]
    submit("alpha", "copy.csv", guesses(0.9))
    assert "only that is ranked" in cli(*SCORE).err and list(rows()) == ["alpha"]
    assert "--early" in cli(*CLOSE, status=2).err
    cli(*CLOSE, "--early")
    shutil.rmtree(ROOT / "inbox/alpha")
    cli(*SCORE)
    assert list(rows()) == ["alpha"]


def test_a_score_is_printed_alike_everywhere(cli):
    start(cli, metrics="rouge1")
    submit("a", "run.csv", guesses(0.5))
    printed = cli(*SCORE).out.splitlines()[-1]
    score = receipt("a", "run.csv").split("rouge1=")[1].strip()
    assert f"rouge1={score} " in printed and f">{score}<" in (ROOT / "site/index.html").read_text()
    cli(*CLOSE, "--early")
    assert f">{score}<" in (ROOT / "site/index.html").read_text()


def test_a_metric_that_the_labels_do_not_suit_stops_no_contest(cli):
    gold = dict.fromkeys(GOLD, "C0040405")
    start_concepts(cli, gold)
    edit_settings(metrics='["f1", "f1_secondary"]')
    submit("a", "run.csv", as_csv(gold).replace("Caption", "CUIs"))
    assert "f1_secondary is left out" in cli(*SCORE).err and rows()["a"]["scores"] == {"f1": 1}
