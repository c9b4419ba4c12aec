"""Micro, macro and example scores of labels, against scikit-learn. All labels and reports here are synthetic."""

import random

import pytest
from metric_support import write_dataset, write_rows
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

import harness

MEASURES = ("precision", "recall", "f1")
AVERAGES = {"micro": "micro", "macro": "macro", "example": "samples"}
NORMAL = "The lungs are clear. The heart is normal in size. No pleural effusion or pneumothorax."
ABNORMAL = ["There is cardiomegaly.", "Small left pleural effusion.", "There is a right pneumothorax."]


def drawn(seed, images=60):
    draw = random.Random(seed)
    names = [f"C{number:07}" for number in range(draw.randint(3, 25))]
    gold = [draw.sample(names[1:], draw.randint(0, 2)) for _ in range(images)]
    predicted = [[each for each in row if draw.random() < 0.6] + draw.sample(names, draw.randint(0, 1)) for row in gold]
    return predicted, gold


def by_scikit_learn(predicted, gold, labels, average):
    binarizer = MultiLabelBinarizer(classes=sorted(labels))
    rows = [binarizer.fit_transform([set(row) & set(labels) for row in side]) for side in (gold, predicted)]
    return precision_recall_fscore_support(*rows, average=AVERAGES[average], zero_division=0)[:3]


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("seed", range(6))
def test_a_taggers_scores_equal_scikit_learns(seed, average):
    predicted, gold = drawn(seed)
    in_gold = {label for row in gold for label in row}
    everywhere = in_gold | {label for row in predicted for label in row}
    names = [f"label_{measure}:{average}" for measure in MEASURES]
    ours = harness.score_concepts(predicted, gold, names)
    expected = by_scikit_learn(predicted, gold, in_gold if average == "macro" else everywhere, average)
    assert [ours[name] for name in names] == pytest.approx(expected)

    chosen = sorted(in_gold)[:2]
    ours = harness.score_concepts(predicted, gold, names, set={"label_f1.labels": "; ".join(chosen).lower()})
    assert [ours[name] for name in names] == pytest.approx(by_scikit_learn(predicted, gold, chosen, average))


def test_a_label_that_the_gold_lacks_is_refused():
    with pytest.raises(harness.InputError, match="label C0000001,C0000002"):
        harness.score_concepts(
            [["C0000001"]], [["C0000001", "C0000002"]], ["label_f1"], set={"label_f1.labels": "C0000001,C0000002"}
        )


def test_a_plug_ins_macro_score_gets_intervals_and_tests():
    class Words(harness.Metric):
        name = "words"

        def score(self, candidates, references):
            gold = [text.split() for text in references.captions]
            return harness.label_scores([text.split() for text in candidates], gold, average="macro")

    predicted, gold = ([" ".join(["a", *row]) for row in side] for side in drawn(1, images=200))
    run, _, data, *_ = write_dataset(predicted, gold)
    poor = write_rows(run.with_name("poor.csv"), "Caption", predicted[1:] + predicted[:1])
    good, poor = harness.score([run, poor], data=data, split="valid", metrics="words", plugin=Words)
    labels = {word for text in gold for word in text.split()}
    expected = by_scikit_learn(*([text.split() for text in side] for side in (predicted, gold)), labels, "macro")
    assert good["scores"]["words"] == pytest.approx(expected[2])
    first, second = harness.leaderboard()
    assert first["interval"][0] < first["scores"]["words"] < first["interval"][1]
    assert second["p"] < 0.01 and harness.compare(good, poor)["words"]["interval"][0] > 0


def test_a_constant_normal_report_earns_nothing_unless_no_finding_counts():
    gold = [NORMAL] * 6 + ABNORMAL
    assert harness.score_texts([NORMAL] * 9, gold, ["findings_f1"]) == {"findings_f1": 0}
    with_no_finding = harness.score_texts([NORMAL] * 9, gold, ["findings_f1"], set={"findings_f1.labels": 14})
    assert with_no_finding["findings_f1"] == pytest.approx(2 * 6 / (9 + 9))


def test_a_third_of_the_findings_ranks_above_a_constant_normal_report():
    gold = [NORMAL] * 12 + ABNORMAL * 3
    files = {"constant": [NORMAL] * 21, "third": ["No acute disease."] * 18 + ABNORMAL}
    paths = [write_rows(write_dataset(gold, gold)[0].with_name(f"{n}.csv"), "report", v) for n, v in files.items()]
    gold_file = write_rows(paths[0].with_name("gold.csv"), "report", gold)
    harness.score(paths, gold=gold_file, set={"chexbert.model": "absent"})
    board = harness.leaderboard()
    assert [(row["label"], row["ranked_by"]) for row in board] == [
        ("third", "findings_f1"),
        ("constant", "findings_f1"),
    ]
    assert [row["scores"]["findings_f1"] for row in board] == pytest.approx([0.5, 0])


def test_the_kin_follow_the_options_of_findings_f1():
    names = ["findings_precision", "findings_recall", "findings_f1:macro"]
    texts = ["Possible pneumonia. There is cardiomegaly."], ["There is pneumonia. There is cardiomegaly."]
    assert list(harness.score_texts(*texts, names).values()) == pytest.approx([1, 1, 2 / 13])
    absent = harness.score_texts(*texts, names, set={"findings_f1.uncertain": "absent"})
    assert list(absent.values()) == pytest.approx([1, 0.5, 1 / 13])


def test_the_table_by_label_of_reports(cli):
    dataset = write_dataset([ABNORMAL[0], ABNORMAL[0], NORMAL, NORMAL], [*ABNORMAL, NORMAL])
    cli("score", *dataset, "--metrics", "facts,findings_f1")
    rows = {row["concept"]: row for row in cli("concepts", "run", "--json").json["concepts"]}
    assert {name: (row["support"], row["precision"], row["recall"]) for name, row in rows.items()} == {
        "cardiomegaly": (1, 0.5, 1),
        "pleural effusion": (1, None, 0),
        "pneumothorax": (1, None, 0),
    }
    assert "as findings_f1 reads them" in cli("concepts", "run").out
    assert "no labels from facts" in cli("concepts", "run", "--metric", "facts", status=2).err
