import json
import math
import pickle
import shutil
import sys

import metric_models
import pytest
import torch
import transformers
from metric_support import score, settings, synthetic_captions, write_dataset


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return metric_models.medcat_pack(tmp_path_factory.mktemp("medcat") / "made")


@pytest.fixture
def splitter(tmp_path, monkeypatch):
    import nltk

    metric_models.punkt(tmp_path / "nltk_data")
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "nltk_data"))
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk_data")])


UMLS_CASES = [
    ("Pneumonia, and pneumonia again.", "Large pleural effusion with pneumonia.", 0.5),
    ("The liver.", "A fracture.", 0),
    ("Axial view of the liver", "The liver", 1),
    ("Nothing known.", "Nothing known.", 0),
    ("", "The liver.", 0),
    ("", "", 1),
]


@pytest.mark.parametrize("zipped", [True, False])
def test_umls_f1_with_medcat(cli, pack, tmp_path, monkeypatch, zipped):
    candidates, references, expected = zip(*UMLS_CASES, strict=True)
    (tmp_path / "packs").mkdir()
    given = shutil.copy(pack, tmp_path / "packs") if zipped else pack.with_suffix("")
    flags = ["--metrics", "umls_f1", *settings("umls_f1", pack=given)]
    scored = score(cli, write_dataset(candidates, references), *flags)
    assert scored["umls_f1"] == list(expected)
    assert scored.totals == pytest.approx({"umls_f1": 2.5 / 6})
    assert not (tmp_path / "packs" / "pack").exists()
    monkeypatch.setitem(sys.modules, "medcat.cat", None)  # with every text cached, the pack is not loaded
    assert score(cli, write_dataset(references, candidates), *flags)["umls_f1"] == list(expected)


def test_a_medcat_1_pack_is_converted_without_its_meta_models(cli, tmp_path):
    """The published UMLS packs have this format."""
    import spacy

    folder = tmp_path / "old"
    (folder / "meta_Status").mkdir(parents=True)
    (folder / "meta_Status" / "model.dat").write_text("not needed, and unreadable")
    spacy.blank("en").to_disk(folder / "spacy_model")
    names = {cui: name.replace(" ", "~") for cui, name, _ in metric_models.CONCEPTS}
    starts = {cui: {name, name.partition("~")[0]} for cui, name in names.items()}
    unused = ["name2count_train", "cui2context_vectors", "cui2count_train", "cui2tags", "cui2average_confidence"]
    tables = {name: {} for name in [*unused, "vocab"]} | {
        "name2cuis": {name: [cui] for cui, name in names.items()},
        "name2cuis2status": {name: {cui: "P"} for cui, name in names.items()},
        "cui2names": {cui: {name} for cui, name in names.items()},
        "cui2snames": starts,
        "snames": set().union(*starts.values()),
        "cui2type_ids": {cui: {kind} for cui, _, kind in metric_models.CONCEPTS},
        "cui2preferred_name": names,
        "addl_info": {"type_id2name": {}},
    }
    (folder / "cdb.dat").write_bytes(pickle.dumps({"cdb": tables}))
    (folder / "vocab.dat").write_bytes(pickle.dumps({"vocab": {"lung": {"cnt": 1, "vec": [1.0]}}}))
    general = {"spacy_model": "spacy_model", "spacy_disabled_components": [], "spell_check": False}
    sections = {name: {} for name in ("cdb_maker", "preprocessing", "annotation_output", "ner", "linking", "version")}
    (folder / "config.json").write_text(json.dumps(sections | {"general": general}))
    candidates, references, expected = zip(*UMLS_CASES, strict=True)
    for given in (folder, shutil.make_archive(tmp_path / "zipped", "zip", folder)):
        flags = ["--metrics", "umls_f1", *settings("umls_f1", pack=given)]
        scored = score(cli, write_dataset(candidates, references), *flags)
        assert scored["umls_f1"] == list(expected) and list(scored.totals) == ["umls_f1"]


def test_a_missing_or_wrong_pack_names_the_remedy(cli, tmp_path):
    dataset = write_dataset(["pneumonia"], ["pneumonia"])
    assert "--set umls_f1.pack=FILE" in score(cli, dataset, "--metrics", "umls_f1", status=2).err
    snomed = metric_models.medcat_pack(tmp_path / "snomed", [("233604007", "pneumonia", "9090192")])
    for path, message in ((dataset[0], "is not a MedCAT model pack"), (snomed, "has no UMLS semantic types")):
        assert message in score(cli, dataset, "--metrics", "umls_f1", *settings("umls_f1", pack=path), status=2).err


def test_medbertscore_doubles_the_weight_of_medical_terms(cli, pack, shared):
    folder = shared / "oracles" / "tiny-deberta"
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )

    def encode(text):
        pieces = [tokenizer.encode(f" {word}", add_special_tokens=False) for word in text.split()]
        doubled = [word in ("pneumonia", "pleural", "effusion", "liver") for word in text.split()]
        weights = [1.0 + is_medical for word, is_medical in zip(pieces, doubled, strict=True) for _ in word]
        ids = torch.tensor([tokenizer.encode(f" {text}")])
        states = model(ids, output_hidden_states=True).hidden_states[3][0].detach()
        return torch.nn.functional.normalize(states, dim=-1), torch.tensor([0, *weights, 0])

    def plain(candidate, reference):
        (ours, our_weights), (theirs, their_weights) = encode(candidate), encode(reference)
        precision = (ours @ theirs.T).amax(1) @ our_weights / our_weights.sum()
        recall = (ours @ theirs.T).amax(0) @ their_weights / their_weights.sum()
        return (2 * precision * recall / (precision + recall)).item()

    candidates = ["pneumonia of the left lung", "a large axial mass"]
    references = ["large pleural effusion is seen", "a cyst in the liver"]
    flags = [*settings("medbertscore", model=folder, layer=3, pack=pack), *settings("umls_f1", pack=pack)]
    scored = score(cli, write_dataset(candidates, references), "--metrics", "umls_f1,medbertscore", *flags)
    assert scored["medbertscore"] == pytest.approx(list(map(plain, candidates, references)), abs=1e-6)


def test_alignscore_equals_a_plain_implementation(cli, tmp_path, splitter):
    encoder = metric_models.roberta(tmp_path / "roberta")
    head = metric_models.alignscore(tmp_path / "align.ckpt", encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "roberta")

    def plain(claims, chunks, truncation="only_first"):
        def support(chunk, claim):
            inputs = tokenizer(chunk, claim, truncation=truncation, padding="max_length", return_tensors="pt")
            return head(encoder(**inputs).pooler_output).softmax(-1)[0, 0].item()

        return sum(max(support(chunk, claim) for chunk in chunks) for claim in claims) / len(claims)

    long = [f"The {word} " + "is large " * 60 + "here." for word in ("liver", "lung", "mass")]
    endless = "a mass in the lung " * 150 + "here"
    cases = [
        ("See fig. 2 here. No mass!", "A cyst. A mass.", plain(["See fig. 2 here.", "No mass!"], ["A cyst. A mass."])),
        ("No mass. A cyst.", " ".join(long), plain(["No mass.", "A cyst."], long)),
        ("No mass.", endless, plain(["No mass."], [endless])),
        (endless, "No mass.", plain([endless], ["No mass."], truncation=True)),
        ("", "No mass.", 0),
        ("No mass.", "", 0),
        ("", "", 1),
    ]
    candidates, references, expected = zip(*cases, strict=True)
    flags = settings("alignscore", model=tmp_path / "align.ckpt", encoder=tmp_path / "roberta")
    scored = score(cli, write_dataset(candidates, references), "--metrics", "alignscore", *flags)
    assert scored["alignscore"] == pytest.approx(expected, abs=1e-5)
    assert "longer than the model's 512 tokens" in scored.err


def test_a_checkpoint_cannot_run_code(cli, tmp_path, splitter):
    class Copier:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "copied"))

    metric_models.roberta(tmp_path / "roberta")
    torch.save({"state_dict": Copier()}, tmp_path / "align.ckpt")
    flags = settings("alignscore", model=tmp_path / "align.ckpt", encoder=tmp_path / "roberta")
    assert "did not load" in score(cli, write_dataset(["a"], ["b"]), "--metrics", "alignscore", *flags, status=2).err
    assert not (tmp_path / "copied").exists()


def test_2025_and_2026_average_as_their_scripts_do(cli, shared, pack, tmp_path, splitter):
    metric_models.alignscore(tmp_path / "align.ckpt", metric_models.roberta(tmp_path / "roberta"))
    metric_models.medimageinsight(tmp_path / "insight")
    flags = [
        *settings("bertscore", model=tmp_path / "roberta", layer=2),
        *settings("bleurt", model=shared / "oracles" / "tiny-bleurt"),
        *settings("similarity", model=tmp_path / "insight"),
        *settings("alignscore", model=tmp_path / "align.ckpt", encoder=tmp_path / "roberta"),
    ]
    dataset = write_dataset(synthetic_captions(1, 6), synthetic_captions(2, 6), metric_models.synthetic_images(6))
    with_idf = score(cli, dataset, "--metrics", "bertscore", *flags, *settings("bertscore", idf=True)).totals
    for protocol, extra in (("clef2025", []), ("clef2026", ["bleurt"])):
        totals = score(cli, dataset, "--protocol", protocol, *flags, *settings("umls_f1", pack=pack)).totals
        relevant = [totals[name] for name in ("bertscore", "rouge1", "similarity", *extra)]
        assert totals["bertscore"] == with_idf["bertscore"]
        assert totals["relevance"] == pytest.approx(math.fsum(relevant) / len(relevant))
        assert totals["factuality"] == pytest.approx((totals["umls_f1"] + totals["alignscore"]) / 2)
        assert totals["overall"] == pytest.approx((totals["relevance"] + totals["factuality"]) / 2)

    without_pack = score(cli, dataset, "--protocol", "clef2026", *flags)
    assert set(totals) - set(without_pack.totals) == {"umls_f1", "factuality", "overall"}
    assert "--set umls_f1.pack=FILE" in without_pack.err
