"""Where the modules of earlier releases are now. They were internal, but a plug-in that imports one must keep working,
since editing its import would make it train again.
"""

import sys
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

_RENAMED = {"Encoder": "open_encoder", "tune": "tune_thresholds", "decide": "choose_concepts"}


@cache
def _moved() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def present_homes(module: str) -> list[str]:
    return [f"harness.{home}" for home in _moved().get(module.removeprefix("harness."), "").split()] or [module]


class _Forwarder:
    """Asked last, and so only for modules that are not there."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        is_moved = name.startswith("harness.") and present_homes(name) != [name]
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = [import_module(home) for home in present_homes(module.__name__)]
        for home in reversed(homes):
            vars(module).update({name: value for name, value in vars(home).items() if not name.startswith("__")})
        vars(module).update({old: vars(module)[new] for old, new in _RENAMED.items() if new in vars(module)})


def keep_old_paths() -> None:
    sys.meta_path.append(_Forwarder())
