"""Filling the templates. Every value is escaped, so users' text stays text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ...boards.model import LEVEL
from ..notes import ONE_SEED
from ..text import number, one_line, p_value, percent, without_folders


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, level=LEVEL, one_seed=ONE_SEED)
    environment.filters.update(
        number=number,
        p_value=p_value,
        percent=percent,
        thousands="{:,}".format,
        plain=lambda text: one_line(without_folders(str(text))),
        breakable=lambda name: Markup("(<wbr>").join(one_line(name).split("(")),
    )
    return environment
