"""A file laid out as chexbert.pth is, with random heads, and synthetic reports to read with it."""

import random

import torch

SENTENCES = (
    "The heart is enlarged.|No pleural effusion.|Lungs are clear.|There may be a left basal pneumonia.|"
    "Right PICC ends in the SVC.|Old rib fractures.|Mild pulmonary edema, improved.|No pneumothorax is seen.|"
    "A 6 mm nodule in the right upper lobe.|Bibasilar atelectasis."
)


def reports(seed, count):
    draw = random.Random(seed)
    return [" ".join(draw.sample(SENTENCES.split("|"), draw.randint(1, 2))) for _ in range(count)]


def save_with_random_heads(bert, tokenizer, path):
    """The heads are centred on the reports, so that each gives several classes. Returns them."""
    torch.manual_seed(0)
    heads = torch.nn.ModuleList(torch.nn.Linear(bert.config.hidden_size, size) for size in [4] * 13 + [2])
    with torch.no_grad():
        states = bert.eval()(**tokenizer(reports(0, 12), padding=True, return_tensors="pt"))[0][:, 0]
        for head in heads:
            head.bias.copy_(-head.weight @ states.mean(dim=0))
    weights = torch.nn.ModuleDict({"bert": bert, "linear_heads": heads}).state_dict()
    stored = {"epoch": 5, "model_state_dict": {f"module.{name}": each for name, each in weights.items()}}
    torch.save(stored | {"optimizer_state_dict": {"state": {}, "param_groups": []}}, path)
    return heads
