"""Predictions as tools write them: nested, from a batch, without ids, or in memory."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_files import table, write
from test_gold_files import GOLD, IDS, MINE, SCORE, as_csv, as_json, as_json_lines, scored

import harness
from harness import InputError
from harness.data.files import read_labels
from harness.data.files.tables.columns import RunColumns


@pytest.fixture(autouse=True)
def gold(isolated):
    Path("harness.toml").write_text('metrics = "rouge1,f1"\nprotocol = "quick"\n')
    return as_csv({"ID": IDS, "Caption": GOLD})


def chat(text, ending="stop"):
    message = {"role": "assistant", "content": text, "reasoning_content": "Let me look."}
    return {"id": "chat-1", "choices": [{"index": 0, "message": message, "finish_reason": ending}]}


def responses(text):
    thinking = {"id": "rs_1", "type": "reasoning", "content": [{"type": "reasoning_text", "text": "Let me look."}]}
    message = {"id": "msg_1", "type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"id": "resp_1", "status": "completed", "error": None, "output": [thinking, message]}


def batch(replies, errors=(None,) * 4):
    columns = {"id": [f"batch_req_{number}" for number in range(4)], "custom_id": IDS}
    return as_json_lines(columns | {"response": replies, "error": errors}, "batch")


def answered(body, status=200):
    return {"status_code": status, "request_id": "r", "body": body}


@pytest.mark.parametrize(
    "reply",
    [
        lambda text: answered(chat(text)),
        lambda text: answered(chat([{"type": "text", "text": text}])),
        lambda text: answered(responses(text)),
        lambda text: answered(chat(text), 200.0),  # as pandas writes a column with gaps
        lambda text: answered({"choices": [{"text": text}]}),
        chat,
    ],
)
def test_a_batch_needs_no_flags(gold, reply):
    assert scored(gold, batch(list(map(reply, MINE)))) == SCORE


@pytest.mark.parametrize(
    ("reply", "error", "reason"),
    [
        (None, {"code": "batch_expired", "message": "It ran too long."}, "It ran too long."),
        (answered({"error": {"message": "The image is too large."}}, 400), None, "The image is too large."),
        (answered(None, 500), None, "status 500"),
        (answered(chat("left knee", "content_filter")), None, "ended in content_filter"),
        (answered(chat(None, "length")), None, "no text in the reply, which ended in length"),
        (answered({"status": "incomplete", "output": []}), None, "no text in the reply"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--column", "response.body.choices.0.message.content"]])
def test_a_failed_request_is_a_missing_prediction_with_its_reason(cli, gold, reply, error, reason, flags):
    replies = [answered(chat(text)) for text in MINE]
    path = batch([*replies[:2], reply, replies[3]], [None, None, error, None])
    message = cli("score", path, "--gold", gold, *flags, status=2).err
    assert "line 3: a failed request" in message and reason in message and "missing: img_3" in message
    [run] = cli("score", path, "--gold", gold, *flags, "--allow-missing", "--json").json
    assert run["partial"] and run["scores"] == {"rouge1": pytest.approx(SCORE - 1 / 4)}


def test_a_request_that_was_sent_again_counts_once(gold):
    failed = batch([None] * 4, [{"message": "Rate limit."}] * 4).read_text()
    with pytest.raises(InputError, match="no rows with a value"):
        scored(gold, "batch.jsonl")
    assert scored(gold, write(failed + batch(list(map(chat, MINE))).read_text())) == SCORE


def anthropic(text, ending="end_turn"):
    content = [{"type": "thinking", "thinking": "Let me look."}, {"type": "text", "text": text}]
    return {"type": "succeeded", "message": {"role": "assistant", "content": content, "stop_reason": ending}}


def gemini(text, ending="STOP"):
    parts = [{"text": "Let me look.", "thought": True}, {"text": text}]
    return {"candidates": [{"content": {"parts": parts, "role": "model"}, "finishReason": ending}]}


def replies(texts, cut, make, *endings):
    return [make(text, *(endings if number == cut else ())) for number, text in enumerate(texts)]


def ended(cut):
    return ["length" if number == cut else "stop" for number in range(4)]


REPLIES = {
    "openai": lambda texts, cut: batch(replies(texts, cut, chat, "length")),
    "anthropic": lambda texts, cut: as_json_lines(
        {"custom_id": IDS, "result": replies(texts, cut, anthropic, "max_tokens")}, "run"
    ),
    "gemini": lambda texts, cut: as_json_lines(
        {"key": IDS, "response": replies(texts, cut, gemini, "MAX_TOKENS")}, "run"
    ),
    "a table": lambda texts, cut: as_csv({"id": IDS, "text": texts, "finish_reason": ended(cut)}, "run"),
    "a nested reply": lambda texts, cut: as_json({"id": IDS, "output": replies(texts, cut, chat, "length")}, "run"),
}


@pytest.mark.parametrize("form", REPLIES)
def test_replies_that_were_cut_short_are_counted_and_an_empty_one_has_failed(gold, capfd, form):
    assert scored(gold, REPLIES[form](MINE, None)) == SCORE and "cut short" not in capfd.readouterr().err
    assert scored(gold, REPLIES[form](MINE, 1)) == SCORE and "1 of the 4 replies" in capfd.readouterr().err
    for cut in (None, 1):
        with pytest.raises(InputError, match="missing: img_2"):
            scored(gold, REPLIES[form]([MINE[0], " ", *MINE[2:]], cut))


@pytest.mark.parametrize("form", ["openai", "a table"])
@pytest.mark.parametrize(
    "thought", ["<think>\nA cyst?\n</think>\n\n{}", "<unused94>thought\nA cyst?<unused95>{}", "A cyst?</think>{}"]
)
def test_thinking_is_dropped_and_counted(gold, capfd, form, thought):
    texts = [*map(thought.format, MINE[:3]), MINE[3]]
    path = REPLIES[form](texts, None)
    assert scored(gold, path) == SCORE and "dropped from 3 of the 4" in capfd.readouterr().err
    assert list(read_labels(path, None, RunColumns(keep_thinking=True)).values.values()) == texts
    with pytest.raises(InputError, match="missing: img_1"):
        scored(gold, REPLIES[form](["<think>A cyst? Or", *MINE[1:]], None))


TURNS = [[{"role": "user", "content": "Describe it."}, {"role": "assistant", "content": text}] for text in MINE]


@pytest.mark.parametrize("image", [str, lambda path: {"bytes": None, "path": path}])
@pytest.mark.parametrize("views", [1, 2])
def test_ms_swift_needs_no_flags(gold, image, views):
    images = [[image(f"/data/{key}.png"), image("/data/side.png")][:views] for key in IDS]
    path = as_json_lines(
        {"response": MINE, "labels": GOLD, "logprobs": [None] * 4, "images": images, "messages": TURNS}
    )
    assert scored(gold, path) == SCORE and scored(path, path) == SCORE


def test_a_caption_beside_the_raw_reply_is_the_prediction(gold):
    path = as_json_lines({"id": IDS, "response": list(map(chat, GOLD)), "messages": TURNS, "caption": MINE})
    assert scored(gold, path) == SCORE


def test_llama_factory_is_paired_by_line_only_when_asked(cli, gold):
    path = as_json_lines({"prompt": ["Describe it."] * 4, "predict": MINE, "label": GOLD}, "generated")
    assert "--by-line" in cli("score", path, "--gold", gold, status=2).err
    assert scored(gold, path, by_line=True) == SCORE and scored(path, path, by_line=True) == SCORE


@pytest.mark.parametrize("save", [as_json, as_json_lines])
@pytest.mark.parametrize("column", ["turns.1.content", "turns[-1].content"])
def test_a_path_reaches_into_nested_values(gold, save, column):
    path = save({"about": [{"key": key} for key in IDS], "turns": TURNS}, "nested")
    assert scored(gold, path, id_column="about.key", column=column) == SCORE
    assert scored(gold, path, id_column="about.key", column="turns") == SCORE
    with pytest.raises(InputError, match=r"text at about\.key\. Give --column the path"):
        scored(gold, path, id_column="about.key", column="about")
    with pytest.raises(InputError, match=r"--column turns\.2\.content must name"):
        scored(gold, path, id_column="about.key", column="turns.2.content")


WITHOUT_IDS = {
    "lines": lambda texts: "\n".join(texts) + "\n\n",
    "one column": lambda texts: table([text] for text in texts),
    "a header": lambda texts: table([text] for text in ["report", *texts]),
    "the header of pandas": lambda texts: table([text] for text in ["0", *texts]),
    "with scores": lambda texts: table([("score", "caption"), *((0.5, text) for text in texts)]),
    "json list": json.dumps,
    "json lists": lambda texts: json.dumps([[text] for text in texts]),
    "json column": lambda texts: json.dumps({"captions": texts}),
    "json lines": lambda texts: "".join(json.dumps({"caption": text}) + "\n" for text in texts),
}


@pytest.mark.parametrize("form", WITHOUT_IDS)
def test_rows_without_ids_are_paired_by_position(gold, form):
    mine = ["chest, scan, clear", "", 'left knee "intact"', "brain"]
    run, lines = (write(WITHOUT_IDS[form](texts), name) for texts, name in [(mine, "run.txt"), (GOLD, "gold.txt")])
    assert scored(gold, run, by_line=True) == SCORE and scored(lines, run, by_line=True) == SCORE
    for files in [(gold, run), (lines, run)]:
        with pytest.raises(InputError):
            scored(*files)
    with pytest.raises(InputError, match="has 5 rows, and the gold has 4"):
        scored(gold, write(WITHOUT_IDS[form]([*mine, "one more"]), "long.txt"), by_line=True, allow_missing=True)


def test_concepts_and_a_limit_by_line():
    gold, run = write("C1;C2\nC3\nC4\n", "gold.txt"), write("C1;C2\n\n", "run.txt")
    assert scored(gold, run, by_line=True, limit=2) == 1 / 2
    with pytest.raises(InputError, match="and the gold has 3"):
        scored(gold, run, by_line=True)


def test_by_line_never_overrides_the_golds_own_ids(gold):
    assert scored(gold, as_csv({"id": range(4), "Caption": MINE}, "run"), by_line=True) == SCORE
    with pytest.raises(InputError, match="in another order"):
        scored(gold, as_csv({"id": IDS[::-1], "Caption": MINE[::-1]}, "run"), by_line=True)


def test_a_submission_by_line_follows_the_split(cli):
    Path("data").mkdir()
    as_csv({"ID": IDS, "Caption": GOLD}, "data/valid_captions")
    cli("submit", write("\n".join(MINE)), "--by-line", "--data", "data", "--split", "valid", "--out", "sent.csv")
    assert Path("sent.csv").read_text() == table([("ID", "Caption"), *zip(IDS, MINE, strict=True)])


@pytest.mark.parametrize("marked", ["startseq {} endseq", "<start> {} <end>", "<SOS> {}", "{} [EOS]", "sostok {}"])
def test_sequence_markers_are_pointed_out(cli, capfd, gold, marked):
    texts = list(map(marked.format, MINE))
    path = as_csv({"ID": IDS, "Caption": texts}, "marked")
    assert "is left in the caption" in cli("score", path, "--gold", gold).err
    assert "is left in the gold" in cli("score", gold, "--gold", path).err
    harness.score_texts(texts, GOLD)
    assert "special token" in capfd.readouterr().err


def test_a_data_frame_is_refused_and_its_column_is_scored():
    run, gold = (pd.DataFrame({"Caption": texts}, index=IDS) for texts in (MINE, GOLD))
    with pytest.raises(InputError, match=r"candidates is a DataFrame\. Give one of its columns"):
        harness.score_texts(run, gold)
    with pytest.raises(InputError, match="one index in two orders"):
        harness.score_texts(run["Caption"][::-1], gold["Caption"])
    for references in (gold["Caption"], gold.to_numpy(), np.array(GOLD)):
        assert harness.score_texts(run["Caption"], references) == {"rouge1": pytest.approx(SCORE)}


def test_a_tokenized_reference_is_not_taken_for_several():
    with pytest.raises(InputError, match="single words"):
        harness.score_texts(["no mass"], [["no", "mass", "is", "seen", "here", "."]])


def test_score_texts_follows_edits_of_a_plugin_and_of_its_modules():
    source = """import harness, weight_of_edited
class Edited(harness.Metric):
    name = "edited"
    def score(self, candidates, references):
        return [self.shared.setdefault("edited", {} * weight_of_edited.WEIGHT)] * len(candidates)
"""
    for value, weight in [(1, 2), (3, 2), (3, 5)]:
        write(f"WEIGHT = {weight}", "weight_of_edited.py")
        plugin = write(source.format(value), "edited.py")
        assert harness.score_texts(["a"], ["a"], "edited", plugin=plugin) == {"edited": value * weight}
