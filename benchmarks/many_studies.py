"""The time and peak memory of `harness score` on as many studies as MIMIC-CXR has, and on a tenth of them.

    python benchmarks/many_studies.py [--studies 230000] [--metrics bleu4,rouge_l]

The reports are synthetic: eight sentences each, drawn from IU X-Ray's findings. It needs Linux or macOS.
"""

import argparse
import csv
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from child_process import cost_of

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "iu-xray" / "indiana_reports.csv"


def write_reports(path: Path, column: str, sentences: list[str], studies: int) -> None:
    draw = random.Random(column)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["study_id", column])
        writer.writerows((f"s{index}", " ".join(draw.choices(sentences, k=8))) for index in range(studies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=230_000)
    parser.add_argument("--metrics", default="findings_f1,facts,bleu4,rouge_l")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    with arguments.data.open(newline="", encoding="utf-8") as file:
        sentences = [each.strip() for row in csv.DictReader(file) for each in re.findall(r"[^.]+\.", row["findings"])]
    for studies in (arguments.studies // 10, arguments.studies):
        with tempfile.TemporaryDirectory() as folder:
            write_reports(Path(folder, "gold.csv"), "findings", sentences, studies)
            write_reports(Path(folder, "run.csv"), "prediction", sentences, studies)
            command = [
                sys.executable,
                "-m",
                "harness",
                "score",
                "run.csv",
                "--gold",
                "gold.csv",
                "--protocol",
                "reports",
            ]
            environment = os.environ | {"HARNESS_HOME": str(Path(folder, "home"))}
            process = subprocess.Popen(
                [*command, "--metrics", arguments.metrics], cwd=folder, env=environment, stdout=subprocess.DEVNULL
            )
            seconds, gigabytes = cost_of(process, "harness score failed.")
        each = f"{1000 * seconds / studies:.2f} ms a study"
        print(f"{studies:,} studies: {seconds:.1f} s of processor time, {each}, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
