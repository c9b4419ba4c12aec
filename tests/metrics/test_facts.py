"""The reader of facts and its six metrics."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

import harness

ALL = "facts,wrong_modality,wrong_region,wrong_side,wrong_negation,unsupported_findings"
GOLD = "Axial CT of the abdomen showing a 2 cm cyst in the left kidney, with no hydronephrosis."


def scores(candidate, reference=GOLD, **options):
    return harness.score_texts([candidate], [reference], ALL, **options)


def test_a_rewording_beats_a_wrong_copy_in_the_model_labelled_triples():
    lines = (ROOT / "tests/metrics/triples.txt").read_text("utf-8").splitlines()
    triples = [line.split(" | ")[1:] for line in lines if not line.startswith("#")]
    right = [scores(free, gold)["facts"] > scores(wrong, gold)["facts"] for gold, wrong, free in triples]
    assert len(right) == 100 and sum(right) >= 95


@pytest.mark.parametrize(
    ("old", "new", "rate"),
    [
        ("CT", "MRI", "wrong_modality"),
        ("abdomen showing a 2 cm cyst in the left kidney, with no hydronephrosis", "knee", "wrong_region"),
        ("left", "right", "wrong_side"),
        ("no hydro", "hydro", "wrong_negation"),
        ("cyst", "hematoma", "unsupported_findings"),
    ],
)
def test_each_error_raises_its_own_rate_and_no_other(old, new, rate):
    found = scores(GOLD.replace(old, new))
    assert [name for name, value in found.items() if name != "facts" and value] == [rate]
    assert found["facts"] < scores(GOLD)["facts"] == 1


@pytest.mark.parametrize(
    ("word", "wrong"), [("left ", "right "), ("CT ", "MRI "), ("2 cm ", "7 cm "), ("Axial ", "Coronal ")]
)
def test_a_contradiction_costs_more_than_an_omission(word, wrong):
    assert scores(GOLD.replace(word, wrong))["facts"] < scores(GOLD.replace(word, ""))["facts"] < 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Chest X-ray with right-sided edema.", "chest x - ray with right - sided oedema ."),
        ("CT of a 2 cm renal hemorrhage.", "Computed tomography of a 20 mm kidney haemorrhage."),
    ],
)
def test_spelling_spacing_and_units_change_nothing(one, other):
    assert scores(other, one)["facts"] == pytest.approx(1)


def test_what_is_no_contradiction():
    assert scores("CT of the lung.", "PET/CT of the lung.")["wrong_modality"] == 0
    assert scores("CT of the abdomen.", "CT of the kidney.")["wrong_region"] == 0
    assert "wrong_side" not in scores("A cyst of the kidney (arrow on the right).")


def test_a_rate_covers_only_the_images_that_speak_of_its_fact():
    found = harness.score_texts([GOLD.replace("left", "right"), "An image.", GOLD], [GOLD] * 3, "wrong_side")
    assert found == {"wrong_side": 0.5}


def test_saying_nothing_or_everything_loses_to_a_modest_caption():
    everything = "CT MRI ultrasound X-ray of the head chest abdomen kidney liver knee with cyst mass fracture abscess."
    modest = "CT of the abdomen with a cyst in the left kidney."
    for gamed in ("", everything, modest.replace("left", "left and right"), " ".join([modest] * 5)):
        assert scores(gamed)["facts"] < scores(modest)["facts"], gamed


def test_hedging_with_modalities_and_vague_findings_gains_nothing():
    assert scores("MRI. X-ray. CT of the kidney.")["facts"] <= scores("MRI of the kidney.")["facts"]
    assert scores("CT. Lesion. Abnormality.")["facts"] < scores("CT of the kidney.")["facts"]


def test_other_languages_are_not_covered(capfd):
    spanish = "Tomografía de abdomen que muestra un quiste en el riñón izquierdo con una lesión."
    assert harness.score_texts([GOLD, GOLD], [spanish, GOLD], "facts") == {"facts": 1}
    assert "1 of the references are not English" in capfd.readouterr().err
    assert scores(spanish) == {"facts": 0}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([*GOLD.split(), "no", "both", "x", ".", "?", "0", "1e999", "é", "\n"])),
        min_size=2,
        max_size=2,
    )
)
def test_any_words_score_between_0_and_1(texts):
    found = scores(" ".join(texts[0]), " ".join(["CT", *texts[1]]))
    assert all(0 <= value <= 1 for value in found.values())


def test_a_users_vocabulary_extends_the_reader_and_signs_the_score(cli):
    Path("gold.csv").write_text("ID,Caption\na,CT of a hemorrhage.\n")
    Path("run.csv").write_text("ID,Caption\na,CT of a gusher.\n")

    def scored(terms):
        Path("terms.toml").write_text(f'[finding.abnormality]\nhemorrhage = "{terms}"\n')
        flags = "--gold", "gold.csv", "--metrics", "facts", "--set", "facts.vocabulary=terms.toml", "--json"
        return cli("score", "run.csv", *flags).json[0]

    other, known = scored("spurter"), scored("gusher")
    assert other["scores"]["facts"] < known["scores"]["facts"] == 1
    assert "vocabulary:terms.toml@" in cli("show", known["run"]).out.replace("\n", "").replace(" ", "")
    Path("terms.toml").write_text("[finding\n")
    said = cli(
        "score", "run.csv", "--gold", "gold.csv", "--metrics", "facts", "--set", "facts.vocabulary=terms.toml", status=2
    )
    assert "terms.toml" in said.err and "line 1" in said.err


def test_the_reader_agrees_with_public_labels_on_the_held_out_halves(shared):
    bench = runpy.run_path(str(ROOT / "benchmarks/facts.py"))
    data, lexicon = shared / "data", bench["Lexicon"]()
    _, named, right = bench["agreement"](bench["labelled_captions"](data, "held-out"), lexicon)["modality"]
    assert named >= 0.82 and right >= 0.97
    rows = [
        row for row in bench["rows"](data / "clinical/negex/negex.csv") if bench["half_of"](row["sentence"]) != "dev"
    ]
    recall, precision = bench["recall_and_precision"](rows, [bench["is_denied"](row, lexicon) for row in rows])
    assert recall >= 0.95 and precision >= 0.93
