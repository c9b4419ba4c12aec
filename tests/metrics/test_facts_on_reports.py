"""The reader of facts on radiology reports. All the texts here are synthetic."""

import random
import runpy
from pathlib import Path

import pytest
from support import ROOT

import harness
from harness.metrics.clinical.lexicon import Lexicon
from harness.metrics.clinical.observations import OBSERVATIONS, observations_of
from harness.metrics.clinical.scorecard import Scorecard

NORMAL = [
    "No focal consolidation, suspicious opacity, effusion, or pneumothorax.",
    "The lungs are fully expanded and clear.",
    "Cardiac outline and vascularity are normal.",
    "The lungs are clear. No effusion or pneumothorax. No acute osseous findings.",
    "The lungs are grossly clear of airspace disease. Osseous structures are absent of acute fracture.",
    "Normal chest radiograph.",
    "PA and lateral views of the chest. Heart size is top normal. No pneumothorax. No free air.",
    "INDICATION: Cough, evaluate for pneumonia. FINDINGS: Lungs: Clear. Effusion: None. Pneumothorax: Not seen.",
    "No consolidation, large effusion, pneumothorax. If a fracture is suspected, rib views are recommended.",
    "The pneumothorax has completely resolved. No opacity consistent with pneumonia.",
    "the heart is normal in size . the lungs are clear without consolidation effusion or pneumothorax .",
]


@pytest.fixture(scope="module")
def scorecard():
    return Scorecard(Lexicon(), 0.2)


@pytest.fixture
def score(scorecard):
    return lambda candidate, reference, name="facts": scorecard.explain(candidate, [reference], [])["scores"][name]


@pytest.fixture
def contradictions(scorecard):
    def kinds(candidate, reference):
        verdicts = scorecard.explain(candidate, [reference], [])["verdicts"]
        return {each["kind"] for each in verdicts if each["verdict"] == "contradicted"}

    return kinds


def test_normal_reports_state_nothing_and_agree_whatever_they_list(scorecard, score):
    assert [text for text in NORMAL if scorecard.read(text).stated] == []
    assert min(score(one, other) for one in NORMAL for other in NORMAL) > 0.85


@pytest.mark.parametrize("finding", ["Large right pneumothorax.", "Cardiomegaly.", "Left lower lobe pneumonia."])
def test_one_disease_outweighs_every_normal_statement(score, finding):
    for report in NORMAL:
        diseased = f"{report} {finding}"
        assert score(diseased, report) < 0.6
        assert score(report, diseased) < 0.6 < score(finding, diseased)


def test_a_miss_costs_by_how_much_it_matters(score):
    misses = ["Pneumothorax.", "Cardiomegaly.", "Degenerative changes of the spine."]
    scores = [score("No acute fracture.", f"No fracture. No edema. {missed}") for missed in misses]
    assert scores[0] < scores[1] < scores[2] < 1


@pytest.mark.parametrize("rest", ["", "Normal mediastinal silhouette.", "No acute abnormality."])
def test_other_normal_statements_do_not_excuse_a_wrong_one(score, rest):
    normal_heart = "The heart size and mediastinal contours are within normal limits."
    assert score(normal_heart, f"Cardiomegaly is present. {rest}", "wrong_negation") == 1


@pytest.mark.parametrize(
    ("kind", "report", "wrong"),
    [
        ("severity", "Small left and large right effusions.", "Large left and small right effusions."),
        ("severity", "Effusions, small on the left and large on the right.", "Large left effusion."),
        ("severity", "Severe cardiomegaly and mild edema.", "Mild cardiomegaly and severe edema."),
        ("severity", "Grade I anterolisthesis.", "Grade 3 anterolisthesis."),
        ("size", "A 5 mm left nodule and a 3 cm right nodule.", "A 3 cm left nodule and a 5 mm right nodule."),
        ("side", "Left effusion and right pneumothorax.", "Right effusion and left pneumothorax."),
        ("side", "Right apical pneumothorax.", "Left pneumothorax."),
        ("side", "Mediastinum shifted right by a left effusion.", "Mediastinum shifted left by a right effusion."),
        ("change", "The effusion has increased in size.", "The effusion is smaller."),
        ("change", "No significant change in the pneumothorax.", "New pneumothorax."),
        ("position", "Disc herniation at L4-5.", "Disc herniation at L5-S1."),
        ("position", "Fracture at C7-T1.", "Fracture at T11-12."),
        ("position", "There is a PICC. Its tip is in the SVC.", "PICC with its tip in the right atrium."),
        ("position", "Chest film: a tube extends into the stomach.", "Chest film: a tube is coiled in the esophagus."),
        ("position", "The lead ends in the right ventricle.", "The lead ends in the left ventricle."),
        ("finding", "No lymph node enlargement.", "Mediastinal lymphadenopathy."),
        ("finding", "No acute osseous abnormality.", "Acute rib fracture."),
        ("finding", "The heart is enlarged.", "The heart is enlarged. Heart size is normal."),
    ],
)
def test_each_kind_of_error_is_tied_to_its_own_finding(contradictions, kind, report, wrong):
    assert contradictions(wrong, report) == {kind}
    assert contradictions(report, report) == set()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Opacity in the left lung base.", "Right lower lobe calcified granuloma."),
        ("No lymph node enlargement.", "Synovial hypertrophy."),
        ("No large effusion.", "Small effusion."),
        ("Effusion and edema.", "Pleural effusion and pulmonary edema."),
        ("No new consolidation.", "Persistent consolidation."),
        ("No acute cardiopulmonary abnormality.", "Cardiomegaly. Tortuous aorta. Emphysema."),
        ("No left pneumothorax.", "Right pneumothorax."),
        ("Basal opacity. The lungs are otherwise clear.", "Basal pneumonia."),
        ("Left PICC ending in the right atrium.", "Left PICC."),
        ("Effusions, left greater than right.", "Decreased bilateral effusions."),
        ("Interstitial edema. No effusion.", "Edema at the lung bases. No effusion."),
        ("Opacity, better seen on CT. Mild edema. Cardiomegaly. Effusion.", "Chest radiograph showing edema."),
    ],
)
def test_what_can_both_be_true_is_no_contradiction(contradictions, one, other):
    assert contradictions(one, other) == contradictions(other, one) == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The heart is enlarged. No effusion.", {"cardiomegaly": 1, "pleural effusion": 2}),
        ("Heart and mediastinum are normal.", {"cardiomegaly": 2, "enlarged cardiomediastinum": 2, "no finding": 1}),
        ("Basal opacity, atelectasis versus infection.", {"lung opacity": 1, "atelectasis": 3, "pneumonia": 3}),
        ("A pneumothorax can't be entirely ruled out.", {"pneumothorax": 3}),
        ("Vascular congestion.", {"edema": 3}),
        ("No pneumothorax on the left. Air in the right pleural space.", {"pneumothorax": 1}),
        ("A nodule was not seen on the prior study.", {"lung lesion": 1}),
        ("The ET tube has been removed. Apical pleural thickening.", {"support devices": 2, "pleural other": 1}),
        ("Right IJ line. Fractured sternotomy wire.", {"support devices": 1, "no finding": 1}),
        ("Pericardial effusion. Knee joint effusion. Soft tissue edema.", {"no finding": 1}),
        ("", {}),
    ],
)
def test_observations(scorecard, text, expected):
    classes = zip(OBSERVATIONS, observations_of([scorecard.read(text)]), strict=True)
    assert {name: value for name, value in classes if value} == expected


def triples():
    lines = (ROOT / "tests/metrics/report_triples.txt").read_text("utf-8").splitlines()
    return [line.split(" | ")[1:] for line in lines if not line.startswith("#")]


def test_a_rewording_beats_a_wrong_copy_in_the_model_labelled_report_triples(score):
    right = [score(free, report) > score(wrong, report) for report, wrong, free in triples()]
    assert len(right) == 60 and sum(right) >= 59


def test_wrapping_and_capitals_change_nothing(score):
    for report, _, _ in triples():
        assert score(report.upper().replace(" ", "\r\n"), report) == pytest.approx(1), report


def test_any_mix_of_report_words_scores_between_0_and_1_and_agrees_with_itself(score):
    chance = random.Random(0)
    words = [word for triple in triples() for text in (*triple, *NORMAL[7:9]) for word in text.split()]
    for _ in range(400):
        one, other = (" ".join(chance.choices(words, k=chance.randint(0, 40))) + " lung" for _ in range(2))
        assert 0 <= score(one, other) <= 1
        assert score(other, other) == pytest.approx(1), other


def test_errors_gives_precision_and_recall_by_finding_and_finds_wrapped_sentences(cli):
    signed = "The attending doctor has read all of these images with Dr Smith and agrees."
    gold = ["Cardiomegaly.", "Cardiomegaly. Left effusion.", "The heart is enlarged.", "No effusion."]
    run = ["Enlarged heart.", "Right pleural effusion.", "Normal heart.", "Pleural effusion."]
    wrapped = [signed.replace("of these", "of\nthese"), signed.replace("Dr Smith", "Dr\r\nSmith")] * 2
    for name, texts, ends in (("gold", gold, wrapped), ("run", run, [signed] * 4)):
        rows = [f'{at},"{text} {end}"' for at, (text, end) in enumerate(zip(texts, ends, strict=True))]
        Path(f"{name}.csv").write_text("\n".join(["id,caption", *rows]))
    cli("score", "run.csv", "--gold", "gold.csv", "--metrics", "facts")
    [report] = cli("errors", "run", "--json").json["runs"]
    rates = {row["finding"]: (row["precision"], row["recall"]) for row in report["by_finding"]}
    assert rates == {"cardiomegaly": (1, pytest.approx(1 / 3)), "pleural effusion": (0.5, 1)}
    assert report["repeated"] == [{"sentence": signed, "captions": 4, "references": 4}]


def test_the_reader_agrees_with_the_manual_codes_and_a_constant_loses(shared):
    bench = runpy.run_path(str(ROOT / "benchmarks/reports.py"))
    reports = bench["reports_of"](shared / "data", "odd")
    with_a_finding, counts = bench["agreement"](reports, Lexicon())
    assert with_a_finding <= 0.06
    assert bench["f1_of"](counts["micro"]) >= 0.93 and bench["f1_of"](counts["pneumothorax"]) >= 0.85
    gold = [report.text for report in reports[:400]]
    constant = harness.score_texts([bench["NORMAL_REPORT"]] * 400, gold, "facts")
    simulated = harness.score_texts(bench["simulated"](reports[:400], 1 / 3, 0.1), gold, "facts")
    assert constant["facts"] < simulated["facts"]
