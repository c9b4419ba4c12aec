"""The captioner that has a language model merge other captioners' drafts."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, ValidationError, model_validator

import harness
from harness import toolkit

from ..models.chat import Chat, as_list, chat_corrections
from .replies import RequestOptions, served_captions

_PROMPT = (
    "These captions describe the same radiology image:\n{drafts}\n"
    "Merge them into one short caption. Keep what they agree on, add nothing, and answer with the caption alone."
)
_ONLY_SERVED = ("model", "key_variable", "extra", "fallback")
_ONLY_LOCAL = ("beams", "min_tokens", "length_penalty", "no_repeat_ngram", "top_p", "sample_seed")


class _Sources(harness.Options):
    members: list[harness.CaptionerRef] = Field(min_length=2)
    """Captioners, run ids or run files."""
    base: harness.Checkpoint | None = None
    """A transformers chat or sequence-to-sequence model that runs on this machine."""
    url: str | None = None
    """An OpenAI-compatible server to ask instead. The drafts are sent to it, and the images are not."""
    model: str | None = None
    """The model's name on that server."""
    key_variable: str | None = toolkit.EndpointOptions.model_fields["key_variable"]  # type: ignore[assignment]
    prompt: str = _PROMPT
    """{drafts} marks where the members' captions go. Without the mark they come first."""
    draft_words: int = Field(60, ge=1)
    """Each draft is cut to this many words."""

    def endpoint(self) -> "toolkit.EndpointOptions":
        return toolkit.EndpointOptions(url=str(self.url), model=str(self.model), key_variable=self.key_variable)


class Fuse(toolkit.Searching):
    """A local or served language model merges several captioners' drafts. It does not see the image."""

    name = "fuse"
    version = "1"
    batch_size = 16

    class Options(RequestOptions, toolkit.SearchOptions, _Sources):
        beams: int = Field(1, ge=1, le=100)
        no_repeat_ngram: int = Field(0, ge=0)
        """Forbid a run of this many tokens to occur twice, a chat model's prompt included. 0 forbids nothing."""

        @model_validator(mode="after")
        def _local_or_served(self) -> Self:
            if bool(self.base) == bool(self.url) or (self.url and not self.model):
                raise ValueError("give base=CHECKPOINT for a local model, or url and model for a served one")
            for name in _ONLY_LOCAL if self.url else _ONLY_SERVED:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"{name} has no effect on a {'served' if self.url else 'local'} model. Remove it")
            if self.url:
                try:
                    self.endpoint()
                except ValidationError as error:
                    raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
            return self

    def check(self) -> None:
        if self.options.url:
            toolkit.ChatEndpoint.check(self.options.endpoint())

    def corrections(self) -> list[str]:
        return chat_corrections(self.options.base, self.cache, False) if self.options.base else []

    def load(self) -> None:
        if self.options.url:
            self._endpoint = toolkit.ChatEndpoint(self.options.endpoint(), self.cache)
            return
        import torch
        import transformers as hf

        folder = harness.locate(str(self.options.base))
        # A large model does not fit a GPU in fp32, and half precision is slow on a CPU.
        dtype = torch.float32 if self.device == "cpu" else "auto"
        try:
            is_seq2seq = hf.AutoConfig.from_pretrained(folder, trust_remote_code=False).is_encoder_decoder
            kind = hf.AutoModelForSeq2SeqLM if is_seq2seq else hf.AutoModelForCausalLM
            model = kind.from_pretrained(folder, dtype=dtype, trust_remote_code=False)
            side = "right" if is_seq2seq else "left"
            self._tokenizer = hf.AutoTokenizer.from_pretrained(folder, padding_side=side, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise harness.InputError(
                f"{self.options.base} did not load as a language model: {str(error).splitlines()[0]} "
                "Choose another with --base."
            ) from error
        self._model = model.to(self.device).eval()
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        ends = as_list(model.generation_config.eos_token_id)
        more = Chat(self._tokenizer).ends_beyond(ends) if self._tokenizer.chat_template else []
        self._ending = {"eos_token_id": ends + more} if more else {}

    def predict(self, images: harness.Images) -> Sequence[harness.Prediction]:
        if self.options.url:
            return served_captions(self, self.options, self._endpoint, self._texts(images), images)
        return super().predict(images)

    def prompt(self, images: harness.Images) -> harness.Prompt:
        if self.options.url:
            raise harness.InputError("A served model cannot be guided. Give fuse a local one with base=CHECKPOINT.")
        tokenizer, system, texts = self._tokenizer, self.options.system_prompt, self._texts(images)
        if tokenizer.chat_template:
            opening = [{"role": "system", "content": system}] if system else []
            chats = [[*opening, {"role": "user", "content": text}] for text in texts]
            texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
        elif system:
            texts = [f"{system}\n{text}" for text in texts]
        encoded = tokenizer(texts, padding=True, add_special_tokens=not tokenizer.chat_template, return_tensors="pt")
        inputs = {name: encoded[name].to(self.device) for name in ("input_ids", "attention_mask")}
        return self.options.search(self._model, tokenizer, inputs | self._ending)

    def _texts(self, images: harness.Images) -> list[str]:
        options = self.options
        template = options.prompt if "{drafts}" in options.prompt else "{drafts}\n" + options.prompt
        members = [part.predict(images) for name, part in self.parts.items() if name.startswith("members.")]
        texts = []
        for row in zip(*members, strict=True):
            drafts = [" ".join(draft.value.split()[: options.draft_words]) for draft in row]
            texts.append(template.replace("{drafts}", "\n".join(f"- {draft}" for draft in drafts if draft)))
        return texts
