"""Chat models that reason, that end a turn with a token of their own, and that see a study's several images."""

import json
import shutil
from pathlib import Path

import miniature
import miniature_vlms
import pytest
import torch
import transformers as hf
from miniature import model_folders, values_of
from mock_endpoint import serving
from PIL import Image

import harness
from harness.data.files.thinking import decode_answer
from harness.execution.job import Job
from harness.execution.settings import Settings
from harness.systems.models.chat import Chat

GREEDY = {"beams": 1, "min_tokens": 0, "max_tokens": 6, "prompt": "the lung"}
TURNS = "{% for turn in messages %}{{ turn.role }}:{{ THOUGHT if turn.role == 'assistant' }}"
TURNS += "{{ turn.content }}</s>{% endfor %}"
EMPTY = "<think>\n\n</think>\n\n"


@pytest.mark.parametrize(
    ("thought", "opening", "wanted"),
    [
        ("", "", ""),
        ("", "<think>\n", EMPTY),
        (EMPTY, "<think>\n", EMPTY),
        ("<think></think>\n", "", "<think></think>\n"),
        ("", "{{ '<none>' if enable_thinking is false }}", "<none>"),
    ],
)
def test_a_template_is_made_to_answer_at_once(thought, opening, wanted):
    tokenizer = miniature.word_piece_tokenizer()
    asking = "{% if add_generation_prompt %}assistant:" + opening + "{% endif %}\n"
    tokenizer.chat_template = TURNS.replace("THOUGHT", json.dumps(thought)) + asking
    assert Chat(tokenizer).would_think == bool(wanted)
    asked = tokenizer.apply_chat_template(
        [{"role": "user", "content": "a"}], tokenize=False, add_generation_prompt=True
    )
    assert asked == f"user:a</s>assistant:{wanted}"


def test_thinking_is_dropped_from_what_a_model_wrote_even_between_special_tokens():
    tokenizer = miniature_vlms.tokenizer_with(opens="<think>", closes="</think>")
    for text, answer in [("<think> a brain</think> the lung</s>", "the lung"), ("<think> a brain", None), ("</s>", "")]:
        assert decode_answer(tokenizer, tokenizer.encode(text)) == answer


def corrections(expression):
    with Job(Settings(data="squares")) as job:
        return {node.cls.name: node.corrections for node in job.planner.resolve(expression).lineage if node.corrections}


@pytest.fixture
def talkative(squares):
    """Saves a model whose template ends a turn with `end`, and opens an answer with `opening`."""

    def save(folder, end="</s>", opening=""):
        torch.manual_seed(0)
        model, processor = miniature_vlms.smolvlm(turn_token="<turn>")
        processor.chat_template = processor.chat_template.replace("</s>", end).replace(
            "'shows' if", f"'shows{opening}' if"
        )
        for each in (model, processor):
            each.save_pretrained(folder)
        return processor.tokenizer

    return save


def test_a_caption_stops_at_the_templates_end_of_turn(talkative):
    turn = talkative("plain").turn_token_id
    talkative("own", end="<turn>")

    def says_turn_third(module, given, output):
        if hasattr(output, "logits"):
            steps.append(1)
            output.logits[..., turn] += 100 * (len(steps) == 3)
            output.logits[..., 1] -= 100

    for folder, count in (("plain", 6), ("own", 3)):
        steps = []
        with torch.nn.modules.module.register_module_forward_hook(says_turn_third):
            harness.evaluate("vlm", model=folder, limit=1, tiling=False, **GREEDY)
        assert len(steps) == count


def test_only_what_was_wrong_gets_another_key(talkative):
    talkative("plain")
    talkative("own", end="<turn>")
    talkative("thinks", opening="<think>")
    for options in ("", "epochs=1", "precision=bf16", "precision=bf16, epochs=1, lora=0", "four_bit=true, epochs=1"):
        assert corrections(f"vlm(model=plain, {options or 'epochs=0'})") == {}
    assert corrections("vlm(model=plain, precision=bf16, epochs=1)") == {"vlm": ["lora-in-half-precision"]}
    assert corrections("vlm(model=own, epochs=1)") == {"vlm": ["end-of-turn"]}
    assert corrections("vlm(model=thinks, epochs=1)") == {"vlm": ["thinking"], "vlm_model": ["thinking"]}


def test_a_local_fuser_is_asked_without_thinking_and_stops_at_the_end_of_its_turn(squares):
    tokenizer = miniature_vlms.tokenizer_with(turn_token="<turn>", opens="<think>", closes="</think>")
    tokenizer.chat_template = (
        TURNS.replace("THOUGHT", "''").replace("</s>", "<turn>") + "{{ '<think>' if add_generation_prompt }}"
    )
    tokenizer.save_pretrained("fuser")
    hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=len(tokenizer), **miniature_vlms.TEXT)).save_pretrained("fuser")
    expression = "fuse(constant, constant, base=fuser)"
    assert corrections(expression) == {"fuse": ["end-of-turn", "thinking"]}
    with Job(Settings(data="squares")) as job:
        node = job.planner.resolve(expression)
        job.runner.fit(node)
        inputs = job.runner.loaded(node).prompt(job.split("captions").images[:1]).inputs
    assert inputs["eos_token_id"] == [1, tokenizer.turn_token_id] and tokenizer.closes_id in inputs["input_ids"][0]


@pytest.fixture
def studies(squares):
    """Of one, two and three images, the second of another shape. Gives the images of each test study."""
    files = sorted((squares / "train").iterdir())
    Path("studies/images").mkdir(parents=True)
    parts = {}
    for split in ("train", "val", "test"):
        parts[split] = []
        for count in (2, 1, 3):
            paths = [Path(shutil.copy(files.pop(), "studies/images")) for _ in range(count)]
            for path in paths[1:2]:
                Image.open(path).resize((20, 44)).save(path)
            names = [path.name for path in paths]
            parts[split].append(
                {"id": f"{split}{len(parts[split])}", "report": "the lung shows a cyst", "image_path": names}
            )
    Path("studies/annotation.json").write_text(json.dumps(parts))
    return [[Image.open(Path("studies/images", name)) for name in study["image_path"]] for study in parts["test"]]


@pytest.mark.parametrize("family", ["smolvlm", "qwen", "gemma", "blip"])
def test_a_chat_model_sees_all_images_of_a_study_and_another_the_first(studies, family, capfd):
    from peft import PeftModel

    folder = miniature_vlms.save(family, Path(family))
    [run] = harness.evaluate("vlm", model=family, data="studies", split="test", epochs=1, metrics="rouge1", **GREEDY)
    assert ("only the first image" in capfd.readouterr().err) == (family == "blip")
    [fitted] = model_folders("vlm_model")
    model = PeftModel.from_pretrained(
        hf.AutoModelForImageTextToText.from_pretrained(folder), next(fitted.rglob("adapter"))
    )
    model, processor, expected = model.merge_and_unload(), hf.AutoProcessor.from_pretrained(folder), []
    for views in studies:
        content = [*({"type": "image", "image": view} for view in views), {"type": "text", "text": "the lung"}]
        if family == "blip":
            inputs = processor(views[0], "the lung", return_tensors="pt")
        else:
            settings = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
            inputs = processor.apply_chat_template([{"role": "user", "content": content}], **settings)
        tokens = model.generate(**inputs, max_new_tokens=6)[0, inputs.input_ids.shape[1] - (family == "blip") :]
        expected.append(processor.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip())
    assert values_of(run) == expected and (len(set(expected)) > 1 or family == "blip")


def test_a_served_model_is_sent_all_images_of_a_study(studies, capfd):
    with serving(lambda request: str([image.size for image in request.images])) as server:
        [run] = harness.evaluate("served", url=server.url, model="m", data="studies", split="test", metrics="rouge1")
    assert values_of(run) == [str([view.size for view in views]) for views in studies]
    assert "first image" not in capfd.readouterr().err
