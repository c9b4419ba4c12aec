import os
import shutil
from pathlib import Path

import pytest
from support import SHARED, Outcome, needs

from harness.cli.app import main


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works in its own folder, with its own workspace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HARNESS_DEBUG", raising=False)


@pytest.fixture(scope="session")
def shared() -> Path:
    needs(SHARED.is_dir(), f"{SHARED} (reference data and oracles) is missing")
    return SHARED


@pytest.fixture(scope="session")
def java():
    needs(shutil.which("java"), "Java is not installed")


@pytest.fixture
def cli(capfd):
    """Run the command line in this process, and by default require success."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([os.fspath(a) if isinstance(a, Path) else str(a) for a in arguments])
        out, err = capfd.readouterr()
        assert (stopped.value.code or 0) == status, err
        return Outcome(out, err)

    return run
