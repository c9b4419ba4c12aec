"""`harness.audit`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..data.gold_file import gold_settings
from ..execution.opening import open_job
from ..execution.settings import load_settings
from ..reports.audit.running import run_audit
from ..reports.audit.sheets import audit_sheets
from ..reports.output import choose_format, to_json, write, write_sheets
from ..store.outputs import check_output
from .arguments import PathLike, Plugins, sort_plugins
from .results import Report

FORMATS = ("table", "json", "markdown", "latex")


def audit(
    *,
    data: PathLike | None = None,
    gold: PathLike | None = None,
    ratings: PathLike | Sequence[PathLike] = (),
    trials: int = 200,
    seed: int = 0,
    out: PathLike | None = None,
    format: str | None = None,
    plugin: Plugins = None,
    keep_models: bool = True,
    **settings: Any,
) -> Report:
    """Test whether metrics notice clinical errors, and agree with people, as `harness audit` does.

    data, gold: The dataset or the file whose references are edited. With only `ratings`, none are.
    ratings: The files that a review page saved, or one table of ratings.
    trials, seed: How many edits of each kind are tried at most, and which.
    out, format: A file to write the report to, and its form: table, json, markdown or latex.

    Further keywords are those of `score`, such as `metrics` and `gold_column`.
    """
    path = None if out is None else Path(out).expanduser()
    form = choose_format(format, path, FORMATS)
    rated = [Path(each).expanduser() for each in ([ratings] if isinstance(ratings, str | os.PathLike) else ratings)]
    files, classes = sort_plugins(plugin)
    settings["data"] = None if data is None else os.fspath(data)
    settings |= gold_settings(gold, settings)
    with open_job(load_settings(plugin=files, keep_models=keep_models, **settings), classes) as job:
        check_output(path, job.workspace, [*rated, job.dataset, *job.settings.plugin])
        found = run_audit(job, rated, bool(data or gold or not rated), trials, seed)
    report = Report(found, audit_sheets(found))
    if path and form == "json":
        write(to_json(found), path, job.workspace)
    elif path:
        write_sheets(list(report.sheets()), form, path)
    return report
