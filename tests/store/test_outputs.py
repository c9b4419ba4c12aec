"""No command writes over a file that it reads, or that a stored run reads."""

import os
import shlex
from pathlib import Path

import miniature
import pytest
import typer

import harness
from harness.cli.app import app

PLUGIN = """
import harness
from helper import WORD

class Reads(harness.Captioner):
    name = "reads"
    class Options(harness.Options):
        weights: str = "weights.txt"
        ending: str = "."
    def predict(self, images):
        return [f"{WORD} {open(self.options.weights).read()} {open('in_code.txt').read()}."] * len(images)
"""
# Each command that writes a file of the user's choice, and a suffix that it accepts.
WRITERS = {
    "audit --trials 2 --out": ".json",
    "challenge bundle contest --out": ".zip",
    "compare a b --out": ".csv",
    "concepts frequent --out": ".csv",
    "data info --plot": ".png",
    "errors a --out": ".html",
    "eval --system constant --per-image": ".csv",
    "export a --out": ".zip",
    "leaderboard --out": ".csv",
    "paper examples a --out": ".png",
    "paper methods --task captions --out": ".tex",
    "paper systems --task captions --out": ".png",
    "plot --against k --out": ".png",
    "predictions a --out": ".csv",
    "review a b --images 2 --out": ".html",
    "score b.csv --per-image": ".csv",
    "submit a --out": ".csv",
}
INTO_A_FOLDER = {"data fetch --out", "data split --out"}


@pytest.fixture(autouse=True)
def project(squares):
    files = {"mine.py": PLUGIN, "helper.py": "WORD = 'a'", "weights.txt": "left", "in_code.txt": "lung"}
    for name, text in files.items():
        Path(name).write_text(text)
    ids = miniature.read_table(squares / "dev_captions.csv")
    for name, caption in [("a", "the left lung"), ("b", "a cyst"), ("gold", "a large cyst")]:
        miniature.write_table(f"{name}.csv", ["ID", "Caption"], [(each, f"{caption} {each}") for each in ids])


def assert_refused(cli, command, out, victim=None):
    before = Path(victim or out).read_bytes()
    message = cli(*shlex.split(command), out, status=2).err
    assert "would overwrite" in message or "workspace's own files" in message, (command, message)
    assert Path(victim or out).read_bytes() == before


def test_every_output_option_is_tested_here():
    def outputs(group, words):
        for name, command in getattr(group, "commands", {}).items():
            flags = {flag for option in command.params for flag in getattr(option, "opts", [])}
            yield from ((" ".join([*words, name]), flag) for flag in flags & {"--out", "--per-image", "--plot"})
            yield from outputs(command, [*words, name])

    for name, flag in outputs(typer.main.get_command(app), []):
        assert any(each.startswith(f"{name} ") and each.endswith(flag) for each in [*WRITERS, *INTO_A_FOLDER]), name


def test_every_command_spares_what_a_stored_run_reads(cli):
    harness.score(["a.csv", "b.csv"])
    harness.evaluate("frequent", k=[1, 2])
    harness.evaluate("frequent")
    cli(*shlex.split("challenge new contest --data squares --split test --task captions --metrics rouge1"))
    for command, suffix in WRITERS.items():
        link = Path(f"link{suffix}")
        link.symlink_to("a.csv")
        assert_refused(cli, command, link)
        link.unlink()


def test_every_kind_of_input_is_spared_under_every_spelling(cli, squares):
    [run] = harness.evaluate("reads", plugin="mine.py")
    harness.score("a.csv", gold="gold.csv")
    victims = ["a.csv", "gold.csv", "mine.py", "helper.py", "weights.txt", "in_code.txt", "harness.toml"]
    victims += ["squares/dataset.toml", "squares/test_concepts.csv", "squares/train/train_000.png"]
    victims += [f"home/runs/{run['run']}/run.json", str(next(Path("home/gold").iterdir()))]
    Path("here").symlink_to(".", target_is_directory=True)
    for number, victim in enumerate(victims):
        os.link(victim, f"hard{number}")
        os.symlink(victim, f"soft{number}")
        for out in (
            victim,
            Path(victim).absolute(),
            f"new/../{victim}",
            f"here/{victim}",
            f"hard{number}",
            f"soft{number}",
        ):
            assert_refused(cli, "leaderboard --format csv --out", out, victim)


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("score a.csv --per-image", "a.csv"),
        ("score a.csv --gold gold.csv --per-image", "gold.csv"),
        ("score a.csv --per-image", "squares/train_captions.csv"),
        ("eval --system constant --per-image", "squares/dev_captions.csv"),
        ("eval --system reads --plugin mine.py --per-image", "mine.py"),
        ("eval --system reads --plugin mine.py --per-image", "helper.py"),
        ("eval --system reads --plugin mine.py --per-image", "weights.txt"),
        ("eval --system reads --plugin mine.py --per-image", "in_code.txt"),
        ("submit a.csv --split dev --out", "a.csv"),
        ("submit a.csv --split dev --out", "squares/dev_captions.csv"),
        ("audit --gold gold.csv --format json --out", "gold.csv"),
        ("audit --ratings ratings.csv --format json --out", "ratings.csv"),
        ("data info --plot", "squares/train/train_000.png"),
    ],
)
def test_a_first_command_spares_its_own_inputs(cli, command, victim):
    rows = [(f"a lung {n}", "a lung" if n % 2 else "a cyst", n % 2) for n in range(12)]
    miniature.write_table("ratings.csv", ["reference", "candidate", "rating"], rows)
    assert_refused(cli, command, victim)


def test_a_bundle_spares_its_contest(cli):
    cli(*shlex.split("challenge new contest --data squares --split test --task captions --metrics rouge1"))
    for victim in ("contest/challenge.toml", "contest/private/parts.json", "squares/test_captions.csv"):
        Path("link.zip").symlink_to(victim)
        assert_refused(cli, "challenge bundle contest --out", "link.zip")
        Path("link.zip").unlink()


def test_an_earlier_output_is_replaced_wherever_it_lies(cli):
    harness.evaluate("reads", plugin="mine.py")
    for out in ("board.csv", "squares/board.csv", "squares/dev/board.csv", "home/board.csv"):
        Path(out).write_text("last week's")
        cli("leaderboard", "--out", out)
        assert "reads" in Path(out).read_text()
