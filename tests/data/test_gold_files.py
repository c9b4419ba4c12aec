"""Gold files as people hold them: which column and rows are read, and how runs are matched to them."""

import json
import random
import shlex
from pathlib import Path

import pyarrow.parquet
import pytest
from test_files import table, write

import harness
from harness import InputError
from harness.data.files import read_labels, read_rows
from harness.data.files.tables.columns import GoldColumns

IDS = ["img_1", "img_2", "img_3", "img_4"]
GOLD = ["chest film clear", "liver cyst seen", "left knee intact", "brain scan normal"]
MINE = ["chest scan clear", "skull view", "left knee intact", "brain"]
OTHER = ["a chest radiograph", "skull view", "an old knee", "some brain tissue"]
SCORE = (2 / 3 + 0 + 1 + 1 / 2) / 4
CUIS, OTHER_CUIS = ["C1;C2", "C3", "C4", "C5;C6"], ["C1", "C9", "C7;C4", "C8"]


@pytest.fixture(autouse=True)
def run_file(isolated):
    Path("harness.toml").write_text('metrics = "rouge1,f1"\nprotocol = "quick"\n')
    return as_csv({"ID": IDS, "Caption": MINE}, "run")


def objects(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_csv(columns, stem="gold"):
    return write(table([list(columns), *zip(*columns.values(), strict=True)]), f"{stem}.csv")


def as_json(columns, stem="gold"):
    return write(json.dumps(objects(columns), indent=1), f"{stem}.json")


def as_json_lines(columns, stem="gold"):
    return write("".join(json.dumps(row) + "\n" for row in objects(columns)), f"{stem}.jsonl")


def as_parquet(columns, stem="gold"):
    pyarrow.parquet.write_table(pyarrow.table(columns), f"{stem}.parquet")
    return Path(f"{stem}.parquet")


SAVERS = [as_csv, as_json, as_json_lines, as_parquet]


def scored(gold, run="run.csv", **flags):
    [value] = harness.score(run, gold=gold, **flags)[0]["scores"].values()
    return pytest.approx(value)


def stored_gold(path, task="captions", **flags):
    return list(read_labels(path, task, GoldColumns(**flags)).values.values())


GOLD_NAMES = ["Caption", "text", "report", "answer", "label", "findings", "ref", "gt_caption", "groundTruth", "output"]
CUI_NAMES = ["CUIs", "concepts", "labels", "gold_cuis", "true", "umls"]
RIVAL_NAMES = ["pred", "prediction", "generated_text", "model_output", "hyp", "blip2", "Caption2", "question", "prompt"]
RIVAL_NAMES += [
    "text",
    "caption",
    "response",
    "output",
    "answer",
    "tags",
    "notes",
    "title",
    "Πρόβλεψη",
    "no_ref_caption",
]
DETAILS = {
    "license": ["CC BY 4.0", "CC BY-NC 4.0", "public domain", "CC BY 3.0"],
    "rights holder": ["The journal's authors"] * 4,
    "url": [f"https://example.org/{key}" for key in IDS],
    "Reference": [f"Author et al. (20{year})" for year in range(10, 14)],
    "image_path": [f"My Drive/scans/{key}.png" for key in IDS],
    "split": ["test"] * 4,
    "modality": ["X ray", "CT scan", "X ray", "MR image"],
    "organ": ["lung", "liver", "knee", "brain"],
    "target": ["0", "1", "1", "0"],
    "score": ["0.5", "1", "-2e-3", "4"],
    "study_id": ["7", "7", "8", "9"],
    "empty": [""] * 4,
}


@pytest.mark.parametrize("task", ["captions", "concepts"])
def test_whatever_columns_surround_the_gold_it_is_read_or_refused(task):
    gold, other, names = (GOLD, OTHER, GOLD_NAMES) if task == "captions" else (CUIS, OTHER_CUIS, CUI_NAMES)
    chance, clean, read = random.Random(0), stored_gold(as_csv({"ID": IDS, "value": gold}), task), 0
    for _ in range(200):
        name = chance.choice(names)
        columns = dict(chance.sample(sorted(DETAILS.items()), chance.randrange(4)))
        rivals = [each for each in chance.sample(RIVAL_NAMES, chance.randrange(3)) if each.lower() != name.lower()]
        columns |= {rival: chance.choice([other, OTHER, ["Describe the image."] * 4]) for rival in rivals}
        columns |= {chance.choice(["ID", "image_id"]): IDS, name: gold}
        path = chance.choice(SAVERS)(dict(chance.sample(sorted(columns.items()), len(columns))))
        try:
            assert stored_gold(path, task) == clean, columns
            read += 1
        except InputError as error:
            assert repr(name) in str(error) and "--gold-column" in str(error), columns
        assert stored_gold(path, task, value=name) == clean
    assert 100 < read < 200


@pytest.mark.parametrize("save", SAVERS)
def test_details_beside_the_gold_change_neither_the_score_nor_the_run(save):
    [clean] = harness.score("run.csv", gold=as_csv({"ID": IDS, "Caption": GOLD}))
    assert clean["scores"] == {"rouge1": pytest.approx(SCORE)}
    assert harness.score("run.csv", gold=save(DETAILS | {"Caption": GOLD, "ID": IDS})) == [clean]


@pytest.mark.parametrize(
    ("gold", "other"), [("ref", "pred"), ("reference", "Caption"), ("answer", "question"), ("Caption", "Prediction")]
)
def test_the_name_that_says_gold_is_preferred_and_printed(cli, gold, other):
    outcome = cli("score", "run.csv", "--gold", as_json({other: OTHER, "id": IDS, gold: GOLD}), "--json")
    assert outcome.json[0]["scores"] == {"rouge1": pytest.approx(SCORE)}
    assert f"gold captions from '{gold}', and the ids from 'id'" in outcome.err


@pytest.mark.parametrize(
    "names",
    [
        ("text", "answer"),
        ("Caption", "Caption2"),
        ("ref1", "ref2"),
        ("pred", "notes"),
        ("blip2", "pred"),
        ("true_label", "Caption"),
    ],
)
def test_a_doubt_is_refused_with_the_columns_and_the_flag(cli, names):
    path = as_csv({"ID": IDS, names[0]: OTHER, names[1]: GOLD})
    error = cli("score", "run.csv", "--gold", path, status=2).err
    assert f"'{names[0]}', '{names[1]}'" in error and "--gold-column" in error
    assert scored(path, gold_column=names[1]) == SCORE


@pytest.mark.parametrize("name", ["Location", "Befund", "description"])
def test_a_column_whose_name_says_nothing_is_taken_only_alone(name):
    assert stored_gold(as_csv({"ID": IDS, "split": ["test"] * 4, "MRN": "abcd", name: GOLD})) == GOLD
    path = as_json({"ID": IDS, name: OTHER, "about": [{"plane": "axial", "words": text} for text in GOLD]})
    with pytest.raises(InputError, match=rf"'{name}', 'about.plane', 'about.words' could be meant.* --gold-column"):
        stored_gold(path)
    assert stored_gold(path, value="about.words") == GOLD
    assert stored_gold(as_json({"ID": IDS, name: OTHER, "Details": [{"Caption": text} for text in GOLD]})) == GOLD


@pytest.mark.parametrize(
    "chat",
    [
        lambda text: [{"from": "human", "value": "<image> What is it?"}, {"from": "gpt", "value": text}],
        lambda text: [{"role": "system", "content": "Be brief."}, {"role": "assistant", "content": text}],
        lambda text: [
            {"role": "user", "content": []},
            {"role": "assistant", "content": [{"type": "text", "text": text}]},
        ],
    ],
)
@pytest.mark.parametrize("name", ["conversations", "messages"])
def test_gold_in_a_chat_is_the_assistants_turn(chat, name):
    columns = {"id": IDS, "image": [f"img/{key}.png" for key in IDS], "source": ["a public set"] * 4}
    assert stored_gold(as_json(columns | {name: list(map(chat, GOLD))})) == GOLD
    with pytest.raises(InputError, match=rf"{name}\.3\."):
        stored_gold(as_json(columns | {name: [chat(text) * 2 for text in GOLD]}))


def test_ids_are_not_taken_from_a_description_of_the_images():
    path = as_csv({"uid": IDS, "image": ["Chest, 2 views", "Xray Chest PA and Lateral"] * 2, "findings": GOLD})
    assert scored(path) == SCORE
    assert scored(as_csv({"Image Index": [f"{key}.png" for key in IDS], "Caption": GOLD})) == SCORE


def test_a_file_without_gold_is_pointed_out(cli):
    assert "model's input" in cli("score", "run.csv", "--gold", as_csv({"ID": IDS, "question": OTHER}), status=2).err
    assert (
        "named as a prediction" in cli("score", "run.csv", "--gold", as_csv({"ID": IDS, "pred": OTHER}), status=2).err
    )
    assert (
        "is the same"
        in cli("score", "run.csv", "--gold", as_csv({"ID": IDS, "text": ["Describe it."] * 4}), status=2).err
    )
    assert "with --gold" in cli("score", "run.csv", "--gold-column", "ref", status=2).err


def test_a_file_of_both_tasks_serves_each():
    path = as_csv({"ID": IDS, "CUIs": CUIS, "Caption": GOLD})
    assert scored(path) == SCORE
    assert scored(path, as_csv({"ID": IDS, "CUIs": OTHER_CUIS}, "tags")) == (2 / 3 + 2 / 3) / 4


def test_a_doubt_about_one_task_leaves_the_other(cli):
    path = as_csv({"ID": IDS, "CUIs": CUIS, "first": GOLD, "second": OTHER})
    assert scored(path, as_csv({"ID": IDS, "CUIs": CUIS}, "tags")) == 1
    assert "--gold-column" in cli("score", "run.csv", "--gold", path, status=2).err


def test_two_id_columns_that_a_run_could_follow_are_refused():
    run = as_csv({"ID": "1234", "Caption": MINE}, "run")
    path = as_csv({"id": "4321", "image": [f"{number}.png" for number in "1234"], "Caption": GOLD})
    with pytest.raises(InputError, match=r"name different images\. Choose with --gold-id-column"):
        scored(path, run)
    assert scored(path, run, gold_id_column="image") == SCORE


@pytest.mark.parametrize("header", [("Fall", "Befund"), ("study_id", "report"), ("0", "1"), ("V1", "V2"), ("", "x")])
@pytest.mark.parametrize("ids", [IDS, [f"Case {number}" for number in range(4)], list("0123")])
def test_a_header_with_unknown_names_is_no_image(header, ids):
    gold, run = (as_csv({header[0]: ids, header[1]: texts}, stem) for texts, stem in [(GOLD, "gold"), (MINE, "run")])
    assert scored(gold, run) == SCORE


def test_a_first_line_that_could_be_either_is_refused():
    with pytest.raises(InputError, match="line 1: 'Fall,Befund' could be a header or a row"):
        stored_gold(as_csv({"Fall": ["ann", "bo", "cy", "di"], "Befund": GOLD}))
    wide = as_csv({"Nummer": IDS, "Frage": OTHER, "Befund": GOLD})
    with pytest.raises(InputError, match=r"among 'Nummer', 'Frage', 'Befund'.* --gold-id-column"):
        stored_gold(wide)
    assert scored(wide, gold_id_column="Nummer", gold_column="Befund") == SCORE


BOTH = [list(pair) for pair in zip(GOLD, OTHER, strict=True)]
EACH = {"image_id": IDS * 2, "caption": GOLD + OTHER}
COCO = {
    "images": [{"id": number, "file_name": f"{key}.jpg"} for number, key in enumerate(IDS)],
    "annotations": objects({"id": range(8), "image_id": [0, 1, 2, 3] * 2, "caption": GOLD + OTHER}),
}
SENTENCES = [[{"tokens": text.split(), "raw": text, "imgid": 0} for text in pair] for pair in BOTH]
KARPATHY = objects({"imgid": range(4), "filename": [f"{key}.jpg" for key in IDS], "sentences": SENTENCES})
SEVERAL = {
    "coco": (lambda: write(json.dumps({"annotations": objects(EACH)})), {}),
    "coco by file name": (lambda: write(json.dumps(COCO)), {"key": "file_name"}),
    "karpathy": (lambda: write(json.dumps({"dataset": "own", "images": KARPATHY})), {}),
    "lists by id": (lambda: write(json.dumps(dict(zip(IDS, BOTH, strict=True)))), {}),
    "lists in rows": (lambda: as_json_lines({"id": IDS, "references": BOTH, "pred": MINE}), {}),
    "lists in parquet": (lambda: as_parquet({"image_id": IDS, "caption": BOTH}), {}),
    "printed lists": (lambda: as_csv({"ID": IDS, "Caption": BOTH}), {}),
    "printed arrays": (lambda: as_csv({"ID": IDS, "Caption": [f"[{a!r}\n {b!r}]" for a, b in BOTH]}), {}),
    "columns": (lambda: as_csv({"ID": IDS, "b": OTHER, "c": [""] * 4, "a": GOLD}), {"value": "a,b,c"}),
    "rows": (lambda: as_csv(EACH), {"repeats": True}),
}


@pytest.mark.parametrize("form", SEVERAL)
def test_several_references_in_every_form(form):
    make, flags = SEVERAL[form]
    labels = read_labels(make(), None, GoldColumns(**flags))
    assert labels.references == dict(zip(IDS, BOTH, strict=True)) and list(labels.values.values()) == GOLD


def test_several_references_reach_the_metrics(cli):
    best = (2 / 3 + 1 + 1 + 1 / 2) / 4
    assert harness.score_texts(MINE, BOTH, "rouge1") == {"rouge1": pytest.approx(best)}
    assert "pass --several-references" in cli("score", "run.csv", "--gold", as_csv(EACH), status=2).err
    assert scored("gold.csv", several_references=True) == best
    assert "Give one caption" in cli("score", as_json({"ID": IDS, "Caption": BOTH}), "--gold", "run.csv", status=2).err


@pytest.mark.parametrize("text", ['it\'s \\ "so"\n', "µ 😀 / \x07", "a', 'b"])
@pytest.mark.parametrize("printed", [repr, json.dumps])
def test_a_printed_list_keeps_its_texts(printed, text):
    assert read_labels(as_csv({"ID": ["a1"], "Caption": [printed([text, "b c"])]})).references == {"a1": [text, "b c"]}


@pytest.mark.parametrize("caption", ["[A] axial, [B] coronal", "('halo' sign)", "['open", "[1, 2]"])
def test_brackets_alone_make_no_list(caption):
    assert stored_gold(as_csv({"ID": ["a1"], "Caption": [caption]})) == [caption]


STUDIES = {"id": IDS, "report": GOLD, "image_path": [[f"{key}/0.png", f"{key}/1.png"] for key in IDS]}
ELSEWHERE = {"id": ["img_8", "img_9"], "report": OTHER[:2], "image_path": [["img_8/0.png"], ["img_9/0.png"]]}


@pytest.mark.parametrize("parted", [True, False])
def test_split_picks_from_a_file_of_all_splits(cli, parted):
    if parted:
        path = write(json.dumps({"train": objects(ELSEWHERE), "val": objects(STUDIES)}), "all.json")
    else:
        columns = {name: ELSEWHERE[name] + STUDIES[name] for name in STUDIES}
        path = as_csv(columns | {"Split": ["train"] * 2 + ["val"] * 4}, "all")
    assert "'train', 'val'. Choose one with --split" in cli("score", "run.csv", "--gold", path, status=2).err
    assert "one of 'train', 'val'" in cli("score", "run.csv", "--gold", path, "--split", "test", status=2).err
    assert scored(path, split="valid") == SCORE and scored(path, split="val") == SCORE
    assert [row["dataset"] for row in harness.leaderboard()] == ["all:valid"]
    assert [(cells["id"], cells["Split" if not parted else "split"]) for _, cells in read_rows(path)][1:3] == [
        ("img_9", "train"),
        ("img_1", "val"),
    ]


@pytest.mark.parametrize(
    ("gold", "run"),
    [
        ("s{}/0.png", "s{}/0.png"),
        ("s{}/0.png", "/data/my images/s{}/0.jpg"),
        ("files/p1/s{}/0.png", "s{}\\0.png"),
        ("s{}/0.png", "s{}/0"),
        ("s{}/0.dcm", "/data/s{}/0.png"),
        ("s{}", "a/s{}.dcm"),
        ("s{}.dcm", "s{}"),
        ("a/s{}.png", "s{}"),
        ("s{}", "images/s{}/0.png"),
        ("{}", "{}.0"),
        ("{}.0", "{}"),
        ("5000000{}", "s5000000{}"),
    ],
)
def test_ids_are_matched_by_the_ends_of_their_paths(gold, run):
    path = as_csv({"image": [gold.format(number) for number in range(4)], "caption": GOLD})
    ids = [run.format(number) for number in range(4)]
    assert scored(path, as_csv({"image": ids[::-1], "caption": MINE[::-1]}, "run")) == SCORE
    assert scored(path, as_csv({"image": ids[2:3], "caption": MINE[2:3]}, "run"), allow_missing=True) == 1 / 4


def test_a_name_that_several_folders_share_matches_none():
    path = as_csv({"image": ["a/0.png", "b/0.png", "b/1.png"], "caption": GOLD[:3]})
    assert scored(path, as_csv({"image": ["1"], "caption": GOLD[2:3]}, "run"), allow_missing=True) == 1 / 3
    with pytest.raises(InputError, match="1 unknown id"):
        scored(path, as_csv({"image": ["0.png"], "caption": GOLD[:1]}, "run"), allow_missing=True)


def test_patients_reach_the_metrics():
    seen = []

    class Spy(harness.Metric):
        name = "spy"

        def score(self, candidates, references):
            seen.append(references.groups)
            return [0] * len(candidates)

    path = as_csv({"ID": IDS, "Caption": GOLD, "who": ["Ann B", "Cy D", "Ann B", "Eve F"]})
    harness.score("run.csv", gold=path, group_column="who", metrics="spy", plugin=[Spy])
    assert seen == [["Ann B", "Cy D", "Ann B", "Eve F"]]
    with pytest.raises(InputError, match="line 3: 'who' is empty"):
        scored(as_csv({"ID": IDS, "Caption": GOLD, "who": ["a", "", "b", "c"]}), group_column="who")


def test_labels_that_are_not_cuis_need_declaring(cli):
    gold = as_csv({"ID": IDS, "report": GOLD, "labels": ["Edema;Pleural effusion", "No finding", "edema", ""]})
    run = as_json({"id": IDS, "pred": [["EDEMA"], ["No finding"], ["Oedema"], []]}, "tags")
    outcome = cli("score", run, "--gold", gold, "--free-labels", "--json")
    assert outcome.json[0]["scores"] == {"f1": pytest.approx((2 / 3 + 1 + 0 + 1) / 4)}
    assert "'Oedema': no label" in outcome.err
    with pytest.raises(InputError, match="is not a CUI"):
        read_labels(run, "concepts")


def test_each_gold_file_and_column_has_its_board_and_its_command(cli):
    for folder in "ab":
        Path(folder).mkdir()
    as_csv({"ID": IDS, "Caption": GOLD}, "a/gold")
    as_csv({"key": IDS, "one": MINE, "two": MINE[::-1], "who": "xxyy", "split": ["test"] * 4}, "b/gold")
    as_csv({"ID": IDS, "Caption": [f"{text} today" for text in GOLD]}, "b/third").rename("gold.csv")
    chosen = ["b/gold.csv", "--split", "test", "--gold-id-column", "key", "--group-column", "who", "--gold-column"]
    asked = [["a/gold.csv"], ["gold.csv"], [*chosen, "one"], [*chosen, "two"]]
    runs = [cli("score", "run.csv", "--gold", *flags, "--json").json[0] for flags in asked]

    def values(rows):
        return sorted(row["scores"]["rouge1"] for row in rows)

    assert len(set(values(runs))) == 4 and values(harness.leaderboard()) == values(runs)
    commands = cli("show", runs[0]["run"], "--json").json["commands"]
    assert values(cli(*shlex.split(command)[1:], "--json").json[0] for command in commands) == values(runs)


def test_refresh_reads_the_files_as_they_were_read(cli):
    gold = as_csv({"key": IDS * 2, "one": GOLD * 2, "two": OTHER * 2})
    flags = ["--gold-id-column", "key", "--gold-column", "one", "--several-references", "--by-line"]
    cli("score", write("a b\n" * 4, "lines.txt"), "--gold", gold, *flags)
    write("\n".join(MINE), "lines.txt")
    cli("runs", "refresh")
    assert [row["scores"] for row in harness.leaderboard()] == [{"rouge1": pytest.approx(SCORE)}]
