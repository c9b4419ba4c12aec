"""The defaults that take the place of a system's declared ones."""

from ...compat import releases
from ..system import Part
from .built_in import is_built_in


def defaults_over(cls: type[Part], size: str, defaults: str) -> dict[str, object]:
    """Under `--models SIZE --defaults DEFAULTS`. A user's class gets 0.1's where it inherits ours."""
    chosen = dict(cls.paper) if size == "paper" else {}
    base = next((each for each in cls.__mro__ if is_built_in(each) and "name" in vars(each)), None)
    if base is None or defaults == releases.LATEST or not issubclass(base, Part):
        return chosen
    latest, fields = releases.changed_defaults(base.name, size, releases.LATEST), cls.Options.model_fields
    earlier = releases.changed_defaults(base.name, size, defaults)
    return {
        name: old for name, old in earlier.items() if name in fields and fields[name].default == latest[name]
    } | chosen
