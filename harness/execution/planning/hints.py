"""Pointing an option that a system lacks to the part that has it."""

import shlex

from ...plugins.expression import render, spec
from ...plugins.options import role_of, takes_list
from ...plugins.registry import Registry
from ...plugins.system import Captioner, Part


def owner_hint(registry: Registry, cls: type[Part], option: str, value: object, as_flag: bool = False) -> str:
    """How to give the option to a system in one of the class's slots. Empty where none takes it."""
    slots = {name: field for name, field in cls.Options.model_fields.items() if not takes_list(cls.Options, name)}
    owners = [
        (slot, other)
        for slot, field in slots.items()
        for other in registry.systems.values()
        if other.task and other.task == role_of(field) and other is not cls and option in other.Options.model_fields
    ]
    if not owners:
        return ""

    def fit(owner: tuple[str, type[Part]]) -> tuple[bool, ...]:
        slot, other = owner
        can_be_guided = getattr(other, "prompt", Captioner.prompt) is not Captioner.prompt
        stands_alone = all(role_of(field) != other.task for field in other.Options.model_fields.values())
        return slots[slot].default == other.name, other.task == cls.task, can_be_guided, stands_alone

    slot, other = max(owners, key=fit)
    nested = spec(other.name, **{option: value[0] if isinstance(value, list) and len(value) == 1 else value})
    written = f"--{slot.replace('_', '-')} {shlex.quote(nested)}" if as_flag else f"{cls.name}({slot}={render(nested)})"
    return f"It is an option of {other.name}, which can be its {slot}: {written}"
