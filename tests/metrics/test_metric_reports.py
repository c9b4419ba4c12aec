"""The report field's numbers: text that is tokenized already, and raw reports. All reports here are synthetic."""

import json

import pytest
from metric_support import score, settings, write_dataset

import harness
from harness.metrics.lexical.reports import cleaned_report

RAW = ["The heart is enlarged. No effusion.", "1. Lungs are clear.\n 2. No well-defined (3.5 cm) mass, or XXXX..."]
TOKENIZED = ["the heart is enlarged . no effusion .", "lungs are clear . no well-defined 35 cm mass or xxxx ."]
PREDICTED = ["the heart is normal . no effusion .", "the lungs are clear . no mass ."]
METRICS = "bleu1,bleu4,rouge_l"


def test_r2gen_gives_the_fields_values_and_another_protocol_warns(cli, shared):
    case = shared / "cases" / "a09b383" / "pretokenized-reports"
    files = [case / "preds.json", "--gold", case / "refs.json", "--metrics", METRICS]
    again = score(cli, files, "--protocol", "rocov2")
    assert list(again.totals.values()) == pytest.approx([0.5379, 0.4367, 0.5069], abs=5e-5)
    assert "look tokenized already" in again.err and "protocol r2gen" in again.err
    field = score(cli, files, "--protocol", "r2gen")
    assert list(field.totals.values()) == pytest.approx([0.6086, 0.4695, 0.5938], abs=5e-5)
    assert "warning" not in field.err
    one = score(cli, files, "--protocol", "rocov2", *settings("bleu4", tokenizer="none"))
    assert json.loads(one.out)[0]["scores"] == again.totals | {"bleu4": field.totals["bleu4"]}


@pytest.mark.parametrize(
    ("protocol", "references", "warning"),
    [
        ("clef2024", TOKENIZED, "references and candidates look tokenized already"),
        ("rocov2", RAW, "The candidates look tokenized already"),
        ("r2gen", RAW, "The references do not look tokenized"),
        ("r2gen_raw", RAW, None),
    ],
)
@pytest.mark.parametrize("metric", ["bleu1", "bleu2", "rouge_l", "cider"])
def test_text_that_does_not_suit_the_tokenizer_is_pointed_out(capfd, protocol, references, warning, metric):
    harness.score_texts(PREDICTED, references, metric, protocol=protocol)
    printed = " ".join(capfd.readouterr().err.split())
    assert warning in printed if warning else "tokenized" not in printed


def test_raw_captions_under_a_tokenizer_draw_no_warning(cli):
    assert "tokenized" not in score(cli, write_dataset(RAW, RAW[::-1]), "--metrics", METRICS).err


def test_raw_reports_score_as_their_cleaned_form_does():
    expected = harness.score_texts(PREDICTED, TOKENIZED, METRICS, protocol="r2gen")
    assert harness.score_texts(PREDICTED, RAW, METRICS, protocol="r2gen_raw") == expected


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        *zip(RAW, TOKENIZED, strict=True),
        *zip(TOKENIZED, TOKENIZED, strict=True),
        ("", "."),
        ("Compared with ___: and/or 2. Stable", "compared with andor . stable ."),
        ("Fracture of T1. Mass > 5%", "fracture of tmass 5 ."),
    ],
)
def test_reports_are_cleaned_with_r2gens_quirks(raw, cleaned):
    assert cleaned_report(raw) == cleaned
