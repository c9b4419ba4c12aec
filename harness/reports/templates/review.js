const review = document.body.dataset.review;
const slot = `caption review ${review}`;
const cases = [...document.querySelectorAll(".case")];
const [rater, place, message] = ["rater", "place", "message"].map((id) => document.getElementById(id));
let shown = 0;

function answers() {
  const ratings = cases.map((form, index) => {
    const data = new FormData(form);
    const errors = [data.getAll("errors1"), data.getAll("errors2")];
    return { item: index + 1, choice: data.get("choice"), errors, comment: data.get("comment") };
  });
  return { review, rater: rater.value.trim(), ratings };
}

function fill(kept) {
  rater.value = kept?.rater ?? "";
  cases.forEach((form, index) => {
    const { choice, errors = [], comment = "" } = kept?.ratings[index] ?? {};
    const ticked = { choice: [choice], errors1: errors[0], errors2: errors[1] };
    for (const box of form.querySelectorAll("input")) box.checked = ticked[box.name]?.includes(box.value) ?? false;
    form.elements.comment.value = comment;
  });
}

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    message.textContent = "This browser does not keep your work. Press Save before you close the tab.";
  }
}

function show(index) {
  shown = Math.min(Math.max(index, 0), cases.length - 1);
  cases.forEach((form, at) => (form.hidden = at !== shown));
  const rated = answers().ratings.filter((rating) => rating.choice).length;
  place.textContent = `Image ${shown + 1} of ${cases.length}, ${rated} rated${rated === cases.length ? ". Press Save." : ""}`;
}

function restore() {
  withStorage((storage) => fill(JSON.parse(storage.getItem(slot))));
}

function save() {
  const saved = answers();
  if (!saved.rater) {
    message.textContent = "Type your name or initials first.";
    return rater.focus();
  }
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(saved, null, 1)], { type: "application/json" }));
  link.download = `ratings-${saved.rater.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40)}-${review.slice(0, 6)}.json`;
  link.click();
  message.textContent = `Saved as ${link.download}, among your downloads.`;
}

document.addEventListener("input", () => {
  withStorage((storage) => storage.setItem(slot, JSON.stringify(answers())));
  show(shown);
});
// A second tab of this page must not write its older answers over these.
window.addEventListener("storage", () => (restore(), show(shown)));
document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea, #rater")) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target === rater)) event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const box = [...cases[shown].querySelectorAll("input")].find((each) => each.dataset.key === event.key.toLowerCase());
  if (step || box) event.preventDefault();
  if (step) show(shown + step);
  box?.click();
});
document.getElementById("back").onclick = () => show(shown - 1);
document.getElementById("next").onclick = () => show(shown + 1);
document.getElementById("save").onclick = save;
document.getElementById("clear").onclick = () => {
  if (!confirm("Remove all answers from this browser? Saved files stay.")) return;
  withStorage((storage) => storage.removeItem(slot));
  fill(null);
  show(0);
};

restore();
show(answers().ratings.findIndex((rating) => !rating.choice));
