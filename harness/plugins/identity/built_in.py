"""The plug-ins that come with the harness, found through their entry points like anyone's."""

from functools import cache
from importlib.metadata import entry_points

from ..base import Plugin
from ..metric import Metric

ENTRY_POINT_GROUP = "harness.plugins"


def is_built_in(cls: type) -> bool:
    """Whether the class comes with the harness."""
    return cls.__module__.startswith("harness.")


@cache
def built_ins() -> dict[str, type[Plugin]]:
    """Each under the name that a run records its version by."""
    points = [point for point in entry_points(group=ENTRY_POINT_GROUP) if point.value.startswith("harness.")]
    members = [member for point in points for member in vars(point.load()).values()]
    classes = [each for each in members if isinstance(each, type) and issubclass(each, Plugin) and "name" in vars(each)]
    return {f"metric {cls.name}" if issubclass(cls, Metric) else cls.name: cls for cls in classes}
