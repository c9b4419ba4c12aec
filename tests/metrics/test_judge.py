import json
import math

import pytest
from metric_support import score, settings, write_dataset
from mock_endpoint import completion, serving

import harness

ERROR = {"kind": "wrong_location", "what": "left for right"}
VERDICT = json.dumps({"correct": ["CT", "chest", "mass"], "errors": [ERROR]})
UNUSABLE = {
    "refusal": completion(None, refusal="I cannot help with that."),
    "cut": completion(VERDICT, finish_reason="length"),
    "empty": "",
    "prose": "I am sorry, but I cannot judge medical text.",
    "half": '{"errors": []}',
    "count": '{"correct": 3, "errors": 0}',
    "none": '{"correct": [], "errors": ["none"]}',
    "twice": VERDICT + VERDICT,
    "thought": f"<think>{VERDICT}</think>",
    "unfinished thought": f"<think>Perhaps {VERDICT}",
    "deep": '{"correct":' + "[" * 5000 + "}",
}


def answer(request):
    candidate = json.loads(request.text)["candidate"]
    usable = {
        "fenced": f"<think>{{hm}}</think>Here it is:\n```json\n{VERDICT}\n```",
        "wrong": json.dumps({"correct": [], "errors": [ERROR]}),
        "right": '{"correct": ["CT"], "errors": []}',
        "echo": request.body["messages"][0]["content"],
    }
    return (UNUSABLE | usable).get(candidate, VERDICT)


def judge(cli, server, dataset, status=0, **options):
    flags = settings("judge", **{"url": server.url, "model": "small"} | options)
    return score(cli, dataset, "--metrics", "judge", *flags, status=status)


def stored(tmp_path):
    [file] = tmp_path.glob("home/runs/*/scores.json")
    return [each["scores"]["judge"] for each in json.loads(file.read_text())["evaluations"]], file.parent


def test_verdicts_are_scored_stored_and_paid_for_once(cli, tmp_path):
    sides = ["a mass", "a mass", "fenced", "wrong", "right", " ", ""], ["a lung"] * 6 + [""]
    with serving(answer) as server:
        scored = judge(cli, server, write_dataset(*sides))
        assert scored["judge"] == [0.75, 0.75, 0.75, 0, 1, 0, 1]
        assert "Unofficial and unvalidated" in scored.err and "model-labelled" in scored.err
        [record], folder = stored(tmp_path)
        first = json.loads((folder / record["details"]["file"]).read_text().splitlines()[0])
        assert (first["reply"], first["errors"], first["labels"]) == (VERDICT, [ERROR], "model-labelled")
        assert judge(cli, server, write_dataset(*sides)).totals == scored.totals
        assert len(server.requests) == 4


def test_an_unusable_reply_leaves_its_image_out_and_is_never_a_score(cli):
    candidates = ["a mass", "echo", *UNUSABLE]
    with serving(answer) as server:
        scored = judge(cli, server, write_dataset(candidates, ["a lung"] * len(candidates)))
        assert scored.totals == {"judge": 0.75} and all(map(math.isnan, scored["judge"][1:]))
        assert f"leaves out {len(candidates) - 1} of the {len(candidates)} images" in scored.err
        failed = judge(cli, server, write_dataset(["prose", ""], ["a lung", "a lung"]), status=1)
        assert "No reply of small could be used" in failed.err and "I am sorry" in failed.err


def test_the_model_the_prompt_and_the_address_make_the_board(cli, tmp_path):
    dataset = write_dataset(["a mass"], ["a lung"])
    with serving(answer) as server, serving(lambda request: '{"correct": [], "errors": []}') as other:
        judge(cli, server, dataset)
        assert judge(cli, other, dataset).totals == {"judge": 1}
        judge(cli, server, dataset, url=f"{server.url}/")
        assert len(stored(tmp_path)[0]) == 2
        judge(cli, server, dataset, model="large")
        judge(cli, server, dataset, prompt="Be strict.\nVery strict.")
        assert server.requests[-1].body["messages"][0]["content"].startswith("Be strict.")
    signatures = {record["signature"] for record in stored(tmp_path)[0]}
    assert len(signatures) == 4 and not any("\n" in each for each in signatures)


def test_a_judge_needs_a_server_and_a_model():
    with pytest.raises(harness.InputError, match="judge needs its option url"):
        harness.score_texts(["a"], ["b"], "judge")


def test_two_lists_store_only_the_replies(tmp_path):
    harness.score_texts(["a"], ["b"], "rouge1", keep_models=False)
    with serving(answer) as server:
        options = {"judge": {"url": server.url, "model": "small"}}
        assert harness.score_texts(["a"], ["b"], "judge", set=options, keep_models=False) == {"judge": 0.75}
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["replies"]
