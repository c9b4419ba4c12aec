"""What a benchmark's child process took."""

import os
import subprocess
import sys


def cost_of(process: subprocess.Popen, failure: str) -> tuple[float, float]:
    """Waits for it, and gives its seconds of the processor and its gigabytes at the peak. If it failed, exits."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(failure)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
