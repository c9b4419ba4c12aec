"""A small synthetic contest, and its teams' files."""

import json
import random
import re
from pathlib import Path

from miniature import write_table

WORDS = [f"{first}{second}" for first in ("lo", "mi", "ra", "ve", "zu") for second in ("ban", "dor", "fik", "gul")]
ROOT = Path("contest")


def gold_captions(images=40):
    """Each has a word of its own, to search for."""
    chance = random.Random(0)
    own = ["secret" + "".join(chance.choices("abcdefghij", k=8)) for _ in range(images)]
    return {f"image_{index}": " ".join([*chance.choices(WORDS, k=8), own[index]]) for index in range(images)}


GOLD = gold_captions()


def write_gold(captions=GOLD):
    Path("data").mkdir(exist_ok=True)
    Path("data/dataset.toml").write_text("synthetic = true\n")
    write_table("data/test_captions.csv", ["ID", "Caption"], captions.items())


def start(cli, *flags, metrics="rouge1,cider"):
    write_gold()
    return cli(*f"challenge new {ROOT} --data data --split test --task captions --metrics {metrics}".split(), *flags)


def start_concepts(cli, gold, *flags, about=""):
    Path("data").mkdir(exist_ok=True)
    Path("data/dataset.toml").write_text(f"synthetic = true\n{about}")
    write_table("data/test_concepts.csv", ["ID", "CUIs"], gold.items())
    return cli(*f"challenge new {ROOT} --data data --split test --task concepts".split(), *flags)


def guesses(skill, seed=0, gold=GOLD):
    """Captions that have about this share of the gold's common words right."""
    chance = random.Random(f"{skill} {seed}")
    return {
        key: " ".join(word if chance.random() < skill else "other" for word in caption.split()[:-1])
        for key, caption in gold.items()
    }


def as_csv(values):
    return "ID,Caption\n" + "".join(f"{key},{value}\n" for key, value in values.items())


def submit(team, name, content):
    path = ROOT / "inbox" / team / name
    path.parent.mkdir(exist_ok=True)
    content = as_csv(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def part(name):
    return json.loads((ROOT / "private/parts.json").read_text())[name]


def board():
    return json.loads((ROOT / "site/board.json").read_text())


def rows():
    return {row["team"]: row for row in board()["rows"]}


def receipt(team, name):
    """Of the latest file of that name."""
    return max((ROOT / "receipts" / team).glob(f"*-{name}.txt")).read_text()


def published():
    files = [path for name in ("site", "kit", "receipts") for path in (ROOT / name).rglob("*") if path.is_file()]
    return {str(path): path.read_text() for path in files}


def edit_settings(**values):
    path = ROOT / "challenge.toml"
    text = path.read_text()
    for name, value in values.items():
        text, count = re.subn(f"(?m)^(# )?{name} = .*", f"{name} = {value}", text)
        assert count == 1
    path.write_text(text)


def plain_scores(cli, gold, values, ids, *flags, column="Caption"):
    """What `harness score` gives on those images alone."""
    ids = sorted(ids)
    write_table("part.csv", ["ID", column], [(key, gold[key]) for key in ids])
    write_table("part_run.csv", ["ID", column], [(key, values[key]) for key in ids])
    return cli("score", "part_run.csv", "--gold", "part.csv", "--json", *flags).json[0]["scores"]
