import random
from functools import cache
from statistics import fmean

import miniature
import numpy as np
import plain_decoding
import pytest
import torch
import transformers as hf
from miniature import read_table, rows_of, values_of
from PIL import Image

import harness


@cache
def language_model(kind):
    torch.manual_seed(1)
    tokenizer = miniature.byte_tokenizer() if kind == "gpt2" else miniature.word_piece_tokenizer()
    tokens = {"vocab_size": len(tokenizer), "eos_token_id": 1, "pad_token_id": 0, "bos_token_id": 0}
    if kind == "gpt2":
        model = hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=32, n_layer=2, n_head=4, initializer_range=0.3, **tokens))
    elif kind == "llama":
        model = hf.LlamaForCausalLM(hf.LlamaConfig(**LLAMA, **tokens))
    elif kind == "bart":
        sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in BART.items()}
        config = hf.BartConfig(
            d_model=32, init_std=0.3, decoder_start_token_id=0, forced_eos_token_id=None, **tokens, **sizes
        )
        model = hf.BartForConditionalGeneration(config)
    elif kind == "t5_relu":
        model = miniature.t5(len(tokenizer), feed_forward_proj="relu", tie_word_embeddings=True)
    else:
        # The wide vocabulary takes the sliced fp32 path of a real checkpoint.
        model = miniature.t5(8320 if kind == "t5_fp32" else len(tokenizer))
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * 0.3)
        with torch.no_grad():
            model.lm_head.weight[len(tokenizer) :] *= 0.2
    return model.eval() if kind == "t5_fp32" else model.double().eval(), tokenizer


BART = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
LLAMA = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "initializer_range": 0.3}
LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}


def prompt_for(pictures, kind="t5", **search):
    """Each image becomes a few tokens, of a length of its own."""
    model, tokenizer = language_model(kind)
    draws = [random.Random(picture.tobytes()) for picture in pictures]
    rows = [[draw.randrange(3, len(tokenizer)) for _ in range(draw.randint(2, 7))] for draw in draws]
    side = "right" if model.config.is_encoder_decoder else "left"
    inputs = dict(tokenizer.pad({"input_ids": rows}, return_tensors="pt", padding_side=side))
    return harness.Prompt(model, tokenizer, inputs, **{"beams": 3, "min_tokens": 2, "max_tokens": 12} | search)


class Toy(harness.Captioner):
    """transformers' own beam search, an image a call."""

    name = "toy"
    version = "1"

    class Options(harness.Options):
        kind: str = "t5"
        beams: int = 3
        min_tokens: int = 2
        max_tokens: int = 12
        length_penalty: float = 1.0
        no_repeat_ngram: int = 0

    def prompt(self, images):
        return prompt_for(images, **self.options.model_dump())

    def predict(self, images):
        captions = []
        for image in images:
            prompt = self.prompt([image])
            [tokens] = prompt.model.generate(
                **prompt.inputs,
                num_beams=prompt.beams,
                min_new_tokens=prompt.min_tokens,
                max_new_tokens=prompt.max_tokens,
                length_penalty=prompt.length_penalty,
                no_repeat_ngram_size=prompt.no_repeat_ngram,
            )
            new = tokens if prompt.model.config.is_encoder_decoder else tokens[prompt.inputs["input_ids"].shape[1] :]
            captions.append(prompt.tokenizer.decode(new, skip_special_tokens=True).strip())
        return captions


@pytest.fixture
def vectors(squares, tmp_path):
    chance = np.random.default_rng(0)
    # "the" has no vector, and "lungs" has one but is in no training caption.
    words = [word for word in [*miniature.vocabulary(), "lungs"] if word != "the"]
    table = {word: chance.integers(-64, 64, 6) / 64 for word in words}
    lines = [f"{len(table)} 6", *(" ".join([word, *map(str, vector)]) for word, vector in table.items())]
    (tmp_path / "words.vec").write_text("\n".join(lines) + "\n", "utf-8")
    return table


def guided(system, captioner="toy", **options):
    return harness.evaluate(system, plugin=Toy, captioner=captioner, tags="gold", vectors="words.vec", **options)


@pytest.mark.parametrize(
    "captioner",
    [
        "toy",
        "toy(beams=1)",
        "toy(beams=5, min_tokens=0, max_tokens=45)",
        "toy(beams=4, min_tokens=40, max_tokens=100, no_repeat_ngram=3)",
        "toy(length_penalty=2)",
        "toy(length_penalty=0)",
        "toy(no_repeat_ngram=2)",
        "toy(kind=t5_relu)",
        "toy(kind=t5_fp32, max_tokens=40)",
        "toy(kind=t5_fp32, max_tokens=40, no_repeat_ngram=3)",
        "toy(no_repeat_ngram=1)",
        "toy(kind=bart)",
        "toy(kind=gpt2)",
        "toy(kind=llama, beams=1)",
        "toy(kind=llama, beams=4, min_tokens=60, max_tokens=80, no_repeat_ngram=3)",
    ],
)
def test_alpha_zero_is_transformers_beam_search(vectors, captioner):
    [reference] = harness.evaluate(captioner, plugin=Toy)
    assert len(set(values_of(reference))) > 1
    for run in guided("tuples_dmm", captioner, alpha=0, scoring=["paper", "cumulative"]):
        assert values_of(run) == values_of(reference)


@pytest.mark.parametrize("kind", ["t5", "gpt2", "llama"])
def test_penalties_and_captions_equal_the_plain_equations(squares, vectors, kind):
    training = [list(read_table(squares / f"train_{field}.csv").values()) for field in ("captions", "concepts")]
    equations = plain_decoding.Equations(training[0], [row.split(";") for row in training[1]], miniature.NAMES, vectors)
    gold = read_table(squares / "dev_concepts.csv")
    prompts = {name: prompt_for([Image.open(squares / "dev" / f"{name}.png")], kind) for name in gold}
    log_probs = {
        name: cache(lambda tokens, p=prompt: plain_decoding.next_log_probs(p.model, p.inputs, tokens))
        for name, prompt in prompts.items()
    }
    sweep = {"captioner": f"toy(kind={kind})", "alpha": [0.3, 0.9], "scoring": ["paper", "cumulative"]}
    runs = guided("dmmcs", reduce=["auto", "mean"], **sweep)
    runs += guided("tuples_dmm", pairs=["dissimilar", "all", "rare"], frequent=2, **sweep)
    assert len({tuple(values_of(run)) for run in runs}) > 12
    for run in runs:
        options = run["options"]
        summed = options["scoring"] == "cumulative" and options["reduce"] == "auto"
        for row in rows_of(run):
            name = row["id"]
            penalty, used = equations.penalty(gold[name].split(";"), options.get("pairs"), summed, frequent=2)
            expected = plain_decoding.search(
                prompts[name], log_probs[name], penalty, options["alpha"], options["scoring"]
            )
            assert (row["value"], row["stats"]["penalty"]) == (expected[0], pytest.approx(expected[1], abs=1e-9)), run
            assert row["stats"].get("pairs_used", False) == used


def test_larger_tuples_equal_the_plain_equations(squares, vectors):
    training = [list(read_table(squares / f"train_{field}.csv").values()) for field in ("captions", "concepts")]
    equations = plain_decoding.Equations(training[0], [row.split(";") for row in training[1]], miniature.NAMES, vectors)
    runs = guided("tuples_dmm", size=[3, 4, 9], pairs=["dissimilar", "all"], alpha=0.9)
    assert len({tuple(values_of(run)) for run in runs}) > 2 and 0 < runs[0]["stats"]["tuples_used"] < 1
    for number, (name, tags) in enumerate(read_table(squares / "dev_concepts.csv").items()):
        prompt = prompt_for([Image.open(squares / "dev" / f"{name}.png")])
        log_probs = cache(lambda tokens, p=prompt: plain_decoding.next_log_probs(p.model, p.inputs, tokens))
        for run in runs:
            row, size = rows_of(run)[number], run["options"]["size"]
            penalty, largest = equations.tuple_penalty(tags.split(";"), size, run["options"]["pairs"])
            caption, value = plain_decoding.search(prompt, log_probs, penalty, 0.9, "paper")
            expected = {
                "penalty": pytest.approx(value, abs=1e-9),
                "pairs_used": largest > 1,
                "tuples_used": largest == size,
            }
            assert (row["value"], {name: row["stats"][name] for name in expected}) == (caption, expected)


@pytest.mark.parametrize(("unnamed", "size"), [(3, 2), (9, 2), (9, 3), (None, 2)])
def test_guidance_says_how_many_tags_have_no_name(squares, vectors, capfd, unnamed, size):
    (squares / "cui_mapping.csv").unlink()
    lost = list(miniature.NAMES)[:8][:unnamed]
    if unnamed:
        names = miniature.NAMES | dict.fromkeys(list(miniature.NAMES)[:unnamed], "Name nicht gefunden")
        miniature.write_table(squares / "cui_names.csv", ["CUI", "Name"], names.items())
    plain, run = guided("tuples_dmm", alpha=[0, 0.9], size=size)
    message = capfd.readouterr().err
    assert f"{len(lost)} of the 8 training concepts have no name" in message
    tags = [row.split(";") for row in read_table(squares / "dev_concepts.csv").values()]
    assert run["stats"]["tags_lost"] == pytest.approx(fmean(len({*row} & {*lost}) for row in tags))
    assert ("not guided at all" in message) == (values_of(run) == values_of(plain)) == (len(lost) == 8)


def test_a_run_is_the_same_alone_in_a_sweep_and_at_any_batch_size(vectors, tmp_path):
    sweep = guided("tuples_dmm", alpha=[0.1, 0.6], pairs=["all", "rare"], scoring=["paper", "cumulative"], frequent=2)
    for size, run in enumerate(sweep, 1):
        options = {name: run["options"][name] for name in ("alpha", "pairs", "scoring", "frequent")}
        [alone] = guided("tuples_dmm", home=tmp_path / "alone", batch_size=size, **options)
        assert alone["run"] == run["run"]
        for ours, theirs in zip(rows_of(run), rows_of(alone, tmp_path / "alone"), strict=True):
            assert (ours["value"], ours.get("alternatives")) == (theirs["value"], theirs.get("alternatives"))


def test_a_sweep_encodes_each_image_once(vectors, monkeypatch):
    calls = []
    hook = language_model("t5")[0].encoder.register_forward_hook(lambda *call: calls.append(len(call[2][0])))
    runs = guided("tuples_dmm", alpha=[0.1, 0.2, 0.3], pairs=["all", "rare"])
    hook.remove()
    assert (len(runs), sum(calls)) == (6, miniature.SIZES["dev"])


@pytest.mark.parametrize("system", ["dmmcs", "tuples_dmm"])
@pytest.mark.parametrize("scoring", ["paper", "cumulative"])
def test_a_large_alpha_lowers_the_penalty(vectors, system, scoring):
    plain, pushed = guided(system, alpha=[0, 0.95], scoring=scoring)
    assert pushed["stats"]["penalty"] < 0.7 * plain["stats"]["penalty"]
    assert pushed["stats"]["penalty"] == pytest.approx(fmean(row["stats"]["penalty"] for row in rows_of(pushed)))


def test_alpha_auto_is_the_best_on_valid(vectors):
    [tuned] = guided("dmmcs", alpha="auto")
    on_valid = guided("dmmcs", alpha=[0, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9], split="valid")
    best = max(on_valid, key=lambda run: run["scores"]["rouge1"])["options"]["alpha"]
    assert tuned["stats"]["alpha"] == pytest.approx(best) and best > 0
    assert values_of(tuned) == values_of(guided("dmmcs", alpha=best)[0])


@pytest.mark.parametrize("form", ["word2vec", "fasttext"])
def test_binary_word_vectors_give_what_their_text_form_gives(vectors, form):
    from gensim.models import FastText
    from gensim.models.fasttext import save_facebook_model

    model = FastText([miniature.vocabulary()], vector_size=6, min_count=1, bucket=50, epochs=1, workers=1)
    model.wv.save_word2vec_format("words.vec")
    if form == "fasttext":
        save_facebook_model(model, "words.bin")
    else:
        model.wv.save_word2vec_format("words.bin", binary=True)
    text, binary = harness.evaluate(
        "dmmcs(captioner=toy, tags=gold, alpha=0.9)", plugin=Toy, vectors=["words.vec", "words.bin"]
    )
    assert values_of(text) == values_of(binary)
    assert text["stats"]["penalty"] == pytest.approx(binary["stats"]["penalty"], abs=1e-5)


def test_what_cannot_be_guided_is_refused_before_any_fitting(squares, vectors, cli):
    arguments = "eval", "--system", "dmmcs", "--tags", "gold", "--vectors", "words.vec"
    assert "cannot be guided" in cli(*arguments, "--captioner", "constant", status=2).err
    assert "below 1" in cli(*arguments, "--alpha", "1", "--scoring", "cumulative", status=2).err
    assert not miniature.model_folders()
