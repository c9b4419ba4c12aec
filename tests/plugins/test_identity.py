"""What reruns, what is reused, and what a system may see."""

import json
import shutil
import sys
from pathlib import Path
from types import ModuleType

import miniature
import pytest
from miniature import edit_table, values_of
from PIL import Image

import harness

TAGGER = """
import harness
from notebook import note

class Tags(harness.Tagger):
    name = "tags"
    class Options(harness.Options):
        row: int = 0
        weights: harness.Checkpoint = "weights"
    def learns_from(self):
        return ["train.images", "train.concepts"]
    def fit(self, data):
        note("fit tags")
        return data.train.concepts[self.options.row]
    def predict(self, images):
        return [self.state for _ in images]
"""
CAPTIONER = """
import harness
from notebook import note

class Words(harness.Part):
    name = "words"
    def learns_from(self):
        return ["captions"]
    def fit(self, data):
        note("fit words")
        return data.train.captions[0]
"""
WRITER = """
import harness

class Writer(harness.Captioner):
    name = "writer"
    class Options(harness.Options):
        tagger: harness.TaggerRef = "tags"
        suffix: str = ""
    def builds_on(self):
        return super().builds_on() | {"words": "words"}
    def predict(self, images):
        from style.case import shape
        words = self.parts["words"].model.state
        return [shape(words) + tags.value[0] + self.options.suffix for tags in self.parts["tagger"].predict(images)]
"""
FILES = {
    "plugins/tags.py": TAGGER,
    "plugins/words.py": CAPTIONER,
    "plugins/writer.py": WRITER,
    "plugins/notebook.py": "def note(event):\n    with open('events', 'a') as file:\n        print(event, file=file)\n",
    "plugins/style/__init__.py": "",
    "plugins/style/case.py": "from .rules import shape\n",
    "plugins/style/rules.py": "shape = str.lower\n",
    "plugins/unrelated.py": "",
    "weights/model.bin": "1",
}
# What is fitted, and whether there is a new run.
TAGS, WORDS, WRITE = {"fit tags"}, {"fit words"}, {"new run"}


@pytest.fixture
def project(squares, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    yield
    for name in FILES:
        Path(name).unlink(missing_ok=True)
    harness.evaluate("frequent")  # lets the registry notice that the modules are gone


def work(system="writer", folder="plugins", **settings):
    Path("events").write_text("")
    stored = {folder.name for folder in Path("home/runs").glob("*")}
    [run] = harness.evaluate(system, plugin=[f"{folder}/{name}.py" for name in ("tags", "words", "writer")], **settings)
    return run, set(Path("events").read_text().splitlines()) | (set() if run["run"] in stored else WRITE)


def append(name, text="\nX = 1\n"):
    Path(name).write_text(Path(name).read_text() + text)


def repaint(split):
    Image.new("RGB", (9, 9), "red").save(f"squares/{split}/{split}_001.png")


def relabel(name, value):
    edit_table(f"squares/{name}.csv", lambda row, old: value if row == 1 else old)


CHANGES = {
    "nothing": (lambda: None, set()),
    "a file's date": (lambda: Path("squares/train/train_001.png").touch(), set()),
    "an unrelated module": (lambda: append("plugins/unrelated.py"), set()),
    "a gold caption": (lambda: relabel("dev_captions", "Other."), set()),
    "gold concepts": (lambda: relabel("dev_concepts", "C0000009"), set()),
    "an unread image": (lambda: repaint("valid"), set()),
    "a training caption": (lambda: relabel("train_captions", "Other."), WORDS | WRITE),
    "a validation caption": (lambda: relabel("valid_captions", "Other."), WORDS | WRITE),
    "a training concept": (lambda: relabel("train_concepts", "C0000009"), TAGS | WRITE),
    "a training image": (lambda: repaint("train"), TAGS | WRITE),
    "a predicted image": (lambda: repaint("dev"), WRITE),
    "a checkpoint": (lambda: Path("weights/model.bin").write_text("2"), TAGS | WRITE),
    "the tagger's source": (lambda: append("plugins/tags.py"), TAGS | WRITE),
    "the writer's source": (lambda: append("plugins/writer.py"), WRITE),
    "a module imported indirectly": (lambda: append("plugins/style/rules.py"), WRITE),
    "a module that all import": (lambda: append("plugins/notebook.py"), TAGS | WORDS | WRITE),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_reruns_exactly_what_depends_on_it(project, change):
    first, events = work()
    assert events == TAGS | WORDS | WRITE
    apply, expected = CHANGES[change]
    apply()
    second, events = work()
    assert events == expected
    assert (second["run"] == first["run"]) == (not expected)
    assert [(row["run"], row["scores"]) for row in harness.leaderboard()] == [(second["run"], second["scores"])]


@pytest.mark.parametrize(
    ("system", "file", "stale"),
    [
        ("writer", "train_captions", True),
        ("writer", "valid_captions", True),
        ("writer", "train_concepts", True),
        ("writer", "dev_captions", True),
        ("writer", "dev_concepts", False),
        ("writer", "test_captions", False),
        ("writer(tagger=gold)", "dev_concepts", True),
        ("tags", "dev_concepts", True),
        ("tags", "valid_concepts", False),
        ("tags", "train_captions", False),
    ],
)
def test_an_edited_label_file_marks_the_rows_that_read_it_until_they_are_repeated(project, system, file, stale):
    def reasons():
        return [row["marks"].get("stale") for row in harness.leaderboard()]

    work(system)
    assert reasons() == [None]
    relabel(file, "Other." if file.endswith("captions") else "C0000009")
    assert reasons() == [f"{file}.csv changed after it ran" if stale else None]
    work(system)
    assert reasons() == [None]


def test_a_label_file_that_was_only_saved_again_is_refreshed_without_work(project):
    first, _ = work()
    append("squares/train_captions.csv", "\n")
    assert "stale" in harness.leaderboard()[0]["marks"]
    assert work() == (first, set()) and harness.leaderboard()[0]["marks"] == {}


def test_labels_edited_during_a_run_mark_its_row(squares):
    class Slow(harness.Captioner):
        name = "slow"

        def predict(self, images):
            relabel("dev_captions", "Other.")
            return ["A square."] * len(images)

    harness.evaluate(Slow)
    assert harness.leaderboard()[0]["marks"] == {"stale": "dev_captions.csv changed after it ran"}


def test_options_count_and_the_way_of_running_does_not(project):
    first, _ = work()
    assert work(suffix="!")[1] == WRITE
    assert work(tagger="tags(row=1)")[1] == TAGS | WRITE
    assert work("writer(tagger=tags(row=0), suffix='')", batch_size=2, device="cpu") == (first, set())
    assert work(metrics="bleu1")[1] == set()
    assert len(harness.leaderboard()) == 3


def test_an_edit_takes_effect_in_a_running_process_and_undoing_it_restores_the_row(project, cli):
    first, _ = work()
    Path("plugins/style/rules.py").write_text("shape = str.upper\n")
    second, _ = work()
    assert values_of(second) == [value.upper() for value in values_of(first)] != values_of(first)
    Path("plugins/style/rules.py").write_text(FILES["plugins/style/rules.py"])
    assert work() == (first, set())
    assert [row["run"] for row in harness.leaderboard()] == [first["run"]]
    states = {row["run"]: row["state"] for row in cli("runs", "--json").json}
    assert states == {first["run"]: "current", second["run"]: "superseded"}


def test_a_moved_project_is_reused_and_watched_in_its_new_place(project, cli):
    first, _ = work()
    shutil.copytree("plugins", "moved")
    plugins = [part for name in ("tags", "words", "writer") for part in ("--plugin", f"moved/{name}.py")]
    assert miniature.finish(miniature.start("eval", "--system", "writer", "--json", *plugins)) == [first]
    append("plugins/writer.py")
    assert "stale" not in cli("leaderboard").out
    append("moved/writer.py")
    assert "stale" in cli("leaderboard").out


def test_a_class_typed_into_a_notebook_is_keyed_by_its_code(squares):
    cell = "import harness\nclass Cell(harness.Captioner):\n name = 'cell'\n"
    cell += " def predict(self, images): return [say()] * len(images)\n"

    def run(helper):
        namespace = {"__name__": "no_such_module"}
        exec(cell + helper, namespace)
        return harness.evaluate(namespace["Cell"])[0]

    lung, again, brain = (
        run("def say(): return 'lung'"),
        run("def say(): return 'lung'"),
        run("def say(): return 'brain'"),
    )
    assert lung["run"] == again["run"] != brain["run"] and set(values_of(brain)) == {"brain"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def fit(self, data): return data.dev.captions", "learns_from"),
        ("def fit(self, data): return data.test", "no attribute 'test'"),
        (
            "def learns_from(self): return ['images']\n def fit(self, data): return data.train.captions",
            "train.captions",
        ),
        ("def learns_from(self): return ['test.captions']", "cannot hold"),
        ("def predict(self, images): return self.gold(images).captions", "oracle = True"),
        ("def predict(self, images): return images.captions", "no attribute 'captions'"),
    ],
)
def test_labels_are_out_of_reach(squares, body, message):
    Path("peek.py").write_text(f"import harness\nclass Peek(harness.Captioner):\n name = 'peek'\n {body}\n")
    with pytest.raises(harness.HarnessError, match=message):
        harness.evaluate("peek", plugin="peek.py")


def test_an_oracle_follows_the_labels_and_is_never_ranked(squares):
    [first] = harness.evaluate("union(gold, frequent)")
    relabel("dev_concepts", "C0000009")
    [second] = harness.evaluate("union(gold, frequent)")
    assert values_of(second) != values_of(first)
    assert [(row["oracle"], row["rank"]) for row in harness.leaderboard()] == [(True, None)]


def test_dev_is_drawn_from_train_once_and_withheld(squares):
    class Seen(harness.Captioner):
        name = "seen"

        def fit(self, data):
            return json.dumps(data.train.ids)

        def predict(self, images):
            return [self.state] * len(images)

    shutil.rmtree(squares / "dev")
    for path in squares.glob("dev_*"):
        path.unlink()
    rows = miniature.rows_of(harness.evaluate(Seen)[0])
    dev, train = [row["id"] for row in rows], json.loads(rows[0]["value"])
    assert len(dev) == 5 and sorted(dev + train) == list(miniature.read_table(squares / "train_captions.csv"))
    edit_table(squares / "train_concepts.csv", lambda row, old: f"C000000{row % 2 + 1}")
    assert [row["id"] for row in miniature.rows_of(harness.evaluate(Seen)[0])] == dev


def test_only_a_run_on_the_same_dataset_supersedes(squares):
    other = miniature.make_dataset(Path("elsewhere/squares"), {"train": 9, "dev": 4})
    [first], [second] = harness.evaluate("frequent"), harness.evaluate("frequent", data=other)
    assert {row["run"] for row in harness.leaderboard()} == {first["run"], second["run"]}
    shutil.rmtree(other)
    [third] = harness.evaluate("frequent", data=miniature.make_dataset(other, {"train": 9, "dev": 5}))
    assert {row["run"] for row in harness.leaderboard()} == {first["run"], third["run"]}


def test_a_split_without_labels_is_predicted_and_not_ranked(squares):
    for path in squares.glob("test_*"):
        path.unlink()
    [run] = harness.evaluate("frequent", split="test")
    assert (run["images"], run["scores"], harness.leaderboard()) == (10, {}, [])


def test_a_metric_that_cannot_run_is_reported_before_any_work(project, cli):
    Path("harness.toml").write_text('data = "squares"\nprotocol = "quick"\nset = ["bertscore.model=./absent"]\n')
    with pytest.raises(harness.Unavailable, match="bertscore cannot run"):
        work(metrics="bertscore,rouge1")
    assert Path("events").read_text() == ""
    assert list(work()[0]["scores"]) == ["rouge1", "bleu1", "cider"]


NOTEBOOK_HELPERS = {
    "a class": "class Helper:\n def word(self): return WORD\nsay = lambda: Helper().word()",
    "its constructor": "class Helper:\n def __init__(self): self.word = WORD\nsay = lambda: Helper().word",
    "its base": "class Base:\n word = WORD\nclass Helper(Base): pass\nsay = lambda: Helper.word",
    "an object's method": "class Helper:\n def __call__(self): return WORD\nsay = Helper()",
    "an object's attribute": "class Helper:\n def __call__(self): return self.word\nsay = Helper()\nsay.word = WORD",
    "a bound method": "class Helper:\n def word(self): return WORD\nsay = Helper().word",
    "a dataclass": "from dataclasses import *\n@dataclass\nclass H:\n word: str = WORD\nsay = lambda: H().word",
    "a closure": "def make(word): return lambda: word\nsay = make(WORD)",
    "a partial": "import functools\nsay = functools.partial(str, WORD)",
    "a cached function": "import functools\n@functools.cache\ndef say(): return WORD",
    "a keyword's default": "def say(*, word=WORD): return word",
    "a set": "words = {WORD}\nsay = lambda: min(words)",
}


@pytest.mark.parametrize("helper", NOTEBOOK_HELPERS)
def test_an_edit_to_anything_that_a_notebooks_class_uses_is_noticed(squares, monkeypatch, helper):
    def run(word):
        notebook = ModuleType("notebook_session")
        monkeypatch.setitem(sys.modules, notebook.__name__, notebook)
        cell = "import harness\nclass Cell(harness.Captioner):\n name = 'cell'\n"
        cell += " def predict(self, images): return [say()] * len(images)\n"
        exec(cell + NOTEBOOK_HELPERS[helper].replace("WORD", repr(word)), vars(notebook))
        return harness.evaluate(notebook.Cell)[0]

    lung, again, brain = run("lung"), run("lung"), run("brain")
    assert lung["run"] == again["run"] and set(values_of(brain)) == {"brain"}
