"""Time scoring against the reference libraries, side by side, on the ImageCLEFmedical 2024 validation set.

    python benchmarks/scoring.py                          every row
    python benchmarks/scoring.py lexical concepts         some rows
    python benchmarks/scoring.py cold --items 100         fewer images
    OMP_NUM_THREADS=1 python benchmarks/scoring.py --cpu-time      on a busy machine

Start-up and model loading are left out, except in `whole`, `concepts` and `growth`, which time the whole command, and
in `coco` and `coco_again`, where each side starts Java. Ours uses several cores there, which only the wall clock shows.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

import harness
from harness.data.run_file import Reading
from harness.data.split import subset
from harness.diagnostics.verify_environment import reference_python, run
from harness.execution.importing import score_files
from harness.execution.job import Job
from harness.execution.scoring.metric_set import total_of
from harness.execution.scoring.scorer import Scorer
from harness.execution.settings import load_settings
from harness.metrics.concepts import BODY_REGIONS, MODALITIES
from harness.store.workspace import Workspace
from harness.toolkit import preprocess

ROWS = (
    "cold",
    "references",
    "changed",
    "whole",
    "bf16",
    "concepts",
    "lexical",
    "coco",
    "coco_again",
    "lists",
    "growth",
)
DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "clef2024-valid"
LEXICAL = "rouge1,bleu1,cider"
COCO = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider", "meteor")

# Runs in the organizers' versions. The faster of bert-score's two uses is the one to beat.
BERT_SCORE = """
import json, os, sys, time
from bert_score import BERTScorer
candidates, references = json.load(open(sys.argv[2]))
os.chdir(sys.argv[1])
scorer = BERTScorer(model_type=".", num_layers=10, device="cpu")
clock = getattr(time, sys.argv[3])
loaded = clock()
scorer.score(["warm up"], ["the model"])
started = clock()
mean = scorer.score(candidates, references)[2].mean().item()
between = clock()
for candidate, reference in zip(candidates, references):
    scorer.score([candidate], [reference])
print(json.dumps([started - loaded, between - started, clock() - between, mean]))
"""
# A child's peak memory counts its parent's at the fork, so a small process stands in between.
RELAY = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.check_call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
gigabytes = used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, gigabytes)
"""


def process_time() -> float:
    """With that of finished children, such as Java."""
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def read(path: Path) -> dict[str, str]:
    with path.open(newline="", encoding="utf-8") as file:
        return dict(list(csv.reader(file))[1:])


def write(path: Path, column: str, rows: Iterable[tuple[str, str]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("ID", column), *rows])
    return path


def report(work: str, theirs: tuple[float, list[float]], ours: tuple[float, list[float]], target: float) -> None:
    gaps = [abs(first - second) for first, second in zip(theirs[1], ours[1], strict=True)]
    agreement = f"; scores differ by {max(gaps):.0e}" if gaps else ""
    speed = f"reference {theirs[0]:.2f} s, ours {ours[0]:.2f} s, {theirs[0] / ours[0]:.1f}× (target {target}×)"
    print(f"{work}: {speed}{agreement}", flush=True)


class Benchmark:
    def __init__(self, data: Path, items: int | None, folder: Path, cpu_time: bool) -> None:
        self.folder, self.clock = folder, process_time if cpu_time else time.perf_counter
        self.captions, self.gold = read(data / "valid_captions.csv"), read(data / "valid_concepts.csv")
        self.blip, self.forest = read(data / "runs" / "blip.csv"), read(data / "runs" / "random_forest.csv")
        self.ids = list(self.captions)[:items]
        self.neural_ids = self.ids[: items or 500]

    def timed(self, work: Callable[[], list[float]]) -> tuple[float, list[float]]:
        started = self.clock()
        result = work()
        return self.clock() - started, result

    def open(self, ids: Sequence[str], metrics: str, **options: object) -> Job:
        data = Path(tempfile.mkdtemp(dir=self.folder))
        write(data / "valid_captions.csv", "Caption", ((each, self.captions[each]) for each in ids))
        where = {"data": data, "home": data / ".harness", "split": "valid"}
        return Job(load_settings(metrics=metrics, device="cpu", **{"protocol": "quick"} | where | options))

    def score(self, job: Job, captions: Iterable[str]) -> tuple[float, list[float]]:
        """Read, score and store one more run."""
        path = Path(tempfile.mkdtemp(dir=self.folder), "run.csv")
        write(path, "Caption", zip(job.split("captions").ids, captions, strict=True))

        def work() -> list[float]:
            evaluation = score_files(job, [path], Reading("captions"))[0].evaluation
            return [score.value for score in evaluation.scores.values()]

        return self.timed(work)

    @cached_property
    def bert_score_process(self) -> tuple[float, float, float]:
        """The seconds of bert-score's start-up and of its scoring, and its mean."""
        sides = [preprocess([side[each] for each in self.neural_ids], "token") for side in (self.blip, self.captions)]
        (self.folder / "pairs.json").write_text(json.dumps(sides))
        model = harness.locate("FacebookAI/roberta-base")
        command = [reference_python(Workspace()), "-I", "-c", BERT_SCORE, model, self.folder / "pairs.json"]
        seconds, (warming, batched, singly, mean) = self.timed(
            lambda: json.loads(run([*command, self.clock.__name__], "bert-score failed"))
        )
        print(
            f"bert-score on {len(self.neural_ids)}: {batched:.1f} s batched, {singly:.1f} s a pair a call", flush=True
        )
        return seconds - warming - batched - singly, min(batched, singly), mean

    @property
    def bert_score(self) -> tuple[float, list[float]]:
        return self.bert_score_process[1], [self.bert_score_process[2]]

    @cached_property
    def neural(self) -> Job:
        """With the model loaded and the references cached."""
        job = self.open(self.neural_ids, "bertscore", keep_models=True)
        self.score(job, (self.captions[each] for each in self.neural_ids))
        return job

    def score_blip(self) -> tuple[float, list[float]]:
        return self.score(self.neural, (self.blip[each] for each in self.neural_ids))

    def cold(self) -> None:
        self.neural.workspace.cache.prune(0)
        report("BERTScore, cold", self.bert_score, self.score_blip(), 2.5)

    def references(self) -> None:
        self.neural.workspace.cache.prune(0)
        self.score(self.neural, (self.captions[each] for each in self.neural_ids))
        report("BERTScore, references cached", self.bert_score, self.score_blip(), 10)

    @cached_property
    def unseen(self) -> Iterator[str]:
        """Captions that the cache has never seen."""
        seen = {self.blip[each] for each in self.neural_ids}
        return (caption for caption in dict.fromkeys(self.blip.values()) if caption not in seen)

    def a_fifth_changed(self) -> list[str]:
        self.score_blip()
        return [self.blip[each] if place % 5 else next(self.unseen) for place, each in enumerate(self.neural_ids)]

    def changed(self) -> None:
        seconds = self.score(self.neural, self.a_fifth_changed())[0]
        report("BERTScore, 20% changed", (self.bert_score[0], []), (seconds, []), 25)

    def whole(self) -> None:
        rows = zip(self.neural_ids, self.a_fifth_changed(), strict=True)
        data = self.neural.dataset.root
        run_file = write(data / "runs" / "changed.csv", "Caption", rows)
        flags = ["--protocol", "quick", "--metrics", "bertscore", "--device", "cpu"]
        seconds = self.command(run_file, *flags, home=data / ".harness")[0]
        start_up, scoring, _ = self.bert_score_process
        print(f"bert-score's start-up: {start_up:.1f} s", flush=True)
        report("BERTScore, 20% changed, whole commands", (start_up + scoring, []), (seconds, []), 7)

    def bf16(self) -> None:
        """Without bfloat16 instructions this row is slow, and only its error tells anything."""
        per_image = []
        for options in ({}, {"dtype": "bfloat16"}, {"precision": "bf16"}):
            job = self.open(self.neural_ids, "bertscore", set={"bertscore": options})
            split = job.split("captions")
            scorer = Scorer(job.metric_set("quick"), "captions", split)
            scorer.only(scorer.metrics[0], subset(split, split.ids[:1])).score(["warm up"])
            seconds, scores = self.timed(partial(scorer.score, [self.blip[each] for each in split.ids]))
            per_image.append(np.array(scores["bertscore"].per_image))
            if options:
                gaps = per_image[-1] - per_image[0]
                print(f"{options}: mean off by {gaps.mean():.1e}, an image by at most {abs(gaps).max():.1e}")
        report("BERTScore, precision=bf16, cold", (self.bert_score[0], []), (seconds, []), 5)

    def concept_run(self, ids: Sequence[str]) -> list[str]:
        """A synthetic run: some of the gold, and some of another image's."""
        draw = random.Random(0)
        pools = [sorted({*self.gold[each].split(";"), *self.gold[draw.choice(ids)].split(";")}) for each in ids]
        return [";".join(draw.sample(pool, (len(pool) + 1) // 2)) for pool in pools]

    def command(self, run_file: Path, *flags: str, home: Path | None = None) -> tuple[float, list[float], float]:
        """The seconds, scores and peak gigabytes of `harness score`, by default in a new workspace."""
        command = [sys.executable, "-m", "harness", "score", run_file, "--data", run_file.parent.parent]
        environment = os.environ | {"HARNESS_HOME": str(home or tempfile.mkdtemp(dir=self.folder))}
        arguments = [sys.executable, "-c", RELAY, *command, "--split", "valid", "--json", *flags]
        output = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True).stdout
        summary, _, usage = output.strip().rpartition("\n")
        wall, cpu, peak = map(float, usage.split())
        return cpu if self.clock is process_time else wall, list(json.loads(summary)[0]["scores"].values()), peak

    def concepts(self) -> None:
        from sklearn.metrics import f1_score

        predicted = self.concept_run(self.ids)
        data = self.folder / "concepts"
        write(data / "valid_concepts.csv", "CUIs", ((each, self.gold[each]) for each in self.ids))
        run_file = write(data / "runs" / "run.csv", "CUIs", zip(self.ids, predicted, strict=True))

        def mean_f1(keep: Callable[[set[str]], set[str]]) -> float:
            values = []
            for image_id, row in zip(self.ids, predicted, strict=True):
                ours, theirs = keep(set(row.split(";"))), keep(set(self.gold[image_id].split(";")))
                if theirs:
                    both = sorted(ours | theirs)
                    values.append(f1_score([int(c in theirs) for c in both], [int(c in ours) for c in both]))
            return sum(values) / len(values)

        theirs = self.timed(lambda: [mean_f1(set), mean_f1(lambda row: row & (MODALITIES | BODY_REGIONS))])
        ours = self.command(run_file, "--set", "f1_secondary.gold=main")[:2]
        report(f"both concept F1s on {len(self.ids):,}, whole command", theirs, ours, 50)

    def lexical(self) -> None:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from rouge_score.rouge_scorer import RougeScorer

        def libraries() -> list[float]:
            ours, gold = (preprocess([side[each] for each in self.ids], "token") for side in (self.blip, self.captions))
            rouge = RougeScorer(["rouge1"])
            rouges = [rouge.score(theirs, mine)["rouge1"].fmeasure for mine, theirs in zip(ours, gold, strict=True)]
            sides = [{index: [" ".join(text.split())] for index, text in enumerate(side)} for side in (gold, ours)]
            bleus = Bleu(1).compute_score(*sides, verbose=0)[1][0]
            return [sum(rouges) / len(rouges), sum(bleus) / len(bleus), Cider().compute_score(*sides)[0]]

        job = self.open(self.ids, LEXICAL)
        self.score(job, (self.forest[each] for each in self.ids))
        ours = self.score(job, (self.blip[each] for each in self.ids))
        report(f"ROUGE-1, BLEU-1 and CIDEr on {len(self.ids):,}, a further run", self.timed(libraries), ours, 3)

    @cached_property
    def coco_job(self) -> Job:
        return self.open(self.ids, ",".join(COCO), protocol="rocov2")

    def coco(self) -> None:
        """A first run, with empty caches."""
        self.compare_coco(self.blip, "blip, first")

    def coco_again(self) -> None:
        self.score(self.coco_job, (self.blip[each] for each in self.ids))
        self.compare_coco(self.forest, "random_forest, further")

    def compare_coco(self, captions: dict[str, str], title: str) -> None:
        """Each side from raw captions to scores."""
        split, metrics = self.coco_job.split("captions"), self.coco_job.metric_set("rocov2")
        candidates = [captions[each] for each in self.ids]
        theirs, expected = self.coco_toolkit(candidates, split.captions)
        ours, gaps = {"tokenizer": self.timed(partial(metrics.instance("cider").sides, candidates, split))[0]}, []
        for name in COCO:
            seconds, scores = self.timed(partial(metrics.compute, metrics.ready(name), candidates, split))
            family = name.rstrip("1234")
            ours[family] = ours.get(family, 0) + seconds
            gaps.append(abs(np.r_[total_of(scores), scores.per_image] - np.hstack(expected[name])).max())
        for step, seconds in theirs.items():
            print(f"  {step}: reference {seconds:.2f} s, ours {ours[step]:.2f} s, {seconds / ours[step]:.1f}×")
        work = f"COCO metrics on {len(split):,} ({title} run; any image or total differs by {max(gaps):.0e})"
        report(work, (sum(theirs.values()), []), (sum(ours.values()), []), 5)

    def coco_toolkit(self, candidates: list[str], references: list[str]) -> tuple[dict[str, float], dict[str, tuple]]:
        """The seconds of each step, and each metric's total and scores by image."""
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.meteor.meteor import Meteor
        from pycocoevalcap.rouge.rouge import Rouge
        from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

        raw = [{index: [{"caption": text}] for index, text in enumerate(side)} for side in (references, candidates)]
        seconds, scores = {}, {}
        seconds["tokenizer"], sides = self.timed(lambda: list(map(PTBTokenizer().tokenize, raw)))
        seconds["bleu"], bleus = self.timed(lambda: Bleu(4).compute_score(*sides, verbose=0))
        for name, scorer in (("rouge_l", Rouge), ("cider", Cider), ("meteor", Meteor)):
            seconds[name], scores[name] = self.timed(lambda scorer=scorer: scorer().compute_score(*sides))
        return seconds, scores | dict(zip(COCO, zip(*bleus, strict=True), strict=False))

    def lists(self) -> None:
        """Every call has captions that no earlier one had."""
        for metrics in (["rouge1", *COCO[:-1]], ["meteor"]):
            seconds = []
            for start in range(0, 600, 100):
                sides = [[side[each] for each in self.ids[start : start + 100]] for side in (self.blip, self.captions)]
                seconds.append(self.timed(partial(harness.score_texts, *sides, metrics, protocol="rocov2"))[0])
            first, second, *later = (f"{each * 1000:.0f}" for each in seconds)
            calls = f"first call {first} ms, second {second} ms (target 50), then {', '.join(later)}"
            print(f"score_texts on 100 pairs, {','.join(metrics)}: {calls}", flush=True)

    def growth(self) -> None:
        predicted = dict(zip(self.ids, self.concept_run(self.ids), strict=True))
        for copies in (1, 10):
            data = self.folder / f"times-{copies}"
            for column, name, gold, ours, metrics in (
                ("Caption", "captions", self.captions, self.blip, LEXICAL),
                ("CUIs", "concepts", self.gold, predicted, "f1,f1_secondary"),
            ):
                write(data / f"valid_{name}.csv", column, self.copied(gold, copies, name))
                run_file = write(data / "runs" / f"{name}.csv", column, self.copied(ours, copies, name))
                seconds, _, peak = self.command(run_file, "--metrics", metrics, "--set", "f1_secondary.gold=main")
                print(f"{name} of {copies * len(self.ids):,} images: {seconds:.2f} s, {peak:.2f} GB", flush=True)

    def copied(self, rows: dict[str, str], copies: int, task: str) -> Iterable[tuple[str, str]]:
        """Each copy of a caption has its own words, so the n-grams grow too."""
        for letter in "abcdefghij"[:copies]:
            for each in self.ids:
                yield each + letter, rows[each].replace(" ", f"{letter} ") if task == "captions" else rows[each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--items", type=int, help="images (default: 500 for BERTScore, and all for the rest)")
    parser.add_argument("--data", type=Path, default=DATA, help="the validation set, with runs/blip.csv")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, not those of the wall clock")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(arguments.data, arguments.items, Path(folder), arguments.cpu_time)
        for row in arguments.rows or ROWS:
            getattr(benchmark, row)()


if __name__ == "__main__":
    main()
