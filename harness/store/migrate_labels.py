"""Part of the migration: labels and commands that meant something else under an earlier release's defaults."""

from functools import partial

from .records import Ancestor, RunRecord
from .relabelling import Keywords, respell

# The captioner's options whose default changed in 0.2: (that of 0.1, that of 0.2 and since). At paper size none did.
_CHANGED_DEFAULTS: dict[str, tuple[object, object]] = {
    "learning_rate": (0.001, 0.0005),
    "max_words": (90, 45),
    "keep": ("best", "last"),
    "qformer_start": ("random", "image"),
    "freeze_encoder": (False, True),
    "dropout": (True, False),
    "beams": (5, 2),
}
# As its labels list them, as far as the last that changed. A run of 0.1 does not record them all.
_OPTION_ORDER = (  # noqa: SIM905
    "epochs patience learning_rate schedule weight_decay train_batch precision seed max_words lora max_target_tokens "
    "keep base vision language image_size queries qformer_layers qformer_start freeze_encoder frozen_decoder_tensors "
    "frozen_qformer_tensors dropout prompt predict_precision beams"
).split()
# A user's subclass of the captioner inherited its defaults, and is told by these options.
_CAPTIONER_OPTIONS = {"vision", "language", "queries", "qformer_layers", "max_words"}


def spell_out_old_defaults(record: RunRecord, has_first_defaults: bool) -> None:
    """Make the run's label and command reach it under today's defaults."""
    if "--defaults" in record.command[:-1]:
        at = record.command.index("--defaults")
        del record.command[at : at + 2]
    respell(record, partial(_keywords_today, record, has_first_defaults and record.models != "paper"))
    for options in (record.options, *(part.options for part in record.lineage)):
        # It was the default. Spelled out, it would now ask for OpenAI's key to be sent to any server.
        if options.get("key_variable") == "OPENAI_API_KEY" and {"url", "model"} <= options.keys():
            options["key_variable"] = None


def _keywords_today(record: RunRecord, has_first_defaults: bool, part: Ancestor, keywords: Keywords) -> Keywords:
    is_built_in = part.system in record.versions
    if is_built_in and "encoder" in keywords and keywords.get("tagger", "") is None:
        # 0.2 spelled out that an encoder takes the tagger's place.
        del keywords["tagger"]
    if not (has_first_defaults and part.options.keys() >= _CAPTIONER_OPTIONS):
        return keywords
    for name, (first, today) in _CHANGED_DEFAULTS.items():
        if name == "beams" and name not in part.options:
            continue
        keywords[name] = part.options.get(name, first)
        if is_built_in and keywords[name] == today:
            del keywords[name]
    return {name: keywords[name] for name in [*_OPTION_ORDER, *keywords] if name in keywords}
