"""What a command was asked to do: its flags over the defaults of harness.toml."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from ..data.dataset import BARE
from ..data.files.toml import read_toml
from ..data.gold_file import GOLD, GOLD_OPTIONS
from ..errors import InputError
from ..plugins.options import Options, validate_options
from ..store.workspace import CONFIG_FILE


class Settings(Options):
    """Each is a flag, a keyword of the Python functions, and a line that harness.toml may have."""

    home: str | None = None
    system: str | None = None
    data: str | None = None
    split: str = "dev"
    images: str | None = None
    """A bare folder of images, which takes the split's place."""
    limit: int | None = Field(None, ge=1)
    seeds: int = Field(1, ge=1, le=1000)
    """How many times a system is repeated with other seeds."""
    step: int | None = Field(None, ge=0)
    """The step of a training that the runs belong to."""
    again: bool = False
    """Whether to predict anew, and to fit the user's own parts anew, though nothing is known to have changed."""
    models: Literal["compact", "paper"] = "compact"
    choose_on: str | None = None
    """The split on which a sweep's best setting is chosen."""
    choose_by: str | None = None
    device: str = "auto"
    batch_size: int | None = Field(None, ge=1)
    workers: int | None = Field(None, ge=1)
    ray_address: str | None = None
    protocol: str | None = None
    metrics: list[str] | None = None
    numbers: Literal["token", "words"] | None = None
    set: dict[str, dict[str, Any]] = {}
    """Options by metric."""
    keep_models: bool = False
    """Whether the metrics' models stay loaded for a later call in this process."""
    systems: dict[str, dict[str, Any]] = {}
    """Default options by system, wherever it appears in an expression."""
    plugin: list[str] = []
    by_line: bool = False
    """Whether rows without ids are paired by position."""
    gold_column: str | None = None
    """This and those below say how to read the file of `--gold`."""
    gold_id_column: str | None = None
    gold_split: str | None = None
    group_column: str | None = None
    several_references: bool = False
    free_labels: bool = False

    @field_validator("metrics", mode="before")
    @classmethod
    def _comma_list(cls, value: object) -> object:
        return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value

    @field_validator("choose_on")
    @classmethod
    def _not_test(cls, value: str | None) -> str | None:
        if value == "test":
            raise ValueError("a setting that is chosen on test looks better there than it is. Give --choose-on dev")
        return value

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
            raise ValueError("--device takes auto, cpu, mps, cuda or cuda:N")
        return value

    @field_validator("plugin", mode="before")
    @classmethod
    def _paths(cls, value: object) -> object:
        return [str(path) for path in value] if isinstance(value, list | tuple) else [str(value)]


def load_settings(*defaults: tuple[str, dict[str, Any]], **flags: object) -> Settings:
    """Flags that are not None, over any `defaults` (each with where it came from), over harness.toml."""
    config = Path(CONFIG_FILE)
    layers = [(CONFIG_FILE, read_toml(config))] if config.exists() else []
    layers += [*defaults, ("harness", {name: value for name, value in flags.items() if value is not None})]
    merged: dict[str, Any] = {}
    for origin, layer in layers:
        layer = {name.replace("-", "_"): value for name, value in layer.items()}
        if "set" in layer:
            layer["set"] = _by_metric(layer["set"], origin)
        if "images" in layer and layer.setdefault("split", BARE) != BARE:
            raise InputError(f"{origin}: --images takes the place of --split. Give one of them.")
        checked = validate_options(Settings, layer, origin)
        for name in layer:
            value = getattr(checked, name)
            if name in ("set", "systems"):
                earlier = merged.get(name, {})
                value = earlier | {owner: earlier.get(owner, {}) | options for owner, options in value.items()}
            elif name == "plugin":
                value = merged.get(name, []) + value
            merged[name] = value
    return Settings(**merged)


def scoring_arguments(settings: Settings, protocol: str | None) -> list[str]:
    """The flags that choose the same metrics again."""
    arguments = ["--protocol", protocol] if protocol else []
    arguments += ["--metrics", ",".join(settings.metrics)] if settings.metrics else []
    arguments += ["--numbers", settings.numbers] if settings.numbers else []
    for metric, options in settings.set.items():
        for option, value in options.items():
            arguments += ["--set", f"{metric}.{option}={value}"]
    for name in GOLD_OPTIONS if settings.split == GOLD else ():
        flag, value = f"--{name.replace('_', '-')}", getattr(settings, name)
        arguments += [] if not value else [flag] if value is True else [flag, value]
    return arguments


def _by_metric(settings: object, origin: str) -> object:
    """Accept ["metric.option=value"], {"metric.option": value} and {"metric": {"option": value}}."""
    if isinstance(settings, list | tuple):
        pairs = [str(entry).partition("=") for entry in settings]
        for name, equals, _ in pairs:
            if not equals:
                raise InputError(f"{origin}: --set {name} has no value. Write it as --set bertscore.layer=3.")
        settings = {name.strip(): value for name, _, value in pairs}
    if not isinstance(settings, dict):
        return settings
    nested: dict[str, dict[str, Any]] = {}
    for name, value in settings.items():
        if not isinstance(value, dict):
            metric, _, option = name.rpartition(".")
            if not metric:
                raise InputError(f"{origin}: --set {name} names no metric. Write it as --set bertscore.layer=3.")
            name, value = metric, {option: str(value) if isinstance(value, Path) else value}
        nested.setdefault(name, {}).update({option.replace("-", "_"): each for option, each in value.items()})
    return nested
