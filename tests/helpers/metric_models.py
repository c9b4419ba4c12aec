"""Small random-weight checkpoints with the real architectures and file layouts."""

import argparse
import json
import re
import shutil
import struct
from functools import cache

import numpy as np
import torch
import transformers
from metric_support import synthetic_captions
from PIL import Image
from safetensors.torch import load_file, save_file

CONCEPTS = [
    ("C0032285", "pneumonia", "T047"),
    ("C0032227", "pleural effusion", "T047"),
    ("C0016658", "fracture", "T037"),
    ("C0023884", "liver", "T023"),
    ("C0549177", "large", "T081"),  # a UMLS type, but not a medical one
    ("C9999999", "axial", "T999"),  # in neither list
]


def synthetic_images(count):
    draw = np.random.default_rng(0)
    sizes = draw.integers(40, 90, (count, 2))
    blocks = draw.integers(0, 256, (count, 4, 4, 3), dtype=np.uint8)
    return [Image.fromarray(block).resize(tuple(size)) for block, size in zip(blocks, sizes, strict=True)]


def shake(model, seed=0, scale=0.15):
    """Default weights leave norms and biases trivial, which would hide one that is loaded into the wrong place."""
    draw = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = parameter.ndim == 1 and name.endswith("weight")
            parameter.copy_(scale * torch.randn(parameter.shape, generator=draw) + is_gain)
    return model.eval().requires_grad_(False)


def renamed(weights, *rules):
    for pattern, replacement in rules:
        weights = {re.sub(pattern, replacement, name): value for name, value in weights.items()}
    return {name: value.contiguous().clone() for name, value in weights.items()}


def roberta(folder, layers=2):
    from tokenizers import ByteLevelBPETokenizer

    folder.mkdir(parents=True)
    trainer = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer.train_from_iterator(synthetic_captions(0, 100), 330, special_tokens=special, show_progress=False)
    trainer.save_model(str(folder))
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 512}')
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 48, "max_position_embeddings": 514}
    config = transformers.RobertaConfig(vocab_size=330, num_hidden_layers=layers, type_vocab_size=1, **sizes)
    model = shake(transformers.RobertaModel(config))
    model.save_pretrained(folder)
    return model


def alignscore(path, encoder):
    """A Lightning checkpoint, and its three-way head."""
    head = shake(torch.nn.Linear(encoder.config.hidden_size, 3), scale=0.5)
    weights = renamed(encoder.state_dict(), ("^", "base_model.")) | renamed(head.state_dict(), ("^", "tri_layer."))
    weights["mlm_head.bias"] = torch.zeros(3)
    torch.save({"epoch": 2, "hyper_parameters": argparse.Namespace(model="roberta-base"), "state_dict": weights}, path)
    return head


def punkt(folder):
    """NLTK's data folder, with a sentence splitter that knows one abbreviation."""
    english = folder / "tokenizers" / "punkt_tab" / "english"
    english.mkdir(parents=True)
    for name in ("collocations.tab", "sent_starters.txt", "ortho_context.tab"):
        (english / name).touch()
    (english / "abbrev_types.txt").write_text("fig")


@cache
def open_clip_tokenizer():
    import open_clip

    return open_clip.SimpleTokenizer()


def clip_tokenizer(folder):
    """CLIP's real vocabulary, which open_clip ships, in transformers' files."""
    folder.mkdir(parents=True, exist_ok=True)
    source = open_clip_tokenizer()
    special = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    (folder / "vocab.json").write_text(json.dumps({special.get(t, t): i for t, i in source.encoder.items()}))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in source.bpe_ranks), "utf-8")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "CLIPTokenizer", "model_max_length": 77}')


def clip(folder):
    """Saves it in transformers' format, and returns the same weights as an open_clip model."""
    import open_clip

    vision = {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2}
    original = shake(open_clip.CLIP(8, vision, {"width": 32, "heads": 2, "layers": 2}, quick_gelu=True))
    # Random towers point anywhere, and negative cosines would all score 0.
    original.visual.proj.copy_(original.text_projection)
    original.visual.ln_post.bias.copy_(original.ln_final.bias.add_(0.7))
    weights = {}
    for name, value in original.state_dict().items():
        if "in_proj" in name:
            thirds = zip("qkv", value.chunk(3), strict=True)
            weights |= {name.replace("in_proj_", f"{letter}_proj."): third for letter, third in thirds}
        else:
            weights[name] = value.T if name in ("visual.proj", "text_projection") else value
    weights = renamed(
        weights,
        (r"^visual\.proj$", "visual_projection.weight"),
        (r"^text_projection$", "text_projection.weight"),
        (r"^visual\.", "vision_model."),
        (r"^(?=transformer|token_|positional|ln_final)", "text_model."),
        (r"transformer\.resblocks", "encoder.layers"),
        (r"\.attn\.", ".self_attn."),
        (r"\.ln_(\d)", r".layer_norm\1"),
        ("c_fc", "fc1"),
        ("c_proj", "fc2"),
        ("ln_final", "final_layer_norm"),
        ("ln_pre", "pre_layrnorm"),
        ("ln_post", "post_layernorm"),
        ("conv1", "patch_embedding"),
        ("positional_embedding", "position_embedding.weight"),
        (r"_model\.(?=\w+_embedding)", "_model.embeddings."),
    )
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 128}
    towers = {"text_config": sizes, "vision_config": sizes | {"image_size": 32, "patch_size": 8}}
    clip_tokenizer(folder)
    transformers.CLIPConfig(projection_dim=8, **towers).save_pretrained(folder)
    save_file(weights, folder / "model.safetensors")
    return original


def medimageinsight(folder, old_names=False):
    """Saves the published layout. Returns functions from pixels and from padded tokens to vectors.

    They rest on other implementations than the product's: transformers' DaViT and open_clip's blocks.
    """
    from open_clip.transformer import QuickGELU, ResidualAttentionBlock

    widths, heads, depths = [8, 16, 24, 32], [1, 2, 3, 4], [1, 1, 2, 1]
    sizes = {"embed_dim": widths, "num_heads": heads, "num_groups": heads, "depths": depths, "window_size": 3}
    trunk = shake(transformers.Florence2VisionBackbone(transformers.Florence2VisionConfig(**sizes)))

    def norm(width):
        return torch.nn.LayerNorm(width, eps=1e-12)

    text = torch.nn.Module()
    text.token_embedding, text.ln_final = torch.nn.Embedding(49408, 32), norm(32)
    text.positional_embedding = torch.nn.Parameter(torch.empty(77, 32))
    text.resblocks = torch.nn.ModuleList(
        ResidualAttentionBlock(32, 2, act_layer=QuickGELU, norm_layer=norm) for _ in range(2)
    )
    shake(text, seed=1).ln_final.bias.add_(0.7)
    pooled_norm = shake(torch.nn.LayerNorm(32), seed=2)
    pooled_norm.bias.add_(0.7)
    projection = shake(torch.nn.Linear(8, 32), seed=3).weight
    projections = {"image_projection": projection, "lang_projection": projection + 0.05}
    weights = renamed(
        trunk.state_dict() | renamed(pooled_norm.state_dict(), ("^", "norms.")),
        (r"(convs\.\d)\.conv", r"\1.proj"),
        (r"(conv\d)", r"\1.fn.dw"),
        (r"(_attn)\.", r"\1.fn."),
        (r"ffn\.", "ffn.fn.net."),
        (r"spatial_block\.norm1", "spatial_block.window_attn.norm"),
        (r"channel_block\.norm1", "channel_block.channel_attn.norm"),
        ("norm2", "ffn.norm"),
        ("^", "image_encoder."),
    )
    weights = renamed(weights | renamed(text.state_dict(), ("^", "lang_encoder.")) | projections)
    if old_names:
        weights = renamed(
            weights,
            *[("^image_encoder", "visual"), ("^lang_encoder", "text"), ("^image_", "vision_"), ("^lang_", "text_")],
            *[("convs", "conv_embeds"), (r"\.blocks", ".main_blocks"), ("spatial_block", "0"), ("channel_block", "1")],
            *[(r"conv1\.fn\.dw", "cpe.0.proj"), (r"conv2\.fn\.dw", "cpe.1.proj"), (r"ffn\.fn\.net", "mlp")],
            *[(r"\w+_attn\.fn", "attn"), (r"\w+_attn\.norm", "norm1"), (r"ffn\.norm", "norm2")],
        )
    clip_tokenizer(folder / "language_model" / "clip_tokenizer_4.16.2")
    (folder / "vision_model").mkdir()
    save_file(weights, folder / "vision_model" / "medimageinsigt-v1.0.0.pt")
    spec = {"DIM_EMBED": widths, "NUM_HEADS": heads, "NUM_GROUPS": heads, "DEPTHS": depths, "WINDOW_SIZE": 3}
    spec |= {"PATCH_STRIDE": [4, 2, 2, 2], "PATCH_PADDING": [3, 1, 1, 1]}
    config = {
        "IMAGE_ENCODER": {"IMAGE_SIZE": [64, 64], "IMAGE_MEAN": [0.4] * 3, "IMAGE_STD": [0.2] * 3, "SPEC": spec},
        "LANG_ENCODER": {"CONTEXT_LENGTH": 77, "WIDTH": 32, "HEADS": 2, "LAYERS": 2, "AUTOGRESSIVE": False},
        "UNICL_MODEL": {"DIM_PROJECTION": 8},
        "AUG": {"INTERPOLATION": "bicubic"},
        "TEST": {"CENTER_CROP": False},
    }
    (folder / "config.yaml").write_text(json.dumps(config))

    def encode_image(pixels):
        return pooled_norm(trunk(pixels[None]).last_hidden_state.mean((2, 3)))[0] @ projections["image_projection"]

    def encode_text(tokens):
        states = text.token_embedding(tokens[None]) + text.positional_embedding
        hidden = torch.zeros(77, 77).masked_fill(torch.arange(77) > tokens.argmax(), -torch.inf)
        for block in text.resblocks:
            states = block(states, attn_mask=hidden)
        return text.ln_final(states)[0, tokens.argmax()] @ projections["lang_projection"]

    return encode_image, encode_text


def tensorflow_variables(source):
    """A bleurt-pytorch checkpoint's weights under the names, and in the orientation, of Google's code."""
    variables = {}
    for name, value in load_file(source / "model.safetensors").items():
        if name.endswith("position_ids"):
            continue
        name = name.replace("bleurt.", "bert.").replace("classifier", "dense").replace("layer.", "layer_")
        name = name.replace("embedding_projection", "embedding_hidden_mapping_in")
        name = name.replace("_embeddings.weight", "_embeddings").replace("Norm.weight", "Norm.gamma")
        name = name.replace("Norm.bias", "Norm.beta").replace("weight", "kernel").replace(".", "/")
        variables[name] = np.ascontiguousarray(value.numpy().T if name.endswith("kernel") else value.numpy())
    return variables


def tensorflow_bleurt(folder, source):
    """The same model in the layout of a TensorFlow BLEURT export."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def nested(field, content):
        return bytes([field << 3 | 2]) + varint(len(content)) + content

    def block(records):
        body = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in records)
        return body + struct.pack("<II", 0, 1)

    records, data = [(b"", b"\x08\x01")], b""
    for name, values in sorted(tensorflow_variables(source).items()):
        shape = b"".join(nested(2, b"\x08" + varint(size)) for size in values.shape)
        records.append((name.encode(), b"\x08\x01" + nested(2, shape) + b"\x20" + varint(len(data))))
        data += values.tobytes()
    entries, trailer = block(records), bytes(5)
    index = block([(b"~", varint(0) + varint(len(entries)))])
    footer = (bytes(2) + varint(len(entries) + 5) + varint(len(index))).ljust(40, b"\0")
    (folder / "variables").mkdir(parents=True)
    table = entries + trailer + index + trailer + footer + struct.pack("<Q", 0xDB4775248B80FB57)
    (folder / "variables" / "variables.index").write_bytes(table)
    (folder / "variables" / "variables.data-00000-of-00001").write_bytes(data)
    shutil.copyfile(source / "spm.model", folder / "sent_piece.model")
    shutil.copyfile(source / "config.json", folder / "bert_config.json")
    about = {"bert_config_file": "bert_config.json", "max_seq_length": 512, "sp_model": "sent_piece"}
    (folder / "bleurt_config.json").write_text(json.dumps(about))


def medcat_pack(folder, concepts=CONCEPTS):
    """A zipped pack made by MedCAT itself, with a blank spaCy pipeline. Its folder lies beside it."""
    import pandas
    import spacy
    from medcat.cat import CAT
    from medcat.config import Config
    from medcat.model_creation.cdb_maker import CDBMaker
    from medcat.vocab import Vocab

    folder.mkdir(parents=True)
    spacy.blank("en").to_disk(folder / "en_blank")
    config = Config()
    config.general.nlp.provider, config.general.nlp.modelname = "spacy", str(folder / "en_blank")
    config.general.spell_check = False
    config.cdb_maker.name_versions = ["LOWER"]
    table = pandas.DataFrame(concepts, columns=["cui", "name", "type_ids"]).assign(name_status="P")
    cat = CAT(CDBMaker(config).prepare_csvs([table]), Vocab(), config)
    cat.save_model_pack(str(folder), "pack", add_hash_to_pack_name=False)
    shutil.rmtree(folder / "en_blank")
    return folder / "pack.zip"
