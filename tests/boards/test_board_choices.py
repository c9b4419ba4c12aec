"""Choosing each method's settings from stored runs, and boards that say how a row was chosen."""

import pytest
from stored_runs import noisy, store

import harness
from harness.store.records import Choice

# By k: dev, then test. The value that dev picks comes last on test.
SWEEP = {1: (0.4, 0.9), 5: (0.5, 0.7), 33: (0.6, 0.3)}


def flat(outcome):
    return " ".join(outcome.out.split())


def knn(k, score, split, **fields):
    scores = {"rouge1": noisy(score), "errors": (noisy(score), {"higher_is_better": False})}
    store(f"knn(k={k})", scores, options={"k": k}, split=split, **fields)


@pytest.fixture
def sweep():
    for k, (dev, test) in SWEEP.items():
        knn(k, dev, "dev")
        knn(k, test, "test")


def chosen(**flags):
    rows = harness.leaderboard(split="test", **flags)
    return {row["label"]: (row["chosen_from"], row["chosen_on"], row["chosen_by"]) for row in rows}


def test_dev_chooses_among_any_options_by_any_metric(cli, sweep):
    store("knn(k=2)", {"rouge1": noisy(0.99)}, options={"k": 2}, oracle=True)
    store("knn(k=auto)", {"rouge1": noisy(0.2)}, options={"k": "auto"}, learned_from={"dev.captions": "x"})
    for name in ("one", "two"):
        store("run", {"rouge1": noisy(0.1)}, options={"file": name})
    untouched = dict.fromkeys(["knn(k=2)", "knn(k=auto)", "run"], (None, None, None))
    assert chosen(choose_on="dev") == untouched | {"knn(k=33)": (3, "dev", "rouge1")}
    assert chosen(choose_on="dev", choose_by="errors") == untouched | {"knn(k=1)": (3, "dev", "errors")}
    flags = ["leaderboard", "--split", "test", "--choose-on", "dev"]
    assert len(cli(*flags, "--format", "json").json) == 5
    assert "Chosen on dev by ROUGE-1: knn(k=33) from 3 settings.\\par" in cli(*flags, "--format", "latex").out
    assert "optimistic" not in flat(cli(*flags)) and "optimistic" in flat(cli("leaderboard", "--choose-on", "dev"))


def test_a_test_board_says_that_several_settings_were_tried_and_what_dev_prefers(cli, sweep):
    note = "3 settings of knn were scored on test, so their best is optimistic. dev prefers knn(k=33)."
    assert note in flat(cli("leaderboard", "--split", "test"))
    assert note in flat(cli("leaderboard", "--split", "test", "--system", "knn(k=1)"))
    assert "settings of" not in flat(cli("leaderboard", "--split", "dev"))
    knn(9, 0.8, "dev")
    assert "dev prefers knn(k=9), of the 4 that ran there" in flat(cli("leaderboard", "--split", "test"))
    table = flat(cli("leaderboard", "--split", "test", "--choose-on", "dev"))
    assert "knn is better on dev with knn(k=9), which is not on this board" in table and "from 3 settings" in table


def test_a_method_that_never_ran_on_dev_is_left_out_and_named(cli):
    for k, (_, test) in SWEEP.items():
        knn(k, test, "test")
    store("other", {"rouge1": noisy(0.1)})
    assert "Run them with --split dev too" in flat(cli("leaderboard"))
    assert list(chosen(choose_on="dev")) == ["other"]
    assert "knn is left out: it has no dev score" in flat(cli("leaderboard", "--choose-on", "dev"))


def test_a_run_that_was_chosen_when_it_ran_says_so(cli):
    knn(5, 0.5, "test", chosen=Choice(count=7, split="dev", metric="rouge1"))
    assert chosen() == {"knn(k=5)": (7, "dev", "rouge1")}
    for form in ("table", "markdown", "latex", "html"):
        assert "knn(k=5) from 7 settings" in flat(cli("leaderboard", "--format", form))
    assert ",7,dev,rouge1," in cli("leaderboard", "--format", "csv").out
    assert "from 7 settings, by rouge1 on dev" in flat(cli("show", "knn"))


def test_best_alpha_takes_the_lowest_rate_and_the_smallest_of_equals():
    for alpha, errors in [(0.3, 0.2), (0.2, 0.2), (0.1, 0.5)]:
        for split in ("dev", "test"):
            store("dmmcs", {"errors": (noisy(errors), {"higher_is_better": False})}, alpha=alpha, split=split)
    assert chosen(best_alpha=True) == {"dmmcs(alpha=0.2)": (3, "dev", "errors")}


def test_best_alpha_says_when_it_does_nothing(cli, sweep):
    store("dmmcs", {"rouge1": noisy(0.2)}, alpha=0.1)
    assert "--best-alpha left nothing out" in flat(cli("leaderboard", "--split", "test", "--best-alpha"))
    assert "--best-alpha left nothing out" in cli("leaderboard", "--best-alpha", "--format", "json").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--choose-on", "test"], "takes dev or valid"),
        (["--choose-by", "rouge1"], "Add --choose-on dev"),
        (["--choose-on", "dev", "--best-alpha"], "Give one of them"),
        (["--choose-on", "dev", "--choose-by", "rouge"], "Did you mean rouge1?"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(cli, sweep, flags, message):
    assert message in cli("leaderboard", *flags, status=2).err


def test_rows_and_boards_that_would_look_alike_say_what_differs(cli):
    store("frequent", {"rouge1": noisy(0.2)}, dataset_path="/data/v1/gold.csv")
    store("knn", {"rouge1": noisy(0.3)}, name="frequent", dataset_path="/data/v1/gold.csv")
    store("other", {"rouge1": noisy(0.3)}, gold=["mended"] * 200, dataset_path="/data/v2/gold.csv")
    assert all(text in flat(cli("leaderboard")) for text in ["1 frequent: knn", "2 frequent 0.2", "in v1", "in v2"])
