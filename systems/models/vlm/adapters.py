"""LoRA adapters on a model, in place: the user's own, and the one that fine-tuning trains on top of it."""

import warnings
from pathlib import Path
from typing import Any

import harness

from .options import NetworkOptions, has_coarse_weights

GIVEN, TRAINED = "given", "default"


class Adapters:
    """One that is loaded is merged into fp32 weights, which is quicker to run. Coarser weights would round it away."""

    def __init__(self, model: Any, options: NetworkOptions) -> None:
        self._model, self._options = model, options
        self._peft: Any = None

    def load(self, folder: Path, name: str) -> None:
        from peft import PeftModel

        if not (folder / "adapter_config.json").is_file():
            raise harness.InputError(
                f"{folder} has no adapter_config.json. Give the folder that peft's save_pretrained wrote."
            )
        device = str(self._model.device)
        try:
            with warnings.catch_warnings():
                # peft would go on with adapters that do nothing.
                warnings.filterwarnings("error", "Found missing adapter keys")
                if self._peft is None:
                    self._peft = PeftModel.from_pretrained(self._model, folder, name, torch_device=device)
                else:
                    self._peft.load_adapter(str(folder), name, torch_device=device)
        except (OSError, ValueError, RuntimeError, UserWarning) as error:
            raise harness.InputError(
                f"{folder} is not a LoRA adapter of {self._options.model}: {str(error).splitlines()[0][:200]} "
                "Give the model that it was trained on as --model."
            ) from error
        if has_coarse_weights(self._options):
            self._peft.base_model.set_adapter(list(self._peft.peft_config), inference_mode=True)
        else:
            self._peft.merge_and_unload()
            self._peft = None
        self._model.eval()

    def start_training(self, layers: list[str]) -> None:
        from peft import LoraConfig, get_peft_model

        config = LoraConfig(r=self._options.lora, lora_alpha=2 * self._options.lora, target_modules=layers)
        if self._peft is None:
            self._peft = get_peft_model(self._model, config)
        else:
            self._peft.add_adapter(TRAINED, config)
            self._peft.base_model.set_adapter([GIVEN, TRAINED])
            self._peft.set_requires_grad(GIVEN, False)

    def save_trained(self, folder: Path) -> None:
        self._peft.save_pretrained(folder, selected_adapters=[TRAINED], save_embedding_layers=False)
