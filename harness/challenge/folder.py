"""A contest's folder: its settings, its secret draw, and where everything lies."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import AwareDatetime, Field

from ..data.files.toml import read_toml
from ..disk.formats import FORMAT, check_format
from ..disk.writing import read_json, write_json
from ..errors import InputError
from ..execution.settings import Settings
from ..plugins.options import Options, validate_options
from .reading import Expected

SETTINGS_FILE = "challenge.toml"
MOST_MEGABYTES = 512
SHARED_FOLDERS = ("kit", "inbox", "receipts", "site")

Part = Literal["public", "private"]
Record = TypeVar("Record")


class Rules(Options):
    """The settings file. templates/challenge.toml explains each one."""

    title: str = Field(min_length=1, max_length=256)
    quota: int = Field(ge=1)
    deadline: AwareDatetime | None = None
    max_megabytes: float = Field(gt=0, le=MOST_MEGABYTES)
    left_out: list[str] = []
    on_time: list[str] = []
    left_out_images: list[str] = []
    data: str
    split: str
    task: Literal["captions", "concepts"]
    public: float = Field(gt=0, lt=1)
    protocol: str
    metrics: list[str] = Field(min_length=1)
    numbers: Literal["token", "words"] | None = None
    set: dict[str, dict[str, Any]] = {}
    plugin: list[str] = []
    device: str = "auto"


@dataclass(frozen=True)
class Draw:
    """What `new` fixes for good."""

    created: str
    task: str
    share: float
    free_labels: bool
    synthetic: bool
    by_patient: bool
    ids: list[str]
    seed: str
    public: list[str]
    """Both parts are in the secret order, so that a seeded interval says nothing of an image's place in its part."""
    private: list[str]


@dataclass(frozen=True)
class Closing:
    """What `close` fixes for good."""

    time: str
    quota: int
    deadline: str | None
    files: dict[str, int]
    """How many of each team's files had been seen."""
    chosen: dict[str, str]


class Challenge:
    """A contest, opened from its folder."""

    def __init__(self, root: Path) -> None:
        self.root, self.settings_file, self.private = root, root / SETTINGS_FILE, root / "private"
        self.kit, self.inbox, self.receipts, self.site = (root / name for name in SHARED_FOLDERS)
        self.entries = self.private / "entries"
        if not self.settings_file.is_file():
            raise InputError(f"{root} has no {SETTINGS_FILE}. Give the folder that `harness challenge new` made.")
        self.rules = checked_rules(read_toml(self.settings_file), str(self.settings_file))
        draw = read_record(self.private / "parts.json", Draw)
        if draw is None:
            raise InputError(f"{self.private / 'parts.json'} is missing, and cannot be drawn again. Restore it.")
        self.draw = draw
        self.closing = read_record(self.private / "closed.json", Closing)
        for name, fixed in (("task", draw.task), ("public", draw.share)):
            if getattr(self.rules, name) != fixed:
                raise InputError(f"{self.settings_file}: {name} cannot change. Set it back to {fixed!r}.")
        if unknown := set(self.rules.left_out_images) - set(draw.ids):
            raise InputError(f"{self.settings_file}: left_out_images has {min(unknown)!r}, which is no image's id.")

    @property
    def quota(self) -> int:
        return self.closing.quota if self.closing else self.rules.quota

    @property
    def deadline(self) -> str | None:
        if self.closing:
            return self.closing.deadline
        return as_utc(self.rules.deadline) if self.rules.deadline else None

    @property
    def expected(self) -> Expected:
        return Expected(self.draw.task, self.draw.ids, self.draw.free_labels, self.rules.max_megabytes)

    @property
    def settings(self) -> Settings:
        """Without harness.toml or HARNESS_HOME, so that cron scores as a terminal does, and no gold leaves private/."""
        given = self.rules.model_dump(include=set(Settings.model_fields))
        return validate_options(Settings, given | {"home": str(self.private / "workspace")}, str(self.settings_file))  # type: ignore[return-value]

    def ids_of(self, part: Part) -> list[str]:
        left_out = set(self.rules.left_out_images)
        return [image_id for image_id in getattr(self.draw, part) if image_id not in left_out]

    def close(self, closing: Closing) -> None:
        write_record(self.private / "closed.json", closing)
        self.closing = closing


def checked_rules(given: dict[str, Any], origin: str) -> Rules:
    return validate_options(Rules, given, origin)  # type: ignore[return-value]


def read_record(path: Path, build: Callable[..., Record]) -> Record | None:
    try:
        record = read_json(path)
        check_format(record, path)
        del record["format"]
        return build(**record)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it from a backup.") from None


def write_record(path: Path, record: Any) -> None:
    write_json(path, {"format": FORMAT} | asdict(record))


def as_utc(time: datetime) -> str:
    """Such texts sort as their times do."""
    return time.astimezone(UTC).isoformat(timespec="seconds")


def utc_now() -> str:
    return as_utc(datetime.now(UTC))


def spelled(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"
