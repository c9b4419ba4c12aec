"""The organizers' side of `harness verify`. It runs in their library versions, and so imports nothing of ours.

Usage: python verify_reference.py REQUEST.json ANSWER.json
"""

import functools
import json
import os
import re
import shutil
import string
import sys
from pathlib import Path
from typing import Any


def preprocess(caption: str) -> str:
    return "".join(each for each in re.sub(r"\d+", "number", caption.lower()) if each not in string.punctuation)


def rouge1(candidates: list[str], references: list[str], options: dict[str, Any]) -> list[float]:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1"], use_stemmer=False)
    return [scorer.score(theirs, ours)["rouge1"].fmeasure for ours, theirs in zip(candidates, references, strict=True)]


def bertscore(candidates: list[str], references: list[str], options: dict[str, Any]) -> list[float]:
    from bert_score import BERTScorer

    # bert-score takes any path that contains "t5" for a T5 model.
    os.chdir(options["model"])
    scorer = BERTScorer(
        model_type=".",
        num_layers=options["layer"],
        idf=options["idf"],
        idf_sents=references if options["idf"] else None,
        nthreads=0,
        device=options["device"],
    )
    measure = ("precision", "recall", "f1").index(options["measure"])
    return [scorer.score([ours], [theirs])[measure].item() for ours, theirs in zip(candidates, references, strict=True)]


def bleurt(candidates: list[str], references: list[str], options: dict[str, Any]) -> list[float]:
    import torch
    from bleurt_pytorch import BleurtForSequenceClassification, BleurtTokenizer

    model = BleurtForSequenceClassification.from_pretrained(options["model"]).eval().to(options["device"])
    tokenizer = BleurtTokenizer.from_pretrained(options["model"])
    values = []
    for ours, theirs in zip(candidates, references, strict=True):
        inputs = tokenizer([theirs], [ours], truncation=True, max_length=512, return_tensors="pt")
        with torch.no_grad():
            values.append(model(**inputs.to(options["device"])).logits.item())
    return values


def chexbert(candidates: list[str], references: list[str], options: dict[str, Any], folder: Path) -> list[float]:
    """Each pair's F1 from f1chexbert's labels, and then its own total."""
    from f1chexbert import f1chexbert
    from transformers import BertConfig

    # It looks for the weights in its cache, and for the rest under this name, which a folder here satisfies.
    os.chdir(folder)
    BertConfig().save_pretrained("bert-base-uncased")
    shutil.copy(options["tokens"], "bert-base-uncased/vocab.txt")
    shutil.copy(options["model"], "chexbert.pth")
    f1chexbert.CACHE_DIR = str(folder)
    scorer = f1chexbert.F1CheXbert(device=options["device"])
    scorer.get_label = functools.cache(scorer.get_label)
    *_, of_all, of_five = scorer(hyps=candidates, refs=references)
    report, counted = (of_all, range(14)) if options["labels"] == 14 else (of_five, scorer.target_names_5_index)
    values = []
    for pair in zip(candidates, references, strict=True):
        ours, theirs = ({index for index in counted if scorer.get_label(text.strip())[index]} for text in pair)
        values.append(2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0)
    return [*values, report[f"{options['average']} avg"]["f1-score"]]


def main(request_file: str, answer_file: str) -> None:
    import torch

    # The organizers' DeBERTa compiles some functions with it, and torch 2.16 has dropped it. They run as they are.
    vars(torch.jit).setdefault("script", lambda function: function)
    request = json.loads(Path(request_file).read_bytes())
    if request["metric"].startswith("chexbert"):
        values = chexbert(request["candidates"], request["references"], request["options"], Path(request_file).parent)
        Path(answer_file).write_text(json.dumps(values))
        return
    raw = list(zip(request["candidates"], request["references"], strict=True))
    scorer = {"rouge1": rouge1, "bertscore": bertscore, "bleurt": bleurt}[request["metric"]]
    values = scorer(
        [preprocess(ours) for ours, _ in raw], [preprocess(theirs) for _, theirs in raw], request["options"]
    )
    if scorer is not bleurt:
        values = [1.0 if pair == ("", "") else value for pair, value in zip(raw, values, strict=True)]
    Path(answer_file).write_text(json.dumps(values))


if __name__ == "__main__":
    main(*sys.argv[1:])
