"use strict";

// Rows move only within their own body, so runs that are set apart stay below the ranked ones.
function sortBy(table, heading) {
  const before = heading.getAttribute("aria-sort");
  const rising = before ? before === "descending" : heading.hasAttribute("data-rising");
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const direction = rising ? 1 : -1;
  const compare = (one, other) => {
    const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
    if (a.matches(".name")) return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === undefined || y === undefined) return (x === undefined) - (y === undefined);
    return direction * (x - y);
  };
  for (const body of table.tBodies) body.append(...[...body.rows].sort(compare));
}

function matches(text, query) {
  return query.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

for (const table of document.querySelectorAll("table.ranking")) {
  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => sortBy(table, button.parentElement));
  }
  table.closest(".board").querySelector(".filter").addEventListener("input", (event) => {
    for (const name of table.querySelectorAll("tbody .name")) {
      name.parentElement.hidden = !matches(name.textContent, event.target.value);
    }
  });
}
