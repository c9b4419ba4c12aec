"""A synthetic dataset of coloured squares, and the real architectures with small random weights."""

import csv
import json
import os
import random
import subprocess
import sys
from pathlib import Path

NAMES = {
    "C0000001": "Cardiac mass",
    "C0000002": "Chest",
    "C0000003": "Plain x-ray",
    "C0000004": "Liver cyst",
    "C0000005": "Lung",
    "C0000006": "Brain",
    "C0000007": "Effusion",
    "C0000008": "Arrow",
    "C0000009": "Fracture",
}
FILLERS = ["the", "a", "shows", "with", "card", "large", "left", "épanchement"]
PIECES = ["iac", "-", "ray", "▁x", "s", ".", ",", "▁", "▁épanche", "ment", "(", "▁Lung"]
SIZES = {"train": 48, "valid": 12, "dev": 10, "test": 10}


def write_table(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def read_table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return dict(list(csv.reader(file))[1:])


def edit_table(path, change):
    header = Path(path).read_text("utf-8").splitlines()[0].split(",")
    write_table(path, header, [(key, change(row, value)) for row, (key, value) in enumerate(read_table(path).items())])


def make_dataset(root, sizes=SIZES):
    """Each concept lights one cell of a 3 × 3 grid."""
    from PIL import Image

    chance, cuis = random.Random(0), list(NAMES)
    for split, size in sizes.items():
        (root / split).mkdir(parents=True)
        captions, concepts = [], []
        for index in range(size):
            # The last concept never occurs in train, and the two before it never together.
            tags = chance.sample(cuis[:-1] if split == "train" else cuis, 1 + index % (4 if split == "train" else 9))
            if split == "train" and {cuis[6], cuis[7]} <= set(tags):
                tags.remove(cuis[7])
            words = [NAMES[tag].lower() for tag in tags if chance.random() < 0.6] + chance.sample(FILLERS, 3)
            chance.shuffle(words)
            image = Image.frombytes("RGB", (36, 36), bytes(chance.randrange(60) for _ in range(36 * 36 * 3)))
            for cell in map(cuis.index, tags):
                left, top = 12 * (cell % 3), 12 * (cell // 3)
                image.paste((255 - 25 * cell, 90 * (cell % 3), 30 * cell), (left, top, left + 12, top + 12))
            image.save(root / split / f"{split}_{index:03}.png")
            captions.append((f"{split}_{index:03}", " ".join(words).capitalize() + "."))
            concepts.append((f"{split}_{index:03}", ";".join(tags)))
        write_table(root / f"{split}_captions.csv", ["ID", "Caption"], captions)
        write_table(root / f"{split}_concepts.csv", ["ID", "CUIs"], concepts)
    write_table(root / "cui_mapping.csv", ["CUI", "Canonical name"], NAMES.items())
    (root / "dataset.toml").write_text("synthetic = true\n")
    return root


def vocabulary():
    return sorted({word for name in NAMES.values() for word in name.lower().split()} | set(FILLERS))


def word_piece_tokenizer():
    """Spells "cardiac", "x-ray" and "épanchement" in several pieces."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    whole = [f"▁{word}" for word in vocabulary() if word not in ("cardiac", "x-ray", "épanchement")]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", *whole, *PIECES]], 2))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


def byte_tokenizer():
    """Byte-level, so that "é" is split between two tokens."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    whole = [f"Ġ{word}" for word in vocabulary() if word.isascii() and word != "cardiac"]
    pieces = ["<pad>", "</s>", "<unk>", *whole, "a", "Ġ", "iac", "ĠÃ", "©", "©panchement", ".", "s"]
    core = Tokenizer(models.WordLevel({piece: index for index, piece in enumerate(pieces)}, "<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


def t5(vocabulary_size, **changes):
    from transformers import T5Config, T5ForConditionalGeneration

    settings = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
    settings |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    return T5ForConditionalGeneration(T5Config(vocab_size=vocabulary_size, **settings | changes))


def save_timm(folder, architecture):
    import timm
    from safetensors.torch import save_file

    folder.mkdir()
    model = timm.create_model(architecture)
    save_file({name: weight.contiguous() for name, weight in model.state_dict().items()}, folder / "model.safetensors")
    config = {"architecture": architecture, "num_classes": model.num_classes, "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def save_llava(folder):
    import transformers as hf

    tokenizer = word_piece_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    small = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(image_size=28, patch_size=14, **small),
        text_config=hf.LlamaConfig(
            vocab_size=len(tokenizer), eos_token_id=1, pad_token_id=0, initializer_range=0.3, **small
        ),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    hf.LlavaForConditionalGeneration(config).save_pretrained(folder)
    hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size={"height": 28, "width": 28}),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="{% for part in messages[0].content %}{{ part.text or '<image>' }} {% endfor %}shows",
    ).save_pretrained(folder)


def make_models(root):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    save_timm(root / "resnet", "test_resnet")
    tokenizer = word_piece_tokenizer()
    t5(len(tokenizer)).save_pretrained(root / "t5")
    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    dino = hf.Dinov2Model(hf.Dinov2Config(image_size=56, patch_size=14, initializer_range=0.2, **small))
    for name, weight in dino.named_parameters():
        if "lambda" in name or "bias" in name:
            torch.nn.init.uniform_(weight, 0.2, 1.0)
    dino.save_pretrained(root / "dino")
    hf.BertModel(hf.BertConfig(vocab_size=len(tokenizer), intermediate_size=48, **small)).save_pretrained(root / "bert")
    for name in ("t5", "bert"):
        tokenizer.save_pretrained(root / name)
    save_llava(root / "llava")
    small["intermediate_size"] = 48
    text, vision = small | {"vocab_size": len(tokenizer)}, small | {"image_size": 36, "patch_size": 12}
    hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision)).save_pretrained(root / "siglip")
    tokenizer.save_pretrained(root / "siglip")
    return root


def configuration(data, models, first_release=False):
    """A harness.toml under which every built-in system runs on the small models."""
    search = {"max_tokens": 10, "min_tokens": 2, "beams": 3}
    rewriter = {"base": str(models / "t5"), **search}
    systems = {
        "cnn_ffnn": {"encoder": str(models / "resnet"), "image_size": 48, "epochs": 3, "learning_rate": 0.02},
        "knn": {"k": 7},
        "wknn": {"k": 7, "population": 20, "generations": 3},
        "instructblip": {"vision": str(models / "dino"), "language": str(models / "t5"), "image_size": 28, "epochs": 2},
        "rephraser": rewriter,
        "synthesizer": rewriter,
        "dmmcs": {"vectors": str(models / "bert")},
        "tuples_dmm": {"vectors": str(models / "bert")},
        "vlm": {"model": str(models / "llava"), **search},
    }
    systems["instructblip"] |= search
    if not first_release:
        systems["fuse"] = {"base": str(models / "t5"), **search}
        systems["rerank"] = {"encoder": str(models / "siglip"), "image_size": 36}
    lines = [f"data = {json.dumps(str(data))}", 'metrics = "rouge1,f1"', 'protocol = "quick"', 'device = "cpu"']
    for name, options in systems.items():
        lines += [f"[systems.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in options.items())]
    return "\n".join(lines) + "\n"


def rows_of(run, home=None):
    path = Path(home or os.environ["HARNESS_HOME"], "runs", run["run"], "predictions.jsonl")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def values_of(run, home=None):
    return [row["value"] for row in rows_of(run, home)]


def model_folders(prefix="", home=None):
    return sorted(Path(home or os.environ["HARNESS_HOME"], "models").glob(f"{prefix}*"))


def start(*arguments, **environment):
    """The command line in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "harness", *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return json.loads(out)
