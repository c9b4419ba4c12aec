"""The benchmarks are not run here, but each must still find what it imports."""

import runpy

import pytest
from support import ROOT


@pytest.mark.parametrize("script", sorted((ROOT / "benchmarks").glob("*.py")), ids=lambda path: path.stem)
def test_a_benchmark_loads_and_says_how_to_run_it(script):
    assert f"benchmarks/{script.name}" in runpy.run_path(str(script))["__doc__"]
