import csv
import tomllib
from pathlib import Path

import miniature
import pytest
from support import ROOT

import harness


def test_a_list_is_a_sweep_and_json_has_the_documented_keys(squares, cli):
    runs = cli("eval", "--system", "frequent", "--k", "1,2,2", "--limit", "4", "--json", "--per-image", "each.csv").json
    assert [run["options"] for run in runs] == [{"k": 1}, {"k": 2}]
    assert runs[0].keys() >= {"run", "system", "options", "task", "split", "images", "scores"}
    assert [runs[0][key] for key in ("system", "task", "split", "images")] == ["frequent", "concepts", "dev", 4]
    assert runs == harness.evaluate("frequent", k=[1, 2], limit=4)
    rows = list(csv.DictReader(Path("each.csv").read_text().splitlines()))
    for run in runs:
        assert sum(float(row["f1"]) for row in rows if row["run"] == run["run"]) / 4 == pytest.approx(
            run["scores"]["f1"]
        )


class Flags(harness.Captioner):
    name = "flags"

    class Options(harness.Options):
        free_text: str = ""
        widths: list[int] = []
        loud: bool = False
        shift: float = 0

    def predict(self, images):
        return [""] * len(images)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--free-text", "Look, then (briefly) say."], [{"free_text": "Look, then (briefly) say."}]),
        (["--free_text=a,b"], [{"free_text": "a"}, {"free_text": "b"}]),
        (["--free-text", '"a,b"'], [{"free_text": "a,b"}]),
        (["--widths", "8,4"], [{"widths": [8, 4]}]),
        (["--widths", "[8],[8,4]"], [{"widths": [8]}, {"widths": [8, 4]}]),
        (["--loud", "--shift", "-0.5"], [{"loud": True, "shift": -0.5}]),
        (["--no-loud"], [{}]),
    ],
)
def test_options_are_flags(squares, cli, words, expected):
    Path("flags.py").write_text("from test_commands import Flags")
    runs = cli("eval", "--system", "flags", "--plugin", "flags.py", *words, "--json").json
    assert [{name: value for name, value in run["options"].items() if value} for run in runs] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--system tuple_dmm", "Did you mean tuples_dmm?"),
        ("--system tuples_dmm --alhpa 0.2", "Did you mean --alpha?"),
        ("--system knn --splt test", "Did you mean --split?"),
        ("--system knn(kk=1)", "Did you mean k?"),
        ("--system tuples_dmm --alpha 2", "alpha cannot be '2'"),
        ("--system tuples_dmm --alpha nan", "alpha cannot be 'nan'"),
        ("--system tuples_dmm --alpha", "needs a value"),
        ("--system tuples_dmm --alpha 0.1 0.2", "Unexpected '0.2'"),
        ("--system tuples_dmm --pairs rar", "'rare'"),
        ("--system tuples_dmm --tags constant", "a tagger is needed"),
        ("--system union(knn", "expected ',' or ')'"),
        ("--system union", "needs its option members"),
        ("--system union(absent.csv)", "does not exist"),
        ("--system cnn_model", "predicts nothing"),
        ("--system frequent --split tset", "Did you mean test?"),
        ("--system frequent --limit 0", "limit cannot be 0"),
        ("--system frequent --data nowhere", "is not a folder"),
        ("--system frequent --metrics rouge1", "scores concepts"),
        ("--system frequent --metrics f2", "Did you mean f1?"),
        ("--system frequent --set bertscore.layr=3", "Did you mean layer?"),
        ("--system frequent --set layer", "has no value"),
        ("--system frequent --protocol clef2042", "Did you mean clef202"),
        ("--system frequent --plugin absent.py", "does not exist"),
        ("--system frequent --per-image squares/dev_concepts.csv", "would overwrite"),
        ("--system frequent --device tpu", "--device"),
        ("", "Name a system"),
    ],
)
def test_bad_usage_names_the_remedy_and_does_no_work(squares, cli, arguments, message):
    assert message in cli("eval", *arguments.split(), status=2).err
    assert not miniature.model_folders()


def test_harness_toml_gives_defaults_that_flags_override(squares, cli):
    Path("harness.toml").write_text('data = "squares"\nsplit = "test"\nsystem = "frequent"\n[systems.frequent]\nk = 1')
    [run] = cli("eval", "--json").json
    assert (run["split"], run["label"], run["protocol"]) == ("test", "frequent(k=1)", "clef2024")
    [run] = cli("eval", "--split", "valid", "--k", "2", "--json").json
    assert (run["split"], run["options"]) == ("valid", {"k": 2})
    for text, message in [("splitt = 1", "Did you mean split?"), ("a = 1\nb = ", "line 2"), ("[systems.kn]", "knn?")]:
        Path("harness.toml").write_text(text + "\n")
        assert message in cli("eval", "--system", "frequent", "--data", "squares", status=2).err


def test_a_damaged_training_image_is_named_before_any_fitting(small_systems, cli):
    path = small_systems / "train" / "train_007.png"
    path.write_bytes(path.read_bytes()[:200])
    assert "train_007.png" in cli("eval", "--system", "tuples_dmm", status=2).err
    path.unlink()
    assert "train_007" in cli("eval", "--system", "tuples_dmm", status=2).err
    assert not miniature.model_folders()


def test_one_failing_run_does_not_stop_a_suite(squares, cli):
    Path("crash.py").write_text("import harness\nclass C(harness.Tagger):\n name = 'crash'\n def predict(s, i): 1 / 0")
    systems = ["frequnt", "crash", "union(crash, frequent)", "constant"]
    text = 'plugin = "crash.py"\nsplit = "test"\n[[run]]\nsystem = "frequent"\nk = [1, 2]\nid = 7\n'
    Path("mine.toml").write_text(text + "".join(f'[[run]]\nsystem = "{system}"\n' for system in systems))
    outcome = cli("suite", "mine.toml", "--json", status=1)
    assert [(run["label"], run["id"], run["split"]) for run in outcome.json] == [
        ("frequent(k=1)", "7", "test"), ("frequent(k=2)", "7", "test"), ("constant", None, "test"),
    ]  # fmt: skip
    assert "mine.toml:7" in outcome.err and "3 of the suite's runs failed" in outcome.err
    assert len(harness.leaderboard()) == 3


def test_a_suite_has_defaults_for_paper_size(squares, cli):
    runs = '[[run]]\nsystem = "union(frequent, frequent(k=1))"\n'
    Path("mine.toml").write_text(f"[systems.frequent]\nk = 2\n[paper.systems.frequent]\nk = 4\n{runs}")

    def members(*flags):
        return cli("suite", "mine.toml", "--json", *flags).json[0]["options"]["members"]

    assert members() == ["frequent(k=2)", "frequent(k=1)"]
    assert members("--models", "paper") == ["frequent(k=4)", "frequent(k=1)"]
    Path("mine.toml").write_text(f"[paper.systems.frequent]\nk = 4\n{runs}")
    Path("harness.toml").write_text(Path("harness.toml").read_text() + "[systems.frequent]\nk = 5")
    assert members("--models", "paper") == ["frequent(k=5)", "frequent(k=1)"]
    Path("mine.toml").write_text(f"[paper.frequent]\nk = 4\n{runs}")
    assert "[paper.systems." in cli("suite", "mine.toml", status=2).err


def test_the_built_in_suites_run_and_are_then_cached(small_systems, small_models, cli):
    papers = (ROOT / "leaderboards/aueb-2024.toml").read_text()
    for encoder, small in (("efficientnet_b0", "resnet"), ("densenet121", "dino")):
        papers = papers.replace(f"timm/{encoder}.ra_in1k", (small_models / small).as_posix())
    Path("aueb.toml").write_text(papers)
    assert {step["state"] for step in cli("suite", "aueb.toml", "--dry-run", "--json").json} == {"to fit", "to predict"}
    assert not miniature.model_folders()
    for name, size in [("aueb.toml", 19), ("tuples-dmm", 22), ("baselines", 13)]:
        runs = cli("suite", name, "--json").json
        assert len({run["run"] for run in runs}) == size and all(run["scores"] for run in runs)
        assert {step["state"] for step in cli("suite", name, "--dry-run", "--json").json} == {"cached"}
    assert len(miniature.model_folders("instructblip_model")) == 1


@pytest.mark.parametrize("suite", sorted((ROOT / "leaderboards").glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.parametrize("size", ["compact", "paper"])
def test_every_suite_resolves_at_either_size(squares, cli, suite, size):
    steps = cli("suite", suite.stem, "--models", size, "--dry-run", "--json").json
    assert sum(step["kind"] == "run" for step in steps) >= len(tomllib.loads(suite.read_text())["run"])


def test_runs_and_caches_can_be_removed(small_systems, cli):
    one, two = harness.evaluate("frequent", k=[1, 2])
    [knn] = harness.evaluate("knn")
    assert "no run 'absent'" in cli("runs", "remove", one["run"], "absent", status=2).err
    assert len(cli("runs", "--json").json) == 3
    cli("runs", "remove", one["run"][:6])
    assert {row["run"] for row in harness.leaderboard()} == {two["run"], knn["run"]}
    assert cli("cache", "--json").json["cache/values"] > 0
    cli("cache", "prune")
    sizes = cli("cache", "--json").json
    assert (sizes["cache/values"], sizes["cache/predictions"], len(miniature.model_folders("frequent"))) == (0, 0, 2)
    cli("cache", "prune", "--models")
    assert len(miniature.model_folders("frequent")) == 1
    assert "Fitting" not in cli("eval", "--system", "knn", "--split", "test").err


def test_the_cache_stays_under_its_cap(tmp_path):
    cache = harness.Cache(tmp_path / "cache", cap=10_000)
    for index in range(50):
        cache.put(str(index), bytes([index]) * 1000)
        assert sum(path.stat().st_size for path in (tmp_path / "cache").glob("*/*")) <= 10_000
    assert cache.get("0") is None and sum(cache.get(str(i)) == bytes([i]) * 1000 for i in range(50)) >= 7


def test_a_sweep_names_every_alpha_even_the_default(small_systems, cli):
    printed = cli("eval", "--system", "dmmcs", "--alpha", "0.1,0.2").out
    assert printed.count("alpha=0.1") == printed.count("alpha=0.2") == 1
