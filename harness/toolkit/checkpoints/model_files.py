"""Which of a hub repository's files make up its model. A checkpoint's digest covers exactly these."""

import json
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import Path

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
# transformers saves a processor's further tokenizers and templates in these.
_PROCESSOR_FOLDERS = ["*tokenizer*", "*processor*", "additional_chat_templates"]
# In order of preference: a repository often holds the same weights in several forms. Each is one file, or shards.
_WEIGHT_FORMS = [
    ["model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors"],
    ["pytorch_model.bin", "pytorch_model-*.bin"],
    ["open_clip_model.safetensors"],
    ["open_clip_pytorch_model.bin"],
    ["adapter_model.safetensors"],
    ["adapter_model.bin"],
]
_TOKENIZER = "tokenizer_config.json tokenizer.json special_tokens_map.json added_tokens.json vocab.txt"
_SETTINGS = (
    "config.json generation_config.json open_clip_config.json adapter_config.json preprocessor_config.json "
    "processor_config.json video_preprocessor_config.json chat_template.json chat_template.jinja vocab.json merges.txt "
    "dict.txt spiece.model spm.model sentencepiece.bpe.model tokenizer.model tekken.json modules.json data_config.json "
    "sentence_bert_config.json config_sentence_transformers.json model.safetensors.index.json "
    "pytorch_model.bin.index.json"
)
USUAL_NAMES = [
    *f"{_SETTINGS} {_TOKENIZER}".split(),
    *(f"qformer_tokenizer/{name}" for name in _TOKENIZER.split()),
    *(form[0] for form in _WEIGHT_FORMS),
]
"""What to ask a hub for if it does not list a repository's files."""


def choose(listing: Iterable[str], snapshot: Callable[[], Path | None], obtain: Callable[[str], bool]) -> list[str]:
    """The configuration, the tokenizers, and the first form of the weights of which `obtain` gets any file.

    `snapshot` is asked once the small files are obtained, since an index among them may give shards any name.
    """
    places = [name.split("/") for name in listing]
    small = [
        "/".join(parts)
        for parts in places
        if len(parts) == 1 or (len(parts) == 2 and _matches(parts[0], _PROCESSOR_FOLDERS))
        if _matches(parts[-1], _SMALL_FILES)
    ]
    chosen, folder = list(filter(obtain, small)), snapshot()
    for form in _WEIGHT_FORMS:
        names = {parts[0] for parts in places if len(parts) == 1 and _matches(parts[0], form)}
        shards = _shards(folder / f"{form[0]}.index.json") if folder else set()
        if weights := list(filter(obtain, sorted(names | shards))):
            return sorted(chosen + weights)
    return sorted(chosen)


def model_files(snapshot: Path) -> list[str]:
    """Those that are here. What other programs add to a snapshot, and model cards, are not part of the model."""
    listing = [path.relative_to(snapshot).as_posix() for level in ("*", "*/*") for path in snapshot.glob(level)]
    return choose(listing, lambda: snapshot, lambda name: (snapshot / name).is_file())


def lacking(snapshot: Path) -> str | None:
    """What an interrupted download, or another program's, left out."""
    names = {name for name in model_files(snapshot) if not _matches(name, _SMALL_FILES)}
    if not names or any(
        shards & names and not shards <= names for shards in map(_shards, snapshot.glob("*.index.json"))
    ):
        return "model weights"
    config = (snapshot / "config.json").read_text("utf-8") if (snapshot / "config.json").is_file() else ""
    if '"transformers_version"' in config and all(name.startswith("open_clip_") for name in names):
        return "weights in transformers' format"
    # Without it, transformers silently gives the Q-Former the language model's tokenizer.
    if '"instructblip' in config and not any(snapshot.glob("qformer_tokenizer/*")):
        return "qformer_tokenizer/"
    return None


def text_tower_of(folder: Path) -> str | None:
    """The repository whose config.json open_clip reads to build a model's text side, as for BiomedCLIP."""
    try:
        return json.loads((folder / "open_clip_config.json").read_bytes())["model_cfg"]["text_cfg"]["hf_model_name"]
    except (OSError, ValueError, KeyError):
        return None


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _shards(index: Path) -> set[str]:
    return set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else set()
