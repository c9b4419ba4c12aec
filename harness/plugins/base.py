"""What systems and metrics have in common."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol, TypeVar

from ..disk.cache import Cache
from . import options as typed

Task = Literal["captions", "concepts"]


Own = TypeVar("Own", covariant=True)
P = TypeVar("P", bound="Plugin")


class _Declares(Protocol[Own]):
    @property
    def Options(self) -> type[Own]: ...


class Plugin:
    """A class that sets `name` is registered when its module is loaded as a plug-in."""

    name: ClassVar[str]
    version: ClassVar[str | None] = None
    """Raise it when results change. Without one, any edit to the source counts as a change."""
    Options: ClassVar[type[typed.Options]] = typed.Options

    if TYPE_CHECKING:

        @property
        def options(self: _Declares[Own]) -> Own:
            """An instance of the class's own `Options`, with every default filled in."""

        @options.setter
        def options(self, value: typed.Options) -> None: ...

    cache: Cache
    _device: Callable[[], str]

    @property
    def device(self) -> str:
        """The torch device to work on."""
        return self._device()

    def check(self) -> None:
        """Raise `Unavailable` with the remedy if this cannot run. Called before any work, so keep it quick."""


def bind(cls: type[P], options: typed.Options, cache: Cache, device: Callable[[], str]) -> P:
    """A new instance, with all that a plug-in may use."""
    plugin = cls()
    plugin.options, plugin.cache, plugin._device = options, cache, device
    return plugin


def summary(cls: type) -> str:
    """The first line of the class's own docstring."""
    return (cls.__dict__.get("__doc__") or "").strip().partition("\n")[0]
