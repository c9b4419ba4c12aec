"""The main job and the best tagger beside another release, from empty workspaces, in processor time on one thread.

Usage: python benchmarks/whole_jobs.py DATA --baseline PYTHON [--only main,tagger]

PYTHON is an interpreter that has the other release, such as commit 0cf881e, installed. The two releases run at the same
time, so that whatever else slows the machine slows both. Download the models first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from child_process import cost_of

SYSTEMS = {
    "main": "tuples_dmm(alpha=0.2)",
    "tagger": "cnn_ffnn(encoder=google/siglip-base-patch16-224, finetune=false, pooling=native, standardize=true, "
    "keep_best=true, threshold=per_concept, final_fit=true)",
}


def start(python: str, system: str, data: Path, folder: Path) -> subprocess.Popen[str]:
    folder.mkdir()
    command = [python, "-m", "harness", "eval", "--system", system, "--data", str(data.resolve())]
    command += ["--split", "test", "--protocol", "quick", "--json"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "HARNESS_HOME": str(folder / "home")}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def finish(side: str, process: subprocess.Popen[str]) -> float:
    """Prints what the process took and scored, and gives its seconds."""
    output = process.stdout.read() if process.stdout else ""
    seconds, peak = cost_of(process, f"{side} failed.")
    [run] = json.loads(output)
    scores = ", ".join(f"{name} {score:.4f}" for name, score in run["scores"].items())
    print(f"  {side}: {seconds:.0f} s, {peak:.2f} GB, run {run['run']}, {scores}")
    return seconds


def compare(name: str, data: Path, baseline: str) -> None:
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {"baseline": baseline, "this": sys.executable}
        processes = {side: start(python, SYSTEMS[name], data, Path(scratch, side)) for side, python in pythons.items()}
        seconds = {side: finish(side, process) for side, process in processes.items()}
    print(f"  {seconds['baseline'] / seconds['this']:.2f} times as fast", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("--only", default=",".join(SYSTEMS))
    given = parser.parse_args()
    for job in given.only.split(","):
        compare(job, given.data, given.baseline)
