"""`harness view`, as its server answers."""

import csv
import io
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from statistics import fmean

import pytest
from clinical_runs import score_both
from PIL import Image
from stored_runs import noisy, pooled, store, store_seeds, write_dataset, write_rows
from viewing import Viewer, count_on, ids_on, scores_on, viewing

import harness
from harness.data.dataset import Dataset
from harness.reports.viewer.background import Task
from harness.store.workspace import Workspace

CT, MRI = "C0040405", "C0024485"


@pytest.fixture
def viewer():
    with viewing() as viewer:
        yield viewer


def first_picture(page):
    return re.search(r'src="(/picture[^"]*)"', page)[1].replace("&amp;", "&")


def test_the_command_prints_a_link_refuses_a_taken_port_and_stops_quietly(cli):
    store("a", {"rouge1": noisy(0.3)})
    command = [sys.executable, "-m", "harness", "view", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline()
            port, token = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=([0-9a-f]{48})\n", link).groups()
            assert "0.3000" in Viewer(int(port), token).page("/")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0" in cli("view", "--port", taken.getsockname()[1], "--no-browser", status=2).err


def test_nothing_is_answered_without_the_token_or_under_another_name(cli, viewer):
    score_both(cli)
    refusal = viewer.request("/")
    assert refusal[0] == 403
    paths = ["/", "/images", "/errors", "/breakdown", "/script", "/stamp"]
    for address in [*map(viewer.address, paths), first_picture(viewer.page())]:
        assert viewer.request(address, Host="localhost:9000")[0] in (200, 202)
        for token in ("", "token=", "token=secre", "token=secrets", "token=SECRET", "token=%C3%A9"):
            assert viewer.request(address.replace("token=secret", token)) == refusal
        for host in ("example.invalid", "127.0.0.1.example.invalid", "localhost.example.invalid:80"):
            assert viewer.request(address, Host=host) == refusal
        assert viewer.request(address, "POST")[0] == 405


def test_pictures_are_served_by_id_and_never_by_path(viewer, tmp_path):
    data = write_dataset(tmp_path / "data", ["a", "b"], [[CT]] * 2)
    for place in (tmp_path / "outside.jpg", data / "test/unlisted.jpg"):
        Image.new("L", (9, 9)).save(place)
    store("a", {"rouge1": [0.1, 0.2]}, dataset_path=str(data))
    address = first_picture(viewer.page())
    assert Image.open(io.BytesIO(viewer.request(f"{address}&size=full")[1])).size == (400, 300)
    outside = ["../../outside", "../../outside.jpg", "..%2F..%2Foutside", tmp_path / "outside.jpg", "unlisted"]
    for asked in outside:
        assert viewer.request(address.replace("test_0", str(asked)))[0] == 404
        assert viewer.request(address.replace("view=0", f"view={asked}"))[0] == 404
        assert viewer.request(viewer.address(f"/picture/{asked}"))[0] == 404
    assert [viewer.request(address.replace("view=0", f"view={view}"))[0] for view in (-1, 1)] == [404, 404]
    # Nor does a run whose own id is a path lead out of the dataset.
    write_rows(data / "test_captions.csv", "Caption", ["a"], split="../../outside")
    shutil.copy(tmp_path / "outside.jpg", tmp_path / "outside_0.jpg")
    store("b", {"rouge1": [0.1]}, image_ids=["../../outside_0"], dataset_path=str(data))
    board = re.search(r'data-address="[^"]*board=(\w+)', viewer.page())[1]
    assert viewer.request(viewer.address("/picture", board=board, id="../../outside_0"))[0] == 404


def test_on_real_figures_the_gap_and_the_filters_agree_with_compare_and_predictions(cli, shared, viewer):
    data = shared / "data/roco-sample"
    with (data / "test_captions.csv").open(encoding="utf-8") as file:
        gold = dict(list(csv.reader(file))[1:])
    with (data / "test_concepts.csv").open(encoding="utf-8") as file:
        concepts = dict(list(csv.reader(file))[1:])
    for seed in range(4):
        chance = random.Random(seed)
        with open(f"run{seed}.csv", "w", encoding="utf-8", newline="") as file:
            rows = zip(gold, chance.choices(list(gold.values()), k=len(gold)), strict=True)
            csv.writer(file).writerows([("ID", "Caption"), *rows])
    runs = harness.score([f"run{seed}.csv" for seed in range(4)], data=data, split="test", metrics="rouge1")
    pair = [runs[3]["run"], runs[1]["run"]]
    named = re.findall(r"image\s+(\S+)\s+([+-]\S+)", cli("compare", *pair).out)
    assert ids_on(viewer.page(system=pair, order="a"))[:3] == [image for image, _ in named[:3]]
    assert ids_on(viewer.page(system=pair, order="b"))[:3] == [image for image, _ in named[3:]]
    assert ids_on(viewer.page(system=pair, order="gap"))[0] == max(named, key=lambda each: abs(float(each[1])))[0]

    first, second = (harness.predictions(run) for run in pair)
    for fields, passes in [
        ({}, lambda a, b: True),
        (
            {"text": "Left"},
            lambda a, b: any("left" in t.lower() for t in (a["gold"], a["prediction"], b["prediction"])),
        ),
        ({"text": "mass", "in": "gold"}, lambda a, b: "mass" in a["gold"].lower()),
        ({"concept": MRI}, lambda a, b: MRI in concepts[a["id"]]),
        (
            {"modality": "CT", "text": "axial", "in": "gold"},
            lambda a, b: CT in concepts[a["id"]] and "axial" in a["gold"].lower(),
        ),
    ]:
        kept = [both for both in zip(first, second, strict=True) if passes(*both)]
        page = viewer.page(system=pair, **fields)
        assert count_on(page) == len(kept) > 0 and ids_on(page) == [a["id"] for a, _ in kept[:24]]
        assert scores_on(page) == [f"{fmean(both[side]['scores']['rouge1'] for both in kept):.4f}" for side in (0, 1)]


def test_orders_follow_a_metrics_direction_its_gaps_and_every_seed(viewer):
    nan, lower = float("nan"), {"higher_is_better": False}
    a = store("a", {"rate": ([0, nan, 1, 0.5], lower)}, values=["a lung", "x y", "a knee", "p q"])
    b = store("b", {"rate": ([1, 0, 1, 0], lower)}, values=["A lung.", "z w", "a hip", "p q r"])
    for order, images in {"worst": "2031", "best": "1302", "gap": "0321", "b": "3201", "disagreement": "1230"}.items():
        assert ids_on(viewer.page(system=[a, b], order=order)) == [f"test_{image}" for image in images]
    seeds = store_seeds("c", [[0.1, 0.5, 0.4], [0.9, 0.1, 0.4]], dataset="other")
    assert ids_on(viewer.page(system=seeds[1], order="worst")) == ["test_1", "test_2", "test_0"]
    assert count_on(viewer.page(system="none", order="gap", page="x", open="y", metric="z")) == 3


def test_a_corpus_score_is_pooled_again_on_what_a_column_leaves(viewer, tmp_path):
    rows = [f"s{at},test,s{at}.png,A report.,{sex}" for at, sex in enumerate(["F", "M", "F", ""])]
    Path("studies.csv").write_text("\n".join(["id,split,images,caption,sex", *rows]))
    scores = {"ratio": pooled([[1, 2], [5, 5], [1, 8], [0, 1]]), "total": ([0] * 4, {"is_mean": False, "value": 7})}
    store("a", scores, image_ids=["s0", "s1", "s2", "s3"], dataset_path=str(tmp_path / "studies.csv"))
    page = viewer.page(**{"column.sex": "F"})
    assert ids_on(page) == ["s0", "s2"] and scores_on(page) == ["0.2000", "–"]
    assert ids_on(viewer.page(**{"column.sex": "(blank)"})) == ["s3"]


def test_sorting_by_a_metric_ranks_and_tests_by_it(viewer):
    for name, rouge, cider in [("a", 0.3, 0.5), ("b", 0.2, 0.7), ("c", 0.1, 0.699)]:
        store(name, {"rouge1": noisy(rouge, ord(name)), "cider": noisy(cider, ord(name))})
    link = re.search(r'id="sort-cider" href="([^"]*)"', viewer.page("/"))[1]
    page, expected = viewer.follow(link), harness.leaderboard(sort="cider")
    assert re.findall(r'id="row-(\w+)"', page) == [row["run"] for row in expected]
    assert all(f'data-value="{row["p"]}"' in page for row in expected[1:]) and page.count('class="leading"') == 2
    assert "cider minus the column" in viewer.page("/breakdown", metric="cider")


def test_a_slow_test_or_reading_does_not_hold_up_the_page(viewer, monkeypatch):
    store("a", {"rouge1": noisy(0.3), "cider": noisy(0.1)})
    b = store("b", {"rouge1": noisy(0.2), "cider": noisy(0.2)})
    viewer.page("/")
    may_run, run = threading.Event(), Task._run
    monkeypatch.setattr(Task, "_run", lambda *arguments: may_run.wait() and run(*arguments))
    page = viewer.request(viewer.address("/", metric="cider"))[1].decode()
    assert re.search(r'id="row-(\w+)"', page)[1] == b and "Testing by cider" in page and "randomisation" not in page
    assert viewer.request(viewer.address("/errors"))[0] == 202
    may_run.set()
    assert "test of cider" in viewer.page("/", metric="cider") and "Scorecard" in viewer.page("/errors")


def linked_counts(page):
    return re.findall(r'<a href="(/images[^"]*error=[^"]*)">(\d+)</a>', page)


def test_every_count_of_the_errors_page_leads_to_that_many_images(cli, viewer):
    careful, careless = (row["run"] for row in score_both(cli))
    links = linked_counts(viewer.page("/errors", system=[careless, careful]))
    kinds = {re.search("error=([a-z_]+)", link)[1] for link, _ in links}
    assert kinds >= {"modality", "stated", "in_gold", "sentence", "mistake"}
    assert [count_on(viewer.follow(link)) for link, _ in links] == [int(count) for _, count in links]
    page = viewer.page(system=careless, error="modality|ct|mri")
    assert ids_on(page) == [f"test_{at}" for at in range(12, 24)] and "says MRI; the gold says CT" in page
    worst = cli("errors", careless, "--json").json["runs"][0]["mistakes"]["wrong_side"]["worst"]
    page = viewer.page(system=careless, error="mistake|wrong_side", order="mistakes")
    assert ids_on(page)[: len(worst)] == [example["id"] for example in worst]
    with viewing() as again:
        assert linked_counts(again.page("/errors", system=[careless, careful])) == links


def test_a_taggers_wrong_and_missed_concepts_are_marked_and_lead_to_their_images(viewer):
    gold, values = [[CT], [CT, "C1"], [MRI], [MRI]], [[CT], [CT], [CT], [MRI, "a|b"]]
    store("a", {"f1": [1, 0.7, 0, 0.7]}, task="concepts", gold=gold, values=values)
    assert ids_on(viewer.page(error="wrong")) == ["test_2", "test_3"]
    assert re.findall(r'"concept missed">(C\w+)', viewer.page(error="missed")) == ["C1", MRI]
    links = linked_counts(viewer.page("/errors"))
    assert [ids_on(viewer.follow(link)) for link, _ in links] == [["test_2"], ["test_3"], ["test_2"], ["test_1"]]


@pytest.mark.parametrize(("lost", "told"), [("data", "has moved"), ("data/test", "has no images")])
def test_without_its_images_it_says_so_and_shows_the_text(cli, viewer, lost, told):
    score_both(cli)
    Path(lost).rename("gone")
    page = viewer.page()
    assert told in page and "Computed tomography" in page and "<img" not in page
    assert "Scorecard" in viewer.page("/errors")


def test_a_dicom_with_burned_in_text_is_shown_only_with_the_flag(shared, viewer, tmp_path):
    table = shutil.copytree(shared / "cases/0cf881e/burned-in-dicom", tmp_path / "data") / "studies.csv"
    ids = list(Dataset(table, Workspace()).split("test").ids)
    store("a", {"rouge1": [0.5] * len(ids)}, image_ids=ids, dataset_path=str(table))
    address = first_picture(viewer.page())
    assert all(b"--allow-burned-in" in viewer.request(address + size)[1] for size in ("", "&size=full"))
    with viewing(allow_burned_in=True) as allowing:
        assert Image.open(io.BytesIO(allowing.request(address)[1])).format == "JPEG"


def test_a_removed_run_or_board_and_a_damaged_file_get_a_message(cli, viewer, tmp_path):
    a, b = store("a", {"rouge1": noisy(0.3)}), store("b", {"rouge1": noisy(0.2)})
    assert "b on test_0" in viewer.page(system=[a, b])
    shutil.rmtree(tmp_path / "home/runs" / b)
    assert "no longer on the board" in viewer.page(system=[a, b])
    assert b"Choose another" in viewer.request(viewer.address("/images", board="gone"))[1]
    store("c", {"rouge1": noisy(0.1)})
    next((tmp_path / "home/gold").iterdir()).unlink()
    assert b"missing or damaged" in viewer.request(viewer.address("/images"))[1]
