"""Scoring a few synthetic rows through the command line."""

import csv
import json
import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness
from harness.data.split import Absent
from harness.execution.scoring.metric_set import MetricSet
from harness.execution.scoring.scorer import Scorer
from harness.execution.settings import load_settings
from harness.plugins.registry import Registry
from harness.store.workspace import Workspace

WORDS = (
    "axial chest CT scan showing a large mass in the left right lung liver with pleural effusion and no fracture "
    "T2-weighted 3.5 cm (arrow), pneumonia. Épanchement × X-ray"
)


def synthetic_captions(seed, count, longest=18):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS.split(), k=draw.randint(1, longest))) for _ in range(count)]


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [float(row[name] or math.nan) for row in read_rows(path)]


def write_rows(path, heading, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("ID", heading), *((f"image_{index}", value) for index, value in enumerate(values))]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def write_dataset(candidates, references, images=(), task="captions", manual=None):
    """A new dataset and run file. Returns the arguments that name them."""
    data = Path(tempfile.mkdtemp(dir=".")).absolute()
    heading = "Caption" if task == "captions" else "CUIs"
    write_rows(data / f"valid_{task}.csv", heading, references)
    if manual:
        write_rows(data / "valid_concepts_manual.csv", heading, manual)
    for index, image in enumerate(images):
        (data / "valid").mkdir(exist_ok=True)
        image.save(data / "valid" / f"image_{index}.png")
    return [write_rows(data / "runs" / "run.csv", heading, candidates), "--data", data, "--split", "valid"]


def settings(metric, **options):
    return [part for name, value in options.items() for part in ("--set", f"{metric}.{name}={value}")]


@dataclass
class Scored:
    out: str
    err: str
    file: Path

    @property
    def totals(self):
        return json.loads(self.out)[0]["scores"]

    def __getitem__(self, metric):
        return column(self.file, metric)


def score(cli, dataset, *flags, status=0):
    file = Path(tempfile.mkdtemp(dir="."), "per_image.csv")
    outcome = cli("score", *dataset, *flags, "--device", "cpu", "--json", "--per-image", file, status=status)
    return Scored(outcome.out, outcome.err, file)


def split_of(**fields):
    def read(field, ids):
        if field not in fields:
            raise Absent(field)
        return fields[field]

    return harness.Split("valid", [f"image_{index}" for index in range(len(next(iter(fields.values()))))], read)


def score_split(candidates, gold, metrics, protocol="clef2024", **options):
    """Each metric's `Scores`. `gold` is a split, or a list of references an image."""
    if not isinstance(gold, harness.Split):
        gold = split_of(references=gold, captions=[texts[0] for texts in gold])
    metric_set = MetricSet(
        Registry([], []), Workspace(), load_settings(metrics=metrics, set=options), protocol, lambda: "cpu"
    )
    return Scorer(metric_set, "captions" if isinstance(candidates[0], str) else "concepts", gold).score(candidates)


def plain_preprocess(caption):
    kept, in_number = [], False
    for character in caption.lower():
        if character.isdecimal():
            kept.append("" if in_number else "number")
        elif character not in "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~":
            kept.append(character)
        in_number = character.isdecimal()
    return "".join(kept)
