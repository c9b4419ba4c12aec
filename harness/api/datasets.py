"""`harness.dataset`, and the jobs of `harness data`."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset, open_dataset
from ..data.examples import Data
from ..data.fetch import RECORDS, fetch
from ..data.resplit import resplit
from ..data.survey import survey
from ..data.survey_report import check_plot_path, save_plots
from ..errors import InputError
from ..execution.settings import load_settings
from ..store.outputs import check_output
from ..store.workspace import Workspace

AnyPath = str | os.PathLike[str]


def dataset(path: AnyPath | None = None, *, home: AnyPath | None = None) -> Data:
    """Open a dataset's folder or table, to train a model of your own on it.

        data = harness.dataset("rocov2")
        for batch in torch.utils.data.DataLoader(data.train, batch_size=16, shuffle=True):
            ...  # batch["image"], batch["caption"], batch["concepts"]
        harness.evaluate(predict, data=data, split="dev")

    Its splits are `train`, `valid`, `dev` and `test`, and `train` leaves out `dev`. Each gives `ids`, `images`,
    `captions`, `concepts` and `patients`, and `to_pandas()`.

    Without `path` it is the synthetic demo, unless harness.toml names another dataset. `home` is the workspace,
    which records the images that were drawn for `dev`.
    """
    settings = load_settings(data=path and os.fspath(path), home=home and os.fspath(home))
    if settings.data in RECORDS and not os.path.exists(settings.data):
        raise InputError(f"There is no folder {settings.data} here. Download it: harness data fetch {settings.data}")
    root = Path(settings.data).expanduser().resolve() if settings.data else None
    return Data(partial(_open, root, Workspace(settings.home).root))


def _open(path: Path | None, home: Path) -> Dataset:
    return open_dataset(path, Workspace(home))


def _named(data: AnyPath | None) -> tuple[Dataset, Workspace]:
    settings = load_settings(data=data and os.fspath(data))
    workspace = Workspace(settings.home)
    return open_dataset(settings.data, workspace), workspace


def fetch_dataset(name: str, out: Path, url: str | None, labels_only: bool) -> int:
    """`harness data fetch`. Returns the number of files."""
    return fetch(name, out, url, labels_only, Workspace(load_settings().home))


def describe_dataset(data: AnyPath | None, plot: Path | None) -> dict[str, Any]:
    """`harness data info`: sizes, faults, duplicates and label statistics."""
    opened, workspace = _named(data)
    if plot:
        check_plot_path(plot)
        check_output(plot, workspace, reads=[opened], flag="--plot")
    found = survey(opened)
    if plot:
        save_plots(found, plot)
    return found


def split_dataset(data: AnyPath | None, out: Path, shares: Sequence[float], seed: int) -> dict[str, int]:
    """`harness data split`. Returns the size of each new split."""
    return resplit(_named(data)[0], out, shares, seed)
