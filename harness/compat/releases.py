"""The two sets of defaults that commands have had. No later release adds another."""

from collections.abc import Container
from pathlib import Path

from ..errors import InputError

FIRST, LATEST = "0.1", "0.2"
_DEFAULTS_OF = {"0.1": FIRST, "0.2": LATEST, "0.3": LATEST}

# Each option whose default differs, under 0.1 and under 0.2, in the order of the labels. The paper's size has none.
_NETWORK: dict[str, tuple[object, object]] = {
    "learning_rate": (0.001, 0.0005),
    "max_words": (90, 45),
    "keep": ("best", "last"),
    "qformer_start": ("random", "image"),
    "freeze_encoder": (False, True),
    "dropout": (True, False),
}
_CHANGED = {"instructblip_model": _NETWORK, "instructblip": _NETWORK | {"beams": (5, 2)}}

OPTION_ORDER = (  # noqa: SIM905
    "epochs patience learning_rate schedule weight_decay train_batch precision seed max_words lora max_target_tokens "
    "keep base vision language image_size queries qformer_layers qformer_start freeze_encoder frozen_decoder_tensors "
    "frozen_qformer_tensors dropout prompt predict_precision beams"
).split()
"""Of those systems, as far as the last option that differs. A run of 0.1 does not list them all."""

DEFAULT_CAPTIONER, CAPTIONER_OPTIONS = "instructblip", ("captioner", "draft")
"""What the built-ins with these options build on unless told otherwise."""

_FIRST_SUITES = ("aueb-2024", "baselines", "best", "tuples-dmm")


def defaults_named(release: object) -> str:
    """The set of defaults that a release has."""
    if (name := str(release).removesuffix(".0")) not in _DEFAULTS_OF:
        raise InputError(f"There are no defaults {release!r}. Give {FIRST}, or {LATEST} for every later release's.")
    return _DEFAULTS_OF[name]


def release_of_run(fields: Container[str]) -> str:
    """Of a run.json from before 0.3. Both releases call themselves 0.1.0, so a key of 0.2 tells."""
    return LATEST if "unkeyed" in fields else FIRST


def changed_defaults(system: str, size: str | None, defaults: str) -> dict[str, object]:
    """A built-in's values under `defaults`, of the options on which the two sets differ."""
    changed = _CHANGED.get(system, {}) if size != "paper" else {}
    return {name: values[defaults == LATEST] for name, values in changed.items()}


def first_form_of_suite(path: Path) -> Path | None:
    """A built-in suite as release 0.1 had it, or None if it came later."""
    if path.stem not in _FIRST_SUITES:
        return None
    earlier = Path(__file__).with_name("suites") / f"{path.stem}-{FIRST}.toml"
    return earlier if earlier.exists() else path
