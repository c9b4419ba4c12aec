const review = document.body.dataset.review;
const slots = `caption review ${review} by `;
const cases = [...document.querySelectorAll(".case")];
const byId = (id) => document.getElementById(id);
// The work of the raters whom the browser's storage would not keep.
const unkept = new Map();

// The present rater's file, as Save writes it. It is null while the page asks who is rating.
let work = null;
let shown = 0;
let undoable = [];
let lastSaved = null;

function tell(text) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

// Keeping each rater's work

function slotOf(rater) {
  return slots + rater.normalize().trim().toLowerCase();
}

function everyonesWork() {
  try {
    const stored = Object.keys(localStorage).filter((slot) => slot.startsWith(slots));
    return new Map([...stored.map((slot) => [slot, JSON.parse(localStorage.getItem(slot))]), ...unkept]);
  } catch {
    return unkept;
  }
}

function keep() {
  try {
    localStorage.setItem(slotOf(work.rater), JSON.stringify(work));
    unkept.delete(slotOf(work.rater));
  } catch {
    unkept.set(slotOf(work.rater), work);
    tell("This browser does not keep your work. Press Save before you close the tab.");
  }
}

function emptyWork(rater, began = new Date().toISOString()) {
  const ratings = cases.map((_, index) => ({ item: index + 1, choice: null, errors: [[], []], comment: "" }));
  return { review, rater, began, ratings };
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(work, null, 1)], { type: "application/json" }));
  link.download = `ratings-${work.rater.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40)}-${review.slice(0, 6)}.json`;
  link.click();
  lastSaved = { file: link.download, content: JSON.stringify(work) };
  draw();
}

function isRating(rating) {
  const hasTwoLists = [0, 1].every((side) => Array.isArray(rating?.errors?.[side]));
  return hasTwoLists && Number.isInteger(rating.item) && rating.item - 1 in cases && typeof rating.comment === "string";
}

// Where both the file and this browser have an answer for an image, the later one stays.
async function load(file) {
  const saved = await file.text().then(JSON.parse).catch(() => null);
  if (saved?.review && saved.review !== review) return tell(`${file.name} is from another review.`);
  if (!saved?.review || !saved.rater?.trim?.() || !saved.ratings?.every?.(isRating)) {
    return tell(`${file.name} is not a file that this page saved.`);
  }
  const merged = everyonesWork().get(slotOf(saved.rater)) ?? emptyWork(saved.rater.trim(), saved.began ?? null);
  for (const rating of saved.ratings) {
    const here = merged.ratings[rating.item - 1];
    if ((rating.changed ?? 0) >= (here.changed ?? 0)) merged.ratings[rating.item - 1] = rating;
  }
  begin(merged);
}

// Showing the page

function rated({ ratings }) {
  return ratings.filter((rating) => rating.choice).length;
}

function welcome() {
  work = null;
  const buttons = [...everyonesWork().values()].map((kept) => {
    const button = document.createElement("button");
    button.textContent = `Go on as ${kept.rater} (${rated(kept)} of ${cases.length} rated)`;
    button.onclick = () => beginAs(kept.rater);
    return button;
  });
  byId("known").replaceChildren(...buttons);
  byId("rater").value = "";
  draw();
  byId("rater").focus();
}

function beginAs(rater) {
  begin(everyonesWork().get(slotOf(rater)) ?? emptyWork(rater.trim()));
}

function begin(chosen) {
  [work, undoable, lastSaved] = [chosen, [], null];
  tell("");
  keep();
  go(work.ratings.findIndex((rating) => !rating.choice));
}

function go(index) {
  shown = Math.min(Math.max(index, 0), cases.length - 1);
  document.activeElement.blur();
  draw();
  for (const frame of cases[shown].querySelectorAll(".frame")) place(frame, 1, 0, 0);
  scrollTo(0, 0);
}

function draw() {
  byId("welcome").hidden = Boolean(work);
  byId("work").hidden = !work;
  cases.forEach((form, index) => (form.hidden = !work || index !== shown));
  if (!work) return;
  const { choice, errors, comment } = work.ratings[shown];
  const ticked = { choice: [choice], errors1: errors[0], errors2: errors[1] };
  for (const box of cases[shown].querySelectorAll("input")) box.checked = ticked[box.name].includes(box.value);
  cases[shown].elements.comment.value = comment;
  const count = rated(work);
  const isSaved = lastSaved?.content === JSON.stringify(work);
  const advice = count === cases.length && !isSaved ? ". Press Save." : "";
  byId("name").textContent = work.rater;
  byId("place").textContent = `Image ${shown + 1} of ${cases.length}, ${count} rated${advice}`;
  byId("saved").textContent = isSaved ? `Saved as ${lastSaved.file}` : lastSaved ? "Changed since your last file" : "";
  byId("back").disabled = shown === 0;
  byId("next").disabled = shown === cases.length - 1;
  byId("undo").disabled = !undoable.length;
  document.querySelector("progress").value = count;
}

// Answering

function answer(rating) {
  work.ratings[rating.item - 1] = { ...rating, changed: Date.now() };
  keep();
  draw();
}

function undo() {
  const step = undoable.pop();
  if (!step) return;
  answer(step.before);
  go(step.before.item - 1);
}

document.querySelector("main").addEventListener("input", ({ target }) => {
  const isTypingOn = target.name === "comment" && undoable.at(-1)?.target === target;
  if (!isTypingOn) undoable.push({ target, before: work.ratings[shown] });
  const form = new FormData(cases[shown]);
  const errors = [form.getAll("errors1"), form.getAll("errors2")];
  answer({ item: shown + 1, choice: form.get("choice"), errors, comment: cases[shown].elements.comment.value });
});

document.addEventListener("keydown", (event) => {
  if (!work) return;
  if (event.target.matches("textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = keyOf(event);
  if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const box = [...cases[shown].querySelectorAll("input")].find((each) => each.dataset.key === key);
  if (key === "arrowleft") go(shown - 1);
  else if (key === "arrowright") go(shown + 1);
  else if (key === "z") undo();
  else if (box) box.click();
  else if (!zoomByKey(event, cases[shown].querySelectorAll(".frame"))) return;
  event.preventDefault();
});

// A second tab of this page must not write its older answers over these.
addEventListener("storage", ({ key, newValue }) => {
  if (!work || key !== slotOf(work.rater) || !newValue) return;
  work = JSON.parse(newValue);
  draw();
});
addEventListener("beforeunload", (event) => {
  const isSaved = (kept) => JSON.stringify(kept) === lastSaved?.content;
  if (![...unkept.values()].every(isSaved)) event.preventDefault();
});
addEventListener("submit", (event) => event.preventDefault());
byId("begin").onsubmit = () => beginAs(byId("rater").value);
byId("choose-file").onclick = () => byId("load").click();
byId("load").onchange = async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
};
byId("back").onclick = () => go(shown - 1);
byId("next").onclick = () => go(shown + 1);
byId("undo").onclick = undo;
byId("save").onclick = save;
byId("leave").onclick = welcome;

welcome();
