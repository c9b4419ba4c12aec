"""A local server that answers like the Hugging Face hub, and the files of each default checkpoint's repository."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlparse

_T5 = "config.json generation_config.json special_tokens_map.json spiece.model tokenizer.json tokenizer_config.json"
_BLEURT = "config.json pytorch_model.bin special_tokens_map.json spm.model tokenizer_config.json"
_TOKENIZER = "2024.09.27/language_model/clip_tokenizer_4.16.2"

# For each checkpoint: the files that its model needs, and the repository's others.
LISTINGS = {
    "timm/resnet18.a1_in1k": ("config.json model.safetensors", "pytorch_model.bin"),
    "timm/efficientnet_b0.ra_in1k": ("config.json model.safetensors", "pytorch_model.bin"),
    "timm/densenet121.tv_in1k": ("config.json model.safetensors", "pytorch_model.bin"),
    "timm/densenet121.ra_in1k": ("config.json model.safetensors", ""),
    "facebook/dinov2-small": ("config.json model.safetensors preprocessor_config.json", "pytorch_model.bin"),
    "google/flan-t5-small": (
        f"{_T5} model.safetensors",
        "flax_model.msgpack pytorch_model.bin tf_model.h5 onnx/config.json onnx/tokenizer.json onnx/encoder_model.onnx",
    ),
    "google/flan-t5-large": (f"{_T5} model.safetensors", "flax_model.msgpack pytorch_model.bin tf_model.h5"),
    "sentence-transformers/all-MiniLM-L6-v2": (
        "config.json config_sentence_transformers.json data_config.json model.safetensors modules.json "
        "sentence_bert_config.json special_tokens_map.json tokenizer.json tokenizer_config.json vocab.txt",
        "1_Pooling/config.json onnx/model.onnx openvino/openvino_model.bin pytorch_model.bin rust_model.ot tf_model.h5 "
        "train_script.py",
    ),
    "FacebookAI/roberta-base": (
        "config.json dict.txt merges.txt model.safetensors tokenizer.json tokenizer_config.json vocab.json",
        "flax_model.msgpack pytorch_model.bin rust_model.ot tf_model.h5",
    ),
    "Salesforce/instructblip-flan-t5-xl": (
        f"{_T5} added_tokens.json preprocessor_config.json processor_config.json model.safetensors.index.json "
        "model-00001-of-00002.safetensors model-00002-of-00002.safetensors pytorch_model.bin.index.json "
        "qformer_tokenizer/added_tokens.json qformer_tokenizer/special_tokens_map.json qformer_tokenizer/vocab.txt "
        "qformer_tokenizer/tokenizer.json qformer_tokenizer/tokenizer_config.json",
        "pytorch_model-00001-of-00002.bin pytorch_model-00002-of-00002.bin",
    ),
    "HuggingFaceTB/SmolVLM-256M-Instruct": (
        "added_tokens.json chat_template.json config.json generation_config.json merges.txt model.safetensors "
        "preprocessor_config.json processor_config.json special_tokens_map.json tokenizer.json tokenizer_config.json "
        "vocab.json",
        "onnx/decoder_model_merged.onnx onnx/embed_tokens.onnx onnx/vision_encoder.onnx",
    ),
    "Qwen/Qwen3-VL-8B-Instruct": (
        "chat_template.json config.json generation_config.json merges.txt model.safetensors.index.json "
        "preprocessor_config.json tokenizer.json tokenizer_config.json video_preprocessor_config.json vocab.json "
        + " ".join(f"model-0000{shard}-of-00004.safetensors" for shard in range(1, 5)),
        "",
    ),
    "timm/convnextv2_base.fcmae_ft_in22k_in1k": ("config.json model.safetensors", "pytorch_model.bin"),
    "google/siglip-base-patch16-224": (
        "config.json model.safetensors preprocessor_config.json special_tokens_map.json spiece.model tokenizer.json "
        "tokenizer_config.json",
        "",
    ),
    "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224": (
        "open_clip_config.json open_clip_pytorch_model.bin special_tokens_map.json tokenizer.json "
        "tokenizer_config.json vocab.txt",
        "LICENSE.md biomed-vlp-eval.svg biomed_clip_example.ipynb",
    ),
    "microsoft/deberta-xlarge-mnli": (
        "config.json merges.txt pytorch_model.bin tokenizer_config.json vocab.json",
        "bpe_encoder.bin",
    ),
    "lucadiliello/BLEURT-20": (_BLEURT, ""),
    "lucadiliello/BLEURT-20-D12": (_BLEURT, ""),
    "openai/clip-vit-base-patch32": (
        "config.json merges.txt preprocessor_config.json pytorch_model.bin special_tokens_map.json tokenizer.json "
        "tokenizer_config.json vocab.json",
        "flax_model.msgpack tf_model.h5",
    ),
    "google-bert/bert-base-uncased/vocab.txt": ("vocab.txt", "config.json model.safetensors"),
    "StanfordAIMI/RRG_scorers/chexbert.pth": ("chexbert.pth", "radgraph.tar.gz"),
    "yzha/AlignScore/AlignScore-base.ckpt": ("AlignScore-base.ckpt", "AlignScore-large.ckpt"),
    "lion-ai/MedImageInsights/2024.09.27": (
        "2024.09.27/config.yaml 2024.09.27/vision_model/medimageinsigt-v1.0.0.pt "
        f"2024.09.27/language_model/language_model.pth {_TOKENIZER}/merges.txt {_TOKENIZER}/vocab.json "
        f"{_TOKENIZER}/special_tokens_map.json {_TOKENIZER}/tokenizer_config.json",
        "medimageinsightmodel.py requirements.txt MedImageInsight/UniCLModel.py",
    ),
}


def revision_of(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """`server.repos` maps a repository to its files' content, and `server.requests` gathers the paths asked for.

    `server.refuses(path)`, if it is set, may give a status and an error code in place of the answer.
    """

    def do_GET(self):
        self.server.requests.append(self.path)
        if refusal := getattr(self.server, "refuses", lambda path: None)(self.path):
            return self.answer(b"{}", refusal[0], {"X-Error-Code": refusal[1]} if refusal[1] else {})
        parts = unquote(urlparse(self.path).path).removeprefix("/api/models").split("/", 5)[1:]
        files = self.server.repos.get("/".join(parts[:2]))
        if files is None:
            return self.answer(b"{}", 404, {"X-Error-Code": "RepoNotFound"})
        if parts[2:3] == ["resolve"]:
            commits = vars(self.server).setdefault("commits", {})
            commits[revision_of(files)] = dict(files)
            files = commits.get(parts[3], files)
            if parts[4] not in files:
                return self.answer(b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": revision_of(files)})
            headers = {"ETag": f'"{_oid(files[parts[4]])}"', "X-Repo-Commit": revision_of(files)}
            return self.answer(files[parts[4]], 200, headers)
        if parts[2:3] == ["tree"]:
            about = [
                {"type": "file", "path": name, "size": len(each), "oid": _oid(each)} for name, each in files.items()
            ]
        else:
            about = {
                "id": "/".join(parts[:2]),
                "sha": revision_of(files),
                "siblings": [{"rfilename": n} for n in files],
            }
        self.answer(json.dumps(about).encode(), 200, {})

    do_HEAD = do_GET

    def answer(self, body, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _oid(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
