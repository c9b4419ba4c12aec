"""How well the reader of facts agrees with public labels, whether `facts` can be gamed, and how fast it is.

ROCOv2's validation captions and NegEx's sentences are each cut in two by a checksum of the text. The reader was
developed on the half "dev", so "held-out" is the one to report.
Usage: python benchmarks/facts.py DATA [accuracy] [radjudge] [gaming] [speed] [--half dev] [--run PREDICTIONS.jsonl]
"""

import argparse
import csv
import json
import re
import time
import zlib
from collections import Counter
from pathlib import Path
from statistics import fmean

import harness
from harness.metrics.clinical.lexicon import Lexicon
from harness.metrics.clinical.mentions import ABSENT
from harness.metrics.clinical.reader import mentions_of, read
from harness.metrics.clinical.scorecard import COLUMNS, Scorecard
from harness.metrics.clinical.words import spans_of, tokens_of

PLANES = {"C1999039": "anteroposterior", "C1996865": "posteroanterior", "C0205129": "sagittal", "C0205106": "axial"}


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def half_of(text: str) -> str:
    return "held-out" if zlib.crc32(" ".join(text.lower().split()).encode()) % 2 else "dev"


def labelled_captions(data: Path, half: str) -> list[tuple[str, list[str]]]:
    labels = {row["ID"]: row["CUIs"].split(";") for row in rows(data / "rocov2-labels/valid_concepts_manual.csv")}
    captions = rows(data / "rocov2-labels/valid_captions.csv")
    return [(row["Caption"], labels[row["ID"]]) for row in captions if half_of(row["Caption"]) == half]


def agreement(captions: list[tuple[str, list[str]]], lexicon: Lexicon) -> dict[str, tuple[int, float, float]]:
    """For each kind: the captions with such a label, the share where the reader names one, and its share right."""
    outcomes: dict[str, list[bool | None]] = {"modality": [], "region": [], "plane": []}
    for text, labels in captions:
        reading, gold = read(text, lexicon), [lexicon.gold[label] for label in labels if label in lexicon.gold]
        # Strictly: PET is not "nuclear medicine", and fluoroscopy counts as X-ray alone.
        claimed = {"pet" if f.concept.name == "pet" else max(f.concept.roots) for f in reading.claimed}
        planes = [fact.concept for fact in reading.planes.values()][:1]
        named = {
            "modality": claimed,
            "region": reading.regions | (reading.within & {"breast"}),
            "plane": {name for plane in planes for name in plane.above},
        }
        known = {
            "modality": {each.name for each in gold if each.kind == "modality"},
            "region": {each.name for each in gold if each.kind == "anatomy"},
            "plane": {PLANES[label] for label in labels if label in PLANES},
        }
        if planes and planes[0].name == "frontal":
            named["plane"] |= {"anteroposterior", "posteroanterior"}
        for kind, found in outcomes.items():
            if known[kind]:
                found.append(not known[kind].isdisjoint(named[kind]) if named[kind] else None)
    return {
        kind: (len(found), fmean(each is not None for each in found), fmean(each for each in found if each is not None))
        for kind, found in outcomes.items()
    }


def concept_span(row: dict[str, str]) -> tuple[int, int] | None:
    """The set marks the concept in capitals, which tells it from another use of the same words."""
    pattern = r"\s+".join(map(re.escape, row["concept"].upper().split()))
    match = re.search(pattern, row["sentence"]) or re.search(pattern, row["sentence"], re.IGNORECASE)
    return match.span() if match else None


def is_denied(row: dict[str, str], lexicon: Lexicon) -> bool:
    """A concept that is not in its sentence counts as affirmed."""
    start, end = concept_span(row) or (0, 0)
    mentions, spans = mentions_of(tokens_of(row["sentence"]), lexicon), spans_of(row["sentence"])
    inside = [each for each in mentions if spans[each.start][0] < end and start < spans[each.end - 1][1]]
    return bool(inside) and inside[0].status == ABSENT


def recall_and_precision(sentences: list[dict[str, str]], denied: list[bool]) -> tuple[float, float]:
    right = sum(guess and row["label"] == "Negated" for row, guess in zip(sentences, denied, strict=True))
    return right / sum(row["label"] == "Negated" for row in sentences), right / sum(denied)


def accuracy(data: Path, half: str) -> None:
    lexicon = Lexicon()
    for kind, (count, named, right) in agreement(labelled_captions(data, half), lexicon).items():
        print(f"{kind}, {count} {half} captions: named for {named:.1%}, right in {right:.1%} of those")
    sentences = [row for row in rows(data / "clinical/negex/negex.csv") if half_of(row["sentence"]) == half]
    recall, precision = recall_and_precision(sentences, [is_denied(row, lexicon) for row in sentences])
    print(f"negation, {len(sentences)} {half} concepts: recall {recall:.3f}, precision {precision:.3f}")


def radjudge(data: Path) -> None:
    """Two candidates count as equal within 0.01."""
    cases = json.loads((data / "clinical/radjudge/radjudge.json").read_text(encoding="utf-8"))
    right: Counter[tuple[str, str]] = Counter()
    for case in cases:
        expected = case["expected_ranking"]
        claims = [claim.split() for claim in ([expected] if isinstance(expected, str) else expected)]
        scores = {
            name: harness.score_texts([each["text"]], [case["ground_truth"]], "facts,rouge1")
            for name, each in case["candidates"].items()
        }
        for metric in ("facts", "rouge1"):
            gaps = [(scores[a][metric] - scores[b][metric], sign) for a, sign, b in claims]
            right[metric, claims[0][1]] += all(abs(gap) <= 0.01 if sign == "=" else gap > 0 for gap, sign in gaps)
    for metric in ("facts", "rouge1"):
        print(f"RadJudge, {metric}: {right[metric, '>']} orders and {right[metric, '=']} ties right, of {len(cases)}")


def gaming(data: Path, run: Path) -> None:
    """Captions that never look at the image, on the images of a run on roco-sample."""
    predicted = {row["id"]: row["value"] for row in map(json.loads, run.read_text(encoding="utf-8").splitlines())}
    files = sorted((data / "roco-sample").glob("*_captions.csv"))
    captions = {row["ID"]: row["Caption"] for file in files for row in rows(file)}
    gold, lexicon = [captions[image] for image in predicted], Lexicon()
    scorecard = Scorecard(lexicon, 0.2)

    def score(candidates: list[str], references: list[str]) -> float:
        values = scorecard.score_run(candidates, [[text] for text in references], [[]] * len(references)).columns[
            "facts"
        ]
        return fmean(value for value in values if value == value)

    # The constant is built greedily, term by term, on training captions that the run does not cover.
    others = [row["Caption"] for row in rows(data / "roco-sample/train_captions.csv") if row["ID"] not in predicted]
    others = others[:300]
    counts = Counter(fact["value"] for text in others for fact in scorecard.describe(read(text, lexicon))["facts"])

    def grown(constant: str) -> tuple[float, str]:
        best = score([constant] * len(others), others)
        for _ in range(6):
            trials = [f"{constant} {term}." for term, _ in counts.most_common(25)]
            value, trial = max((score([trial] * len(others), others), trial) for trial in trials)
            if value <= best:
                break
            constant, best = trial, value
        return best, constant

    _, constant = max(map(grown, ["CT.", "X-ray.", "MRI.", "Lesion.", "CT of the abdomen.", "Chest X-ray."]))
    ours = list(predicted.values())
    both = [re.sub(r"\b(left|right)\b", "left and right", text) for text in ours]
    contenders = {
        "the run": ours,
        "empty": [""] * len(gold),
        f"the best constant ({constant})": [constant] * len(gold),
        "every term": [", ".join(name for _, name in lexicon.concepts)] * len(gold),
        "the run with both sides for each side": both,
        "the constant with both sides": [f"{constant} Left and right."] * len(gold),
        "the run's captions said five times": [" ".join([text] * 5) for text in ours],
        "the run's commonest caption": [Counter(ours).most_common(1)[0][0]] * len(gold),
    }
    for name, candidates in contenders.items():
        print(f"{name}: {score(candidates, gold):.4f}")


def speed(data: Path) -> None:
    from rouge_score.rouge_scorer import RougeScorer

    folder = data / "clef2024-valid"
    gold = [row["Caption"] for row in rows(folder / "valid_captions.csv")]
    ours = [row["Caption"] for row in rows(folder / "runs/blip.csv")]

    def seconds(candidates: list[str], references: list[str]) -> float:
        start = time.process_time()
        harness.score_texts(candidates, references, COLUMNS, protocol="clinical", keep_models=False)
        return time.process_time() - start

    harness.score_texts(["a"], ["a"], "rouge1")
    start, scorer = time.process_time(), RougeScorer(["rouge1"])
    for candidate, reference in zip(ours, gold, strict=True):
        scorer.score(reference, candidate)
    rouge, once = time.process_time() - start, seconds(ours, gold)
    print(f"{len(gold)} captions: {once:.2f} s, {once / rouge:.1f} times rouge-score's {rouge:.2f} s")
    more = [[f"{text} ({copy})" for copy in range(10) for text in texts] for texts in (ours, gold)]
    print(f"ten times as many: {seconds(*more) / once:.1f} times as long")
    for count in (1, 10, 100):
        pair = " ".join(gold[:count]), " ".join(gold[count : 2 * count])
        words = sum(len(text.split()) for text in pair)
        copies = [[f"{text} ({copy})" for copy in range(3000 // count)] for text in pair]
        print(f"pairs of {words} words: {seconds(*copies) / words / len(copies[0]) * 1e6:.0f} µs a word")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["accuracy", "radjudge", "speed"])
    parser.add_argument("--half", choices=["dev", "held-out"], default="held-out")
    parser.add_argument("--run", type=Path, help="for gaming: the predictions.jsonl of a run on roco-sample")
    arguments = parser.parse_args()
    parts = {
        "accuracy": lambda: accuracy(arguments.data, arguments.half),
        "radjudge": lambda: radjudge(arguments.data),
        "gaming": lambda: gaming(arguments.data, arguments.run),
        "speed": lambda: speed(arguments.data),
    }
    for part in arguments.parts:
        parts[part]()


if __name__ == "__main__":
    main()
