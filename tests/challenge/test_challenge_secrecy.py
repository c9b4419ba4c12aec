"""What a contest publishes tells nothing of the private labels, nor of which images are public."""

import json
import re
import shutil
import stat
from pathlib import Path

from contests import (
    GOLD,
    ROOT,
    as_csv,
    board,
    guesses,
    part,
    published,
    receipt,
    rows,
    start,
    start_concepts,
    submit,
    write_gold,
)
from miniature import write_table

from harness import Scores
from harness.boards.statistics.entries import Entry
from harness.boards.statistics.ranking import rank

SCORE = ("challenge", "score", ROOT)

# Like idf, it reads the whole split of which it is given a slice.
WHOLE = """
import harness

class Whole(harness.Metric):
    name, separable = "whole", True

    def score(self, candidates, references):
        size = len("".join(references.whole.captions))
        return harness.Scores([len(each) / size for each in candidates], notes=[references.captions[0]])
"""


def enter_all_kinds(team="a"):
    submit(team, "gold.csv", GOLD)
    submit(team, "run.csv", guesses(0.7))
    submit(team, "spare.csv", "ID,Caption,notes\n" + "".join(f"{key},{text},a b\n" for key, text in GOLD.items()))
    submit("b", "run.csv", guesses(0.6) | {"image_3": "", "image_4": "<pad>"})
    submit("b", "short.csv", as_csv(guesses(0.6))[:300])


def forget_scores_and_publish(cli):
    for name in ("site", "kit", "receipts", "private/scores", "private/statistics"):
        shutil.rmtree(ROOT / name)
    cli(*SCORE)


def test_changing_every_private_label_changes_nothing_published(cli):
    Path("whole.py").write_text(WHOLE)
    start(cli, "--plugin", "whole.py", metrics="cider,bleu4,rouge1,whole")
    enter_all_kinds()
    cli(*SCORE)
    before = published()
    write_gold(GOLD | dict.fromkeys(part("private"), "loban midor " * 9))
    cli(*SCORE)
    assert published() == before
    forget_scores_and_publish(cli)
    assert published() == before
    enter_all_kinds("twin")
    cli(*SCORE)
    for name in ("run.csv", "gold.csv", "spare.csv"):
        assert receipt("a", name).split("\n\n")[1] == receipt("twin", name).split("\n\n")[1]

    write_gold(GOLD | {part("public")[0]: "loban"})
    cli(*SCORE)
    assert published()[str(ROOT / "receipts/b/summary.txt")] != before[str(ROOT / "receipts/b/summary.txt")]
    assert [each["changed"] for each in board()["corrections"]] == ["labels"]


def test_the_spelling_of_a_private_label_is_no_correction(cli):
    gold = dict.fromkeys(GOLD, "Edema")
    start_concepts(cli, gold, "--metrics", "f1", about="free_labels = true")
    submit("a", "run.csv", "ID,CUIs\n" + "".join(f"{key},EDEMA\n" for key in GOLD))
    cli(*SCORE)
    before = published()
    private_first = dict.fromkeys(part("private"), "edema;Lung opacity") | dict.fromkeys(part("public"), "Edema")
    write_table("data/test_concepts.csv", ["ID", "CUIs"], private_first.items())
    cli(*SCORE)
    assert published() == before and rows()["a"]["scores"] == {"f1": 1}


def test_other_public_images_change_only_the_scores(cli):
    start(cli)
    enter_all_kinds()
    submit("c", "blanks.csv", guesses(0.2) | dict.fromkeys(part("public"), ""))
    cli(*SCORE)

    def without_scores():
        shown = {name: text for name, text in published().items() if "site" not in name}
        return {name: re.sub(r"=\d+\.\d{6}", "", text) for name, text in shown.items()}

    before, scores, path = without_scores(), rows()["c"]["scores"], ROOT / "private/parts.json"
    draw = json.loads(path.read_text())
    path.write_text(json.dumps(draw | {"public": draw["private"], "private": draw["public"]}))
    forget_scores_and_publish(cli)
    assert without_scores() == before and rows()["c"]["scores"] != scores


def test_no_gold_text_id_or_seed_is_published_even_after_the_close(cli, tmp_path):
    Path("whole.py").write_text(WHOLE)
    start(cli, "--plugin", "whole.py", metrics="rouge1,whole")
    enter_all_kinds()
    for command in ("score", "close --early"):
        cli("challenge", *command.split(), ROOT)
        assert len(published()) == 12
        for name, text in published().items():
            hidden = [caption.split()[-1] for caption in GOLD.values()] + [part("seed"), str(tmp_path)]
            assert not [each for each in hidden if each in text], name
            assert "site" not in name or "image_" not in text
    assert stat.S_IMODE((ROOT / "private").stat().st_mode) == 0o700


def test_the_same_command_draws_other_parts(cli):
    start(cli)
    first = part("public")
    shutil.rmtree(ROOT)
    start(cli)
    assert len(first) == 12 and set(part("public")) != set(first)


def test_patients_stay_together_and_are_what_is_resampled(cli):
    patients = {key: f"patient{index // 4}" for index, key in enumerate(GOLD)}
    Path("data").mkdir()
    table = [(key, caption, patients[key], "test") for key, caption in GOLD.items()]
    write_table("data/studies.csv", ["id", "caption", "patient", "split"], table)
    cli(*f"challenge new {ROOT} --data data --split test --task captions --metrics rouge1 --public 0.5".split())
    public = part("public")
    assert len(public) == 20 and not {patients[key] for key in public} & {patients[key] for key in part("private")}
    right = {patients[public[0]], patients[public[-1]]}
    submit("a", "run.csv", {key: GOLD[key] if patients[key] in right else "other" for key in GOLD})
    cli(*SCORE)
    scores = [Entry([Scores([float(patients[key] in right) for key in public])])]
    by_patient, by_image = (rank(scores, patients=each)[0].interval for each in ([*map(patients.get, public)], None))
    assert rows()["a"]["interval"] == [round(end, 6) for end in by_patient] != [round(end, 6) for end in by_image]
    assert not any("patient0" in text for text in published().values())
