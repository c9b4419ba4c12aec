"""How well the reader of facts reads real chest reports: the Indiana University collection, against its manual codes.

The reader was developed on the even `uid`s, so the odd ones are the half to report.
Usage: python benchmarks/reports.py DATA [codes] [ranking] [speed] [--half even]
"""

import argparse
import csv
import random
import re
import resource
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import harness
from harness.metrics.clinical.lexicon import Lexicon
from harness.metrics.clinical.observations import OBSERVATIONS, POSITIVE, observations_of
from harness.metrics.clinical.reader import read

CODES = {
    "cardiomegaly": r"Cardiomegaly|Cardiac Shadow/.*(enlarged|borderline)",
    "lung opacity": r"Opacity|Airspace Disease|Infiltrate|Density|(Markings|Lung).*[iI]nterstitial",
    "lung lesion": r"Nodule|Mass/lung|Cavitation|(Opacity|Density).*/round",
    "edema": r"Pulmonary Edema",
    "consolidation": r"Consolidation",
    "pneumonia": r"Pneumonia",
    "atelectasis": r"Pulmonary Atelectasis",
    "pneumothorax": r"Pneumothorax|Hydropneumothorax|Hemopneumothorax",
    "pleural effusion": r"Pleural Effusion|Hydropneumothorax|Hemopneumothorax|Hemothorax",
    "pleural other": r"(Thickening|Cicatrix)/.*pleura",
    "fracture": r"Fractures, Bone",
    "support devices": r"Catheters, Indwelling|Tube, Inserted|Implanted Medical Device",
}
"""For each observation, how its codes begin. The collection has none for an enlarged cardiomediastinum."""
NORMAL_REPORT = (
    "The heart size and mediastinal contours are within normal limits. The lungs are clear. There is no focal "
    "consolidation, pleural effusion or pneumothorax. No acute cardiopulmonary abnormality."
)


class Report(NamedTuple):
    text: str
    codes: list[str]

    @property
    def is_normal(self) -> bool:
        return self.codes == ["normal"]

    def has(self, observation: str) -> bool:
        return any(re.match(CODES[observation], code) for code in self.codes)


def reports_of(data: Path, half: str) -> list[Report]:
    """The findings and impression of each report that has a text and was coded."""
    with (data / "iu-xray/indiana_reports.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if int(row["uid"]) % 2 == (half == "odd")]
    reports = [Report(f"{row['findings']} {row['impression']}".strip(), row["MeSH"].split(";")) for row in rows]
    return [report for report in reports if report.text and report.codes != ["No Indexing"]]


def agreement(reports: list[Report], lexicon: Lexicon) -> tuple[float, dict[str, Counter[tuple[bool, bool]]]]:
    """The share of normal reports with a finding, and by observation the counts of (read, coded)."""
    counts: dict[str, Counter[tuple[bool, bool]]] = {name: Counter() for name in CODES}
    with_finding = []
    for report in reports:
        reading = read(report.text, lexicon)
        classes = dict(zip(OBSERVATIONS, observations_of([reading]), strict=True))
        for name in CODES:
            counts[name][classes[name] == POSITIVE, report.has(name)] += 1
        if report.is_normal:
            with_finding.append(bool(reading.stated))
    return fmean(with_finding), counts | {"micro": sum(counts.values(), Counter())}


def f1_of(counts: Counter[tuple[bool, bool]]) -> float:
    return 2 * counts[True, True] / (2 * counts[True, True] + counts[True, False] + counts[False, True])


def codes(reports: list[Report]) -> None:
    share, counts = agreement(reports, Lexicon())
    print(f"a finding is read in {share:.1%} of {sum(report.is_normal for report in reports)} normal reports")
    for name, count in counts.items():
        both, read_only, coded_only = count[True, True], count[True, False], count[False, True]
        print(f"{name}: F1 {f1_of(count):.3f} ({both} in both, {read_only} only read, {coded_only} only coded)")


def simulated(reports: list[Report], found: float, invented: float, seed: int = 0) -> list[str]:
    """A simulated system that words a share of the coded findings itself, and sometimes adds another report's."""
    chance = random.Random(seed)
    abnormal = [code for report in reports if not report.is_normal for code in report.codes]
    texts = []
    for report in reports:
        said = [code for code in report.codes if not report.is_normal and chance.random() < found]
        if chance.random() < invented:
            said.append(chance.choice(abnormal))
        # "Opacity/lung/base/left" becomes "left base lung opacity".
        sentences = [" ".join(reversed(re.split(r"/|, ", code))).capitalize() + "." for code in said]
        texts.append(" ".join([*sentences, "The chest is otherwise unremarkable."]) if said else NORMAL_REPORT)
    return texts


def ranking(reports: list[Report]) -> None:
    gold = [report.text for report in reports]
    systems = {
        "a constant normal report": [NORMAL_REPORT] * len(gold),
        "simulated, finds a third": simulated(reports, 1 / 3, 0),
        "simulated, finds a third and invents one in a tenth of its reports": simulated(reports, 1 / 3, 0.1),
        "simulated, finds a third and invents one in a quarter of its reports": simulated(reports, 1 / 3, 0.25),
        "simulated, finds all": simulated(reports, 1, 0),
        "another patient's report": gold[1:] + gold[:1],
    }
    for name, texts in systems.items():
        print(f"{name}: facts {harness.score_texts(texts, gold, 'facts')['facts']:.3f}")


def speed(reports: list[Report]) -> None:
    """A number in each text keeps any reading from being reused."""
    harness.score_texts([NORMAL_REPORT], [NORMAL_REPORT], "facts")
    for count in (4_000, 16_000):
        texts = [f"{reports[index % len(reports)].text} ({index})" for index in range(2 * count)]
        start = time.process_time()
        harness.score_texts(texts[:count], texts[count:], "facts")
        each, peak = (time.process_time() - start) / count, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{count} studies: {each * 1000:.2f} ms each, peak memory {peak / 1024:.0f} MB")


def main() -> None:
    parts = {"codes": codes, "ranking": ranking, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--half", choices=["even", "odd"], default="odd")
    arguments = parser.parse_args()
    reports = reports_of(arguments.data, arguments.half)
    for part in arguments.parts:
        parts[part](reports)


if __name__ == "__main__":
    main()
