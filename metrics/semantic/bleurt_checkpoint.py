"""BLEURT-20 checkpoints, as bleurt-pytorch or Google's TensorFlow code saves them, in transformers' own models."""

import re
from pathlib import Path
from typing import Any

import harness
from harness import toolkit

from ..runtime.models import loading, read_config, refuse_missing

_SIZES = (
    "vocab_size",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
    "max_position_embeddings",
    "type_vocab_size",
    "layer_norm_eps",
    "hidden_act",
)
_FROM_TENSORFLOW = (
    (r"^bert/", "bleurt/"),
    (r"^dense/", "classifier/"),
    (r"/layer_(\d+)/", r"/layer/\1/"),
    (r"_embeddings$", "_embeddings/weight"),
    (r"/(kernel|gamma)$", "/weight"),
    (r"/beta$", "/bias"),
    (r"/", "."),
)


class BleurtCheckpoint:
    """Making one reads only the small files, and raises `Unavailable` if any is missing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._is_tensorflow = (folder / "bleurt_config.json").is_file()
        if self._is_tensorflow:
            about = read_config(folder / "bleurt_config.json")
            self._config = read_config(folder / about.get("bert_config_file", "bert_config.json"))
            self.limit: int = about.get("max_seq_length", 512)
            self.pieces = folder / f"{about.get('sp_model') or 'sent_piece'}.model"
            self._weights = folder / "variables" / "variables.index"
        elif (folder / "config.json").is_file() and read_config(folder / "config.json").get("model_type") == "bleurt":
            self._config = read_config(folder / "config.json")
            self.limit = min(512, self._config.get("max_position_embeddings", 512))
            self.pieces = folder / "spm.model"
            safe = folder / "model.safetensors"
            self._weights = safe if safe.is_file() else folder / "pytorch_model.bin"
        else:
            raise harness.Unavailable(
                f"{folder} is not a BLEURT checkpoint. Give the unpacked folder that holds bleurt_config.json "
                "(TensorFlow), or one saved by bleurt-pytorch."
            )
        for path in (self.pieces, self._weights):
            if not path.is_file():
                raise harness.Unavailable(f"{path} is missing. Give a complete checkpoint of the BLEURT-20 family.")

    def load(self) -> Any:
        with loading(self.folder):
            import torch
            import transformers

            sizes = {name: self._config[name] for name in _SIZES if name in self._config}
            if self._is_tensorflow and sizes.get("hidden_act", "gelu") == "gelu":
                sizes["hidden_act"] = "gelu_pytorch_tanh"  # what Google's code means by gelu
            weights = self._tensorflow_weights() if self._is_tensorflow else toolkit.read_weights(self._weights)
            # RemBERT is BERT with narrower embeddings.
            if self._config.get("embedding_size"):
                kind, prefix = transformers.RemBertForSequenceClassification, "rembert."
                sizes["input_embedding_size"] = self._config["embedding_size"]
            else:
                kind, prefix = transformers.BertForSequenceClassification, "bert."
            renamed = {
                name.replace("bleurt.", prefix).replace("embedding_projection", "embedding_hidden_mapping_in"): value
                for name, value in weights.items()
            }
            config = kind.config_class(num_labels=1, **sizes)
            model, report = kind.from_pretrained(
                None,
                trust_remote_code=False,
                config=config,
                state_dict=renamed,
                dtype=torch.float32,
                output_loading_info=True,
            )
        refuse_missing(list(report["missing_keys"]), self.folder)
        return model

    def _tensorflow_weights(self) -> dict[str, Any]:
        import torch

        from .tf_bundle import read_variables

        variables = read_variables(self._weights.with_suffix(""))
        if "dense_1/kernel" in variables:
            raise harness.Unavailable(f"{self.folder} has hidden layers above BERT, unlike BLEURT-20. Give another.")
        weights = {}
        while variables:
            name, values = variables.popitem()
            tensor = torch.from_numpy(values.T if name.endswith("/kernel") else values).contiguous()
            for pattern, replacement in _FROM_TENSORFLOW:
                name = re.sub(pattern, replacement, name)
            weights[name] = tensor
        return weights
