"""Helpers that every test file may use."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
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
