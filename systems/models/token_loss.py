"""The cross-entropy of a language model's target tokens, with no work spent on padding."""

from typing import Any

import torch

IGNORED = -100
# In tokens: what one more pass through the encoder costs, mostly for adding up its weights' gradients.
_COST_OF_A_PASS = 100


def token_loss(model: Any, labels: torch.Tensor, /, **inputs: Any) -> torch.Tensor:
    """Summed over the `labels` that are not IGNORED. They belong to the model's last positions.

    The output layer, often the largest of all, is given those positions alone.
    """
    is_target = labels != IGNORED

    def targets_only(layer: torch.nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
        return given[0][:, -labels.shape[1] :][is_target][None]

    with model.get_output_embeddings().register_forward_pre_hook(targets_only):
        logits = model(**inputs, use_cache=False).logits
    return _CrossEntropy.apply(logits.squeeze(0).float(), labels[is_target])


class _CrossEntropy(torch.autograd.Function):
    """torch's own, summed. It makes one array of tokens by vocabulary, where torch's makes three."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        log_probs = logits.log_softmax(1)
        context.save_for_backward(log_probs, targets)
        return torch.nn.functional.nll_loss(log_probs, targets, reduction="sum")

    @staticmethod
    def backward(context: Any, outer: torch.Tensor) -> tuple[torch.Tensor, None]:
        log_probs, targets = context.saved_tensors
        gradient = log_probs.exp_()
        gradient[torch.arange(len(targets)), targets] -= 1
        return gradient.mul_(outer), None


def sequence_loss(model: Any, inputs: dict[str, torch.Tensor], labels: torch.Tensor) -> torch.Tensor:
    """The summed loss of a sequence-to-sequence model, whose `inputs` are padded."""
    if model.config.model_type != "t5":
        # Another kind may shift its labels otherwise, or add a loss of its own.
        return model(**inputs, labels=labels, use_cache=False).loss * (labels != IGNORED).sum()
    return token_loss(
        model,
        labels,
        encoder_outputs=(_encoded(model.get_encoder(), inputs),),
        attention_mask=inputs["attention_mask"],
        decoder_input_ids=model.prepare_decoder_input_ids_from_labels(labels),
    )


def _encoded(encoder: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """The encoder's states. On a CPU, short inputs go through it apart from long ones."""
    mask = inputs["attention_mask"]
    if not mask.is_cpu or mask.all():
        return encoder(**inputs).last_hidden_state
    if "input_ids" in inputs:
        # Once for all groups, since each lookup gets a gradient of the size of the whole vocabulary.
        inputs = {"inputs_embeds": encoder.get_input_embeddings()(inputs["input_ids"]), "attention_mask": mask}
    width = mask.shape[1]
    lengths = (mask * torch.arange(1, width + 1)).amax(1)
    lengths, order = lengths.sort(stable=True)
    states = []
    for rows, longest in _groups(order, lengths):
        state = encoder(**{name: value[rows, :longest] for name, value in inputs.items()}).last_hidden_state
        states.append(torch.nn.functional.pad(state, (0, 0, 0, width - longest)))
    return torch.cat(states)[order.argsort()]


def _groups(rows: torch.Tensor, lengths: torch.Tensor) -> list[tuple[torch.Tensor, int]]:
    """Rows in rising length, cut wherever that saves more padding than a pass costs, and each group's length."""
    saved = torch.arange(1, len(rows) + 1) * (lengths[-1] - lengths)
    if saved.max() <= _COST_OF_A_PASS:
        return [(rows, int(lengths[-1]))]
    cut = int(saved.argmax()) + 1
    return _groups(rows[:cut], lengths[:cut]) + _groups(rows[cut:], lengths[cut:])
