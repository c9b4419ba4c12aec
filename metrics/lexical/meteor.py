"""METEOR 1.5, the Java program that pycocoevalcap ships."""

import gzip
import importlib.util
import os
import queue
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from operator import itemgetter, mul
from pathlib import Path
from typing import IO

import harness

from .words import ClefFirstOptions, WordMetric, pooled_or_mean

# The longest silence, in seconds. Aligning thousands of repeated words can take hours.
PATIENCE = 180
# The program uses one core, and starting another costs as much as a thousand pairs.
FEWEST_PAIRS_A_PROCESS = 2000
MOST_PROCESSES = 4
_NUMBERS = re.compile(r"(?:^|\t)(\d[\d. ]*)\s*$")
_JAVA_FLAGS = ["-Xmx2G", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_JAVA_FLAGS += ["-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"]
# Of equal words, stems, synonyms and paraphrases.
_STAGE_WEIGHTS = (1.0, 0.6, 0.8, 0.6)
_CONTENT_WEIGHT = 0.75

# A process's number with a line of its output, or with None at the end.
_Lines = queue.SimpleQueue[tuple[int, str | None]]


class Meteor(WordMetric):
    """Word alignment by stems, synonyms and paraphrases. Needs Java."""

    name = "meteor"
    version = "1"
    unconfirmed = True
    several_references = True

    class Options(ClefFirstOptions):
        corpus: bool = False
        """Pool the statistics of all images, instead of averaging their scores."""

    def check(self) -> None:
        super().check()
        _jar()
        java = shutil.which("java")
        # macOS has a `java` that only says that Java is missing.
        if java is None or subprocess.run([java, "-version"], capture_output=True, timeout=PATIENCE).returncode:
            raise harness.Unavailable(
                "No working Java is on the PATH. Install one, for example: apt install default-jre-headless, "
                "or conda install openjdk"
            )

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        from .meteor_text import normalised
        from .paraphrases import usable_paraphrases

        words, gold = self.sides(candidates, references)
        # Normalising and loading all the paraphrases would take nine tenths of the program's time.
        ours = gold.repeated(normalised(text.replace("|||", "").replace("  ", " ")) for text in words)
        theirs = list(map(normalised, gold.texts))
        table = usable_paraphrases(_jar().parent / "data" / "paraphrase-en.gz", ours, theirs, self.cache)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "paraphrases.gz").write_bytes(gzip.compress(table, compresslevel=0))
            counts = _run(folder, ours, theirs, gold.repeated(references.ids))
        rows = list(map(_weighted, counts))
        # As in the program, an image takes the statistics of its best reference, the first of equals.
        scored = gold.by_image(zip(harness.Scores.pooled("meteor", rows).per_image, rows, strict=True))
        best = [max(each, key=itemgetter(0))[1] for each in scored]
        return pooled_or_mean("meteor", best, self.options.corpus, self.tokenizer_notes(candidates, references))


def _weighted(counts: list[float]) -> tuple[float, ...]:
    """The program's counts for one image, as the statistics that the pooling takes."""
    lengths, function_words, by_stage, (chunks, *matched) = counts[:2], counts[2:4], counts[4:-3], counts[-3:]
    sides = []
    for side in (0, 1):
        content, function = (sum(map(mul, _STAGE_WEIGHTS, by_stage[start + side :: 4])) for start in (0, 2))
        sides.append(_CONTENT_WEIGHT * content + (1 - _CONTENT_WEIGHT) * function)
        sides.append(
            _CONTENT_WEIGHT * (lengths[side] - function_words[side]) + (1 - _CONTENT_WEIGHT) * function_words[side]
        )
    whole = matched == lengths and chunks == 1
    return *sides, 0 if whole else chunks, sum(matched) / 2


def _jar() -> Path:
    harness.require("pycocoevalcap")
    found = importlib.util.find_spec("pycocoevalcap")
    for folder in (found and found.submodule_search_locations) or []:
        if (jar := Path(folder, "meteor", "meteor-1.5.jar")).is_file():
            return jar
    raise harness.Unavailable("pycocoevalcap lacks meteor-1.5.jar. Run: pip install --force-reinstall pycocoevalcap")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(folder: str, ours: list[str], theirs: list[str], ids: Sequence[str]) -> list[list[float]]:
    """Each pair's counts of words, matches and chunks. The pairs are dealt out to the processes in turn."""
    shares = max(1, min(_cores(), MOST_PROCESSES, len(ids) // FEWEST_PAIRS_A_PROCESS))
    lines: _Lines = queue.SimpleQueue()
    counts: dict[int, list[float]] = {}
    # For each process, the pair that it is at, and the last thing that it said besides.
    places, said = list(range(shares)), ["no output"] * shares

    def stopped(share: int, reason: str) -> harness.HarnessError:
        return harness.HarnessError(
            f"METEOR stopped at {ids[places[share]]} ({reason}). If that caption is very long and repeats itself, "
            "shorten it; otherwise check Java, or leave meteor out with --metrics."
        )

    with ExitStack() as stack, harness.progress("meteor", len(ids)) as advance:
        for share in range(shares):
            process = stack.enter_context(_start(folder, share, ours[share::shares], theirs[share::shares]))
            stack.callback(process.kill)
            threading.Thread(target=_forward, args=(share, process.stdout, lines), daemon=True).start()
        while len(counts) < len(ids):
            try:
                share, line = lines.get(timeout=PATIENCE)
            except queue.Empty:
                raise stopped(places.index(min(places)), f"no answer in {PATIENCE} s") from None
            if places[share] >= len(ids):
                continue
            if line is None:
                raise stopped(share, said[share])
            if match := _NUMBERS.search(line):
                counts[places[share]] = list(map(float, match.group(1).split()))
                places[share] += shares
                advance(1)
            elif line.strip() and not line[0].isspace():
                said[share] = line.strip()
    return [counts[place] for place in range(len(ids))]


def _start(folder: str, share: int, ours: list[str], theirs: list[str]) -> "subprocess.Popen[bytes]":
    # Files, not the program's dialogue on a pipe, which deadlocks on line breaks and on decimal commas.
    files = {f"candidates-{share}": ours, f"references-{share}": theirs}
    for name, lines in files.items():
        Path(folder, name).write_bytes("".join(line + "\n" for line in lines).encode("utf-8", "replace"))
    command = ["java", *_JAVA_FLAGS, "-jar", str(_jar()), *files, "-l", "en", "-a", "paraphrases.gz", "-ssOut"]
    return subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def _forward(share: int, stream: IO[bytes], lines: _Lines) -> None:
    try:
        for line in stream:
            lines.put((share, line.decode("utf-8", "replace")))
    except ValueError:  # closed after a kill
        pass
    lines.put((share, None))
