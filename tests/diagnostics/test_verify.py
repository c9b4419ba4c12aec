import subprocess

import pytest
import transformers
from chexbert_weights import reports, save_with_random_heads
from metric_support import settings, synthetic_captions, write_dataset

import harness
from harness.metrics.lexical import unigrams


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One workspace for the file, since its environment takes a while to install."""
    return tmp_path_factory.mktemp("verify")


@pytest.fixture
def dataset(home, monkeypatch):
    monkeypatch.setenv("HARNESS_HOME", str(home))
    return write_dataset(synthetic_captions(1, 12), synthetic_captions(2, 12))


def test_the_tiny_checkpoints_agree_with_the_organizers_versions(cli, shared, dataset, home):
    flags = settings("bertscore", model=shared / "oracles" / "tiny-deberta", layer=3)
    flags += settings("bleurt", model=shared / "oracles" / "tiny-bleurt")
    rows = cli("verify", *dataset, "--protocol", "clef2026", *flags, "--json").json
    assert [(row["metric"], row["pairs"]) for row in rows] == [("bertscore", 18), ("bleurt", 18), ("rouge1", 18)]
    assert max(row["difference"] for row in rows) < 1e-5
    assert "idf:True" in rows[0]["signature"]
    ask = [home / "verify" / "venv" / "bin" / "python", "-I", "-m", "pip", "freeze"]
    installed = subprocess.check_output(ask, text=True).split()
    assert "transformers==4.49.0" in installed and not any("harness" in line for line in installed)
    assert transformers.__version__.startswith("5.")


def test_roberta_base_agrees_without_a_run_file(cli, dataset):
    outcome = cli("verify", *dataset[1:], "--protocol", "quick", "--metrics", "bertscore", "--limit", 4)
    assert "bertscore agrees: the largest difference in 10 pairs" in outcome.out


def test_chexbert_agrees_with_f1chexbert_on_bert_base_with_random_heads(cli, dataset):
    folder = harness.locate("google-bert/bert-base-uncased")
    bert, tokenizer = transformers.BertModel.from_pretrained(folder), transformers.BertTokenizer.from_pretrained(folder)
    save_with_random_heads(bert, tokenizer, "chexbert.pth")
    chest = write_dataset(reports(1, 8), reports(2, 8))
    flags = ["--metrics", "chexbert,chexbert5:macro", *settings("chexbert", model="chexbert.pth"), "--json"]
    assert [row["passed"] for row in cli("verify", *chest, *flags).json] == [True, True]
    assert 0.1 < cli("score", *chest, *flags).json[0]["scores"]["chexbert"] < 0.9


def test_a_difference_fails_the_command(cli, dataset, monkeypatch):
    rouge = unigrams._rouge
    monkeypatch.setattr(unigrams, "_rouge", lambda ours, theirs: rouge(ours, theirs) + 0.001 * ("ακτίνα" in ours))
    outcome = cli("verify", *dataset, "--metrics", "rouge1", status=1)
    assert "rouge1 DIFFERS" in outcome.out and "1.0e-03" in outcome.out and "at (not ASCII)" in outcome.out


def test_what_cannot_be_verified_is_refused(cli, dataset):
    assert "no reference for cider" in cli("verify", *dataset, "--metrics", "cider", status=2).err
    spelled = cli("verify", *dataset, "--metrics", "rouge1", *settings("rouge1", numbers="words"), status=2)
    assert "No evaluator spells numbers out" in spelled.err
    absent = cli("verify", *dataset, "--metrics", "bleurt", *settings("bleurt", model="absent"), status=2)
    assert "bleurt cannot run" in absent.err
