"""`served` and `fuse`, against a mock server, a real one and small local models."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import miniature
import pytest
import torch
import transformers as hf
from miniature import read_table, rows_of, values_of
from mock_endpoint import completion, serving
from PIL import Image

import harness

KEY = "sk-synthetic-0123456789"
GIVEN_KEY = ["--key-variable", "OPENAI_API_KEY"]


def pixels_of(data, split="dev"):
    return [Image.open(path).tobytes() for path in sorted((data / split).iterdir())]


@pytest.fixture
def server(squares):
    """Captions a dev or train image with its number, which `server.number` gives."""
    numbers = {pixels: at for split in ("dev", "train") for at, pixels in enumerate(pixels_of(squares, split))}
    with serving(lambda request: f" Image\n{server.number(request)}. ") as server:
        server.number = lambda request: numbers.get(request.images[0].tobytes())
        yield server


def served(server, **options):
    return harness.spec("served", url=server.url, model="m", **options)


def captions(count):
    return [f"Image {number}." for number in range(count)]


def test_each_image_is_sent_once_and_the_key_is_kept_nowhere(server, cli):
    os.environ["OPENAI_API_KEY"] = KEY
    first = cli("eval", "--system", "served", "--url", server.url, "--model", "m", *GIVEN_KEY, "--json")
    assert values_of(first.json[0]) == captions(10) and "They leave this machine" in first.err
    assert {request.key for request in server.requests} == {KEY}
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in first.out + first.err
    cli("runs", "remove", first.json[0]["run"])
    cli("cache", "prune", "--models")
    del os.environ["OPENAI_API_KEY"]
    assert values_of(harness.evaluate(served(server), batch_size=3)[0]) == captions(10) and len(server.requests) == 10


@pytest.mark.parametrize("system", ["served(model=m)", "fuse(constant, constant, model=m)"])
def test_there_is_no_default_url_and_none_with_a_password(server, cli, system):
    assert "url" in cli("eval", "--system", system, status=2).err
    refused = cli("eval", "--system", system, "--url", server.url.replace("//", "//me:SECRET@"), status=2)
    assert "no user name, password or query" in refused.err and "SECRET" not in refused.err + refused.out
    assert not server.requests


def test_the_request_has_the_context_and_the_options(small_systems, small_models, server):
    neighbours = harness.spec("knn", encoder=small_models / "resnet", image_size=32)
    context = {"prompt": "{tags} | {examples}", "tags": "frequent(k=1)", "examples": 1, "neighbours": neighbours}
    extra = '{"max_tokens": null, "max_completion_tokens": 7}'
    server.answer = lambda request: request.text
    [run] = harness.evaluate(served(server, **context, image_size=18, system_prompt="Be brief.", extra=extra))
    tag = miniature.NAMES[values_of(harness.evaluate("frequent(k=1)")[0])[0][0]]
    nearest = values_of(harness.evaluate("nearest", tagger=neighbours)[0])
    assert values_of(run) == [f"{tag} | - {caption}" for caption in nearest]
    body = dict(server.requests[0].body)
    assert body.pop("messages")[0] == {"role": "system", "content": "Be brief."}
    assert body == {"model": "m", "temperature": 0, "max_completion_tokens": 7}
    assert {request.images[0].size for request in server.requests} == {(18, 18)}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion(None, refusal="I cannot."), r"refused \('I cannot.'\).* fallback=constant"),
        (completion(""), "empty.* fallback=constant"),
        (completion("A che", "abort"), "broke its reply off.* fallback=constant"),
        (completion("<think>It may be", "length"), "cut short.* Raise max_tokens"),
    ],
)
def test_a_reply_without_a_caption_stops_the_run_or_falls_back(server, reply, message):
    special = {2: completion("<think>So.</think> A che", "length"), 4: reply}
    server.answer = lambda request: special.get(server.number(request), "A lung.")
    with pytest.raises(harness.HarnessError, match=f"no caption for dev_004: .*{message}"):
        harness.evaluate(served(server))
    [run], [constant] = harness.evaluate(served(server, fallback="constant")), harness.evaluate("constant")
    assert values_of(run) == ["A lung."] * 2 + ["A che", "A lung.", values_of(constant)[0]] + ["A lung."] * 5
    assert [row["stats"]["fallback"] for row in rows_of(run)] == [at == 4 for at in range(10)]
    assert run["stats"]["cut"] == pytest.approx(0.2 if "cut" in message else 0.1)
    assert run["stats"]["refused"] == pytest.approx(0.1 * ("refused" in message))
    assert len(server.requests) == {"empty": 11, "broke": 15}.get(message[:5], 10)


def test_an_over_long_reply_is_cut_and_counted(server):
    server.answer = lambda request: "lung " * 5000
    [run] = harness.evaluate(served(server), limit=1)
    assert values_of(run) == [("lung " * 4000).strip()] and run["stats"]["cut"] == 1


def test_it_survives_rate_limits_timeouts_and_a_kill(server):
    attempts, paid, lock = Counter(), Counter(), threading.Lock()
    halfway, released = threading.Semaphore(0), threading.Event()
    was_slow = threading.Event()

    def answer(request):
        with lock:
            number = server.number(request)
            attempts[number] += 1
            if attempts[number] == 1 and number % 3 == 0:
                return [429, 503][number % 2], {}
            is_held = paid.total() >= 24 and not released.is_set()
            paid[number] += 1
        if is_held:
            halfway.release()
            released.wait(60)
        return f"Image {number}."

    server.answer = answer
    process = miniature.start("eval", "--system", served(server), "--split", "train", HARNESS_REQUESTS=4)
    try:
        assert all(halfway.acquire(timeout=120) for _ in range(4))
    finally:
        process.kill()
        process.communicate()
        released.set()
    assert len(list(Path("home/replies").rglob("*.json"))) == 24 and paid.total() == 28

    def slow_at_first(request):
        if server.number(request) == 47 and not was_slow.is_set():
            was_slow.set()
            time.sleep(3)
            return 500, {}
        return answer(request)

    server.answer = slow_at_first
    os.environ["HARNESS_TIMEOUT"] = "2"
    assert values_of(harness.evaluate(served(server), split="train")[0]) == captions(48)
    assert Counter(paid.values()) == {1: 44, 2: 4}


def test_a_server_that_is_silent_or_gone_is_named(server):
    os.environ |= {"HARNESS_TIMEOUT": "0.05", "HARNESS_RETRIES": "0"}
    released = threading.Event()
    server.answer = lambda request: released.wait(60) and "late"
    with pytest.raises(harness.HarnessError, match=f"{server.url} did not answer.* HARNESS_TIMEOUT"):
        harness.evaluate(served(server))
    released.set()
    server.shutdown()
    server.server_close()
    with pytest.raises(harness.HarnessError, match=f"{server.url} could not be reached"):
        harness.evaluate(served(server))


def test_transformers_serve_gives_the_models_own_captions(small_systems, small_models, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    model, command = small_models / "llava", [Path(sys.executable).with_name("transformers"), "serve"]
    arguments = [model, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as real:
        try:
            assert any("running on" in line for line in real.stdout)
            [run] = harness.evaluate(
                "served", url=f"http://127.0.0.1:{port}/v1", model=model, prompt="lung", max_tokens=6
            )
        finally:
            real.kill()
    processor, expected = hf.AutoProcessor.from_pretrained(model), []
    network = hf.AutoModelForImageTextToText.from_pretrained(model)
    for path in sorted((small_systems / "dev").iterdir()):
        inputs = processor(Image.open(path), "<image> lung shows", return_tensors="pt")
        tokens = network.generate(**inputs, max_new_tokens=6)[0, inputs.input_ids.shape[1] :]
        expected.append(" ".join(processor.decode(tokens, skip_special_tokens=True).split()))
    assert values_of(run) == expected and len(set(expected)) > 1 and run["stats"]["cut"] > 0


@pytest.fixture
def drafts(squares):
    """Two run files, and what a prompt holds of them. The second is empty for the first image."""
    first = read_table(squares / "dev_captions.csv")
    second = {name: "large cyst " * at for at, name in enumerate(first)}
    for name, table in (("first.csv", first), ("second.csv", second)):
        miniature.write_table(name, ["ID", "Caption"], table.items())
    pairs = zip(first.values(), second.values(), strict=True)
    return ["\n".join("- " + " ".join(draft.split()[:6]) for draft in pair if draft) for pair in pairs]


def test_a_served_fuser_gets_the_drafts_and_no_image(server, drafts):
    server.answer = lambda request: f"{len(request.images)} {request.text}"
    system = f"fuse(first.csv, second.csv, url={server.url}, model=m, draft_words=6, prompt=Merge.)"
    assert values_of(harness.evaluate(system)[0]) == [" ".join(f"0 {text} Merge.".split()) for text in drafts]


@pytest.mark.parametrize("kind", ["seq2seq", "chat", "plain"])
def test_a_local_fuser_writes_what_transformers_writes(small_models, drafts, kind):
    torch.manual_seed(0)
    tokenizer = miniature.word_piece_tokenizer()
    small = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4}
    config = hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=1, initializer_range=0.3, **small)
    model = (
        miniature.t5(len(tokenizer), initializer_factor=3.0) if kind == "seq2seq" else hf.LlamaForCausalLM(config)
    ).eval()
    if kind == "chat":
        tokenizer.chat_template = "{% for message in messages %}{{ message.content }} with {% endfor %}shows"
        tokenizer.pad_token = None
    model.save_pretrained("fuser")
    tokenizer.save_pretrained("fuser")
    expected = []
    for text in drafts:
        whole = f"brain with a {text} lung with shows" if kind == "chat" else f"brain\na {text} lung"
        tokens = tokenizer(whole, add_special_tokens=kind != "chat", return_tensors="pt").input_ids
        written = model.generate(tokens, min_new_tokens=5, max_new_tokens=8)[0, tokens.shape[1] * (kind != "seq2seq") :]
        expected.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    options = {"prompt": "a {drafts} lung", "system_prompt": "brain", "max_tokens": 8, "draft_words": 6}
    [run] = harness.evaluate("fuse(first.csv, second.csv, base=fuser)", **options)
    assert values_of(run) == expected and len(set(expected)) > 1


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("model=owner/name", "base=CHECKPOINT for a local model"),
        ("base=squares, fallback=constant", "fallback has no effect on a local model"),
        ("url={url}, model=m, beams=3", "beams has no effect on a served model"),
        ("url={url}, model=m, extra=seed", "JSON object"),
        ("base=squares", "did not load as a language model"),
    ],
)
def test_a_fuser_that_cannot_work_is_refused(server, options, remedy):
    with pytest.raises(harness.InputError, match=remedy):
        harness.evaluate(f"fuse(constant, constant, {options.format(url=server.url)})")
