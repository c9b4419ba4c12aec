"""Reports and exports with several references, without gold, and from a workspace that cannot be written."""

import csv
import errno
import io
import zipfile

import pytest
from stored_runs import noisy, store

import harness
from harness.disk.writing import json_lines, parse_json_lines
from harness.store.workspace import Workspace


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_every_reference_is_shown(cli, tmp_path):
    store("a", {"rouge1": [0.9, 0.2]})
    store("b", {"rouge1": [0.1, 0.3]})
    [path] = (tmp_path / "home/gold").iterdir()
    first, second = parse_json_lines(path.read_bytes())
    rows = [first | {"references": [first["value"], "<b>other words"]}, second | {"references": [second["value"]]}]
    path.write_text(json_lines(rows))
    for command in (["show", "a"], ["compare", "a", "b"], ["predictions", "a"]):
        assert "gold 1 gold of test_0 gold 2 <b>other words" in " ".join(cli(*command).out.split())
    assert [row.get("references") for row in harness.predictions("a")] == [rows[0]["references"], None]
    table = csv.DictReader(io.StringIO(cli("predictions", "a", "--format", "csv").out))
    assert [row["gold_2"] for row in table] == ["<b>other words", ""]


QUOTING = """
import harness


class Quoting(harness.Metric):
    name = "quoting"

    def score(self, candidates, references):
        lengths = [len(ours) / len(theirs) for ours, theirs in zip(candidates, references.captions)]
        return harness.Scores(lengths, details=[f"secret: {each}" for each in references.captions])
"""


def test_an_export_without_gold_gives_the_same_board(cli, squares, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(QUOTING)
    harness.evaluate("constant", split="test", plugin="mine.py", metrics="quoting")
    for system in ("frequent", "gold"):
        harness.evaluate(system, split="test")
    board = [row for row in harness.leaderboard() if not row["oracle"]]
    assert "holds the gold labels" in cli("export", "--all", "--with-gold", "--out", "whole.zip").err
    said = cli("export", "--all", "--out", "bare.zip").err
    assert "holds no gold labels" in said and "saw the gold labels" in said
    for name, holds in (("whole.zip", True), ("bare.zip", False)):
        members = unpacked(name)
        assert any(b"secret" in content for content in members.values()) == holds
        assert any(member.startswith("gold/") for member in members) == holds
    for home, file in (("elsewhere", "bare.zip"), ("further", "again.zip")):
        monkeypatch.setenv("HARNESS_HOME", str(tmp_path / home))
        cli("import", file)
        assert harness.leaderboard() == board
        assert "holds no gold labels" in cli("export", "--all", "--out", "again.zip").err
    assert {row["gold"] for row in harness.predictions("constant")} == {None}
    for command in (["show", "constant"], ["compare", "constant", "constant"], ["leaderboard", "--out", "board.html"]):
        assert "damaged" not in cli(*command).err
    assert "without its gold labels" in cli("concepts", "frequent", status=2).err


@pytest.mark.parametrize("reason", [errno.EACCES, errno.EROFS])
def test_a_read_only_workspace_exports_the_same_file(cli, tmp_path, monkeypatch, reason):
    store("a", {"rouge1": noisy(0.2)})
    cli("export", "--all", "--out", "usual.zip")

    def refuse(*_):
        raise OSError(reason, "not allowed")

    # File modes do not stop root, which CI runs as.
    monkeypatch.setattr(Workspace, "lock", refuse)
    cli("export", "--all", "--out", "read-only.zip")
    assert unpacked("read-only.zip") == unpacked("usual.zip")
    assert not list(tmp_path.glob(".*"))
