"""Helpers that every test file may use."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def needs(condition, reason):
    """Skip on a user's machine, but fail in CI, where everything must be present."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def compiled(source, tmp_path):
    """The text of the PDF, and TeX's log."""
    needs(shutil.which("pdflatex") and shutil.which("pdftotext"), "pdflatex or pdftotext is not installed")
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{source}\n" + r"\end{document}"
    (tmp_path / "paper.tex").write_text(document, "ascii")
    tex = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], capture_output=True)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert tex.returncode == 0, log
    return subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], capture_output=True, text=True).stdout, log
