"""How `harness score --gold` grows with the number of synthetic studies, in each form that they come in.

Usage: python benchmarks/reading.py [--studies 23000,230000] [--forms kaggle,r2gen,csv,coco,lines]

The metric only counts words, so that the time is that of reading, matching and storing.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

WORDS = ["heart", "lungs", "clear", "normal", "no", "effusion", "is", "the", "left", "right", "small", "opacity", "."]
METRIC = """import harness
class Words(harness.Metric):
    name, several_references = "words", True
    def score(self, candidates, references):
        return [each.count(" ") for each in candidates]
"""


def studies(count: int, seed: int) -> Iterator[tuple[str, str]]:
    """Reports of 50 words."""
    chance = random.Random(seed)
    sentences = [" ".join(chance.choices(WORDS, k=10)) for _ in range(1000)]
    return ((f"s{number}", " ".join(chance.choices(sentences, k=5))) for number in range(count))


def write(path: Path, rows: Iterable[object], opening: str = "", between: str = "\n", closing: str = "\n") -> None:
    """Row by row: a child process starts with this one's peak of memory."""
    with path.open("w") as file:
        file.write(opening)
        file.writelines((between if number else "") + json.dumps(row) for number, row in enumerate(rows))
        file.write(closing)


def r2gen(folder: Path, count: int) -> list[str]:
    """annotation.json, and a server's batch output."""
    rows = ({"id": key, "report": text, "image_path": [f"{key}/0.png"]} for key, text in studies(count, 0))
    write(folder / "gold", rows, '{"train": [{"id": "t", "report": "a b"}], "test": [', ",\n", "]}")
    bodies = ((key, {"choices": [{"message": {"content": text}}]}) for key, text in studies(count, 1))
    write(folder / "run", ({"custom_id": key, "response": {"status_code": 200, "body": body}} for key, body in bodies))
    return ["--split", "test"]


def table(folder: Path, count: int) -> list[str]:
    """Tables whose ids differ only in their folder, with patients."""
    for name, root in [("gold", ""), ("run", "/data/")]:
        with (folder / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "patient", "report"])
            writer.writerows([f"{root}{key}/0.png", key[:-1], text] for key, text in studies(count, len(root)))
    return ["--group-column", "patient"]


def coco(folder: Path, count: int) -> list[str]:
    """Two references an image."""
    rows = ({"image_id": key, "caption": text} for seed in (0, 2) for key, text in studies(count, seed))
    write(folder / "gold", rows, '{"annotations": [', ",", "]}")
    write(folder / "run", ({"image_id": key, "caption": text} for key, text in studies(count, 1)), "[", ",", "]")
    return []


def lines(folder: Path, count: int) -> list[str]:
    for seed, name in enumerate(["gold", "run"]):
        write(folder / name, (text for _, text in studies(count, seed)))
    return ["--by-line"]


def kaggle(folder: Path, count: int) -> list[str]:
    """A dataset of two tables, with two images a study; sections to join, some blank; headings in the run."""
    with (folder / "reports.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["uid", "MRN", "split", "sex", "findings", "impression"])
        for number, (key, text) in enumerate(studies(count, 0)):
            writer.writerow(
                [key, number // 3, "test", "FM"[number % 2], *([text, "Clear, no change."] if number % 9 else ["", ""])]
            )
    with (folder / "views.csv").open("w") as file:
        file.write("uid,filename,view\n")
        file.writelines(f"s{n},s{n}_{view}.png,{view}\n" for n in range(count) for view in ("lateral", "frontal"))
    (folder / "dataset.toml").write_text('join = "views.csv"\ncolumns.text = "findings+impression"\n')
    write(
        folder / "run",
        ({"uid": key, "report": f"Findings: {text} Impression: clear"} for key, text in studies(count, 1)),
    )
    return ["--data", ".", "--split", "test"]


FORMS = {"kaggle": kaggle, "r2gen": r2gen, "csv": table, "coco": coco, "lines": lines}


def score(folder: Path, flags: list[str]) -> tuple[float, float]:
    """Seconds of the processor, and megabytes at the peak."""
    (folder / "words.py").write_text(METRIC)
    command = [sys.executable, "-m", "harness", "score", "run", *flags]
    command += [] if "--data" in flags else ["--gold", "gold"]
    command += ["--plugin", "words.py", "--metrics", "words"]
    environment = os.environ | {"HARNESS_HOME": str(folder / "home")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((folder / "log").read_text())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", default="23000,230000")
    parser.add_argument("--forms", default=",".join(FORMS))
    arguments = parser.parse_args()
    for form in arguments.forms.split(","):
        first = None
        for count in map(int, arguments.studies.split(",")):
            with tempfile.TemporaryDirectory() as scratch:
                seconds, peak = score(Path(scratch), FORMS[form](Path(scratch), count))
            first = first or (seconds, peak)
            print(
                f"{form}, {count:,} studies: {seconds:.1f} s of the processor ({seconds / first[0]:.1f}×), "
                f"{peak:,.0f} MB ({peak / first[1]:.1f}×)",
                flush=True,
            )


if __name__ == "__main__":
    main()
