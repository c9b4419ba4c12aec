"""The example notebook, in a real kernel."""

import base64
import json
import re
import sys
import zipfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from support import ROOT


def test_the_notebook_goes_from_training_to_a_checked_submission(tmp_path, monkeypatch):
    kernel = tmp_path / "jupyter/kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": command, "display_name": "Python 3", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    notebook = nbformat.read(ROOT / "examples/own_model.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900).execute()
    nbformat.write(notebook, "executed.ipynb")

    def result_of(words):
        [cell] = [cell for cell in notebook.cells if cell.cell_type == "code" and words in cell.source]
        return next(output.data for output in cell.outputs if output.output_type == "execute_result")

    assert base64.b64decode(result_of("harness.plot")["image/png"]).startswith(b"\x89PNG")
    worst = result_of("harness.predictions")["text/html"]
    assert worst.count("<img") == 4 and re.search(r"\w \(C\d{7}\)", worst)
    assert "<table" in result_of("harness.compare")["text/html"]
    assert "ours with knn" in result_of("harness.leaderboard")["text/plain"]
    board = result_of("harness.leaderboard")["text/html"]
    assert len(re.findall("<tr>", board)) == 1 + 3 and "ours with knn" in board and "synthetic" in board
    with zipfile.ZipFile(Path("submission.zip")) as submission:
        assert submission.read("submission.csv").count(b"synthetic_test_") == 40
