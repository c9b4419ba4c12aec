"use strict";
{% include "zoom.js" %}

// The server makes every page from its address. This script only fetches pages in place, and adds the keys.
const byId = (id) => document.getElementById(id);
const parsed = (address) => new URL(address, location);
let requests = 0;
// The address that was last asked for, so that a second click during a slow page adds to the first.
let wanted;
let loading = Promise.resolve();
let lastKey = Promise.resolve();

function tell(text) {
  document.body.classList.remove("busy");
  byId("news").textContent = text;
  byId("news").hidden = false;
}

// `how` is "push" for a new entry in the history, "replace" for the present one, or "back" for one that was left.
function go(address, how = "push") {
  const request = ++requests;
  wanted = String(address);
  document.body.classList.toggle("busy", how === "push");
  loading = fetch(address)
    .then((response) => response.text())
    .then((html) => request === requests && show(new DOMParser().parseFromString(html, "text/html"), how))
    .catch(() => tell("The viewer does not answer. Start harness view again, and open its new link."));
  return loading;
}

function show(page, how) {
  if (!page.body.dataset.address) return tell(`${page.body.textContent.trim()} (see the terminal)`);
  const focused = document.activeElement;
  const wasOpen = document.querySelector("[data-current]")?.id;
  const scrolled = [...document.querySelectorAll("[data-scrolls]")].map((box) => [box.id, box.scrollTop]);
  const content = (each) => `${each.title} ${each.querySelector(".card .open")?.textContent}`;
  let top = content(page) === content(document) ? scrollY : 0;
  if (how === "back") top = history.state?.top ?? top;
  if (how === "push" && page.body.dataset.address !== document.body.dataset.address) {
    history.replaceState({ top: scrollY }, "");
    history.pushState(null, "");
  }
  document.title = page.title;
  document.body.replaceWith(page.body);
  for (const [id, offset] of scrolled) byId(id)?.scrollTo(0, offset);
  scrollTo(0, top);
  begin();
  if (document.querySelector("dialog")) return;
  if (wasOpen) return byId(wasOpen)?.focus();
  byId(focused.id)?.focus({ preventScroll: true });
  if (focused.type === "search") byId(focused.id)?.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

function begin() {
  wanted = document.body.dataset.address;
  history.replaceState(history.state, "", wanted);
  document.querySelector("dialog")?.showModal();
  const request = requests;
  if ("waits" in document.body.dataset) setTimeout(() => request === requests && go(location, "replace"), 300);
}

// A key that is pressed while a page loads applies to that page.
function inTurn(act) {
  lastKey = lastKey.then(() => loading).then(act);
}

function follow(link) {
  return link?.href && go(link.href);
}

// To the next or the previous image, turning the page where it ends.
async function move(step) {
  if (document.querySelector("dialog")) return follow(byId(step > 0 ? "later" : "earlier"));
  const cards = () => [...document.querySelectorAll(".card")];
  const present = cards().indexOf(document.activeElement.closest(".card"));
  const inSight = cards().find((card) => card.getBoundingClientRect().top > 0);
  const next = present < 0 ? inSight : cards()[present + step];
  if (next) return next.focus();
  const turn = byId(step > 0 ? "later-page" : "earlier-page");
  if (!turn?.href) return;
  await follow(turn);
  cards().at(step > 0 ? 0 : -1)?.focus();
}

// A control's value goes into the address. A tick adds to a list, or takes from it.
function change({ name, value, type, checked }) {
  const address = parsed(wanted);
  const fields = address.searchParams;
  if (type !== "checkbox") fields.set(name, value);
  else if (checked) fields.append(name, value);
  else fields.delete(name, value);
  if (name === "system") {
    fields.delete("system", "none");
    if (!fields.has("system")) fields.set("system", "none");
  }
  if (name !== "pick") for (const field of ["page", "open"]) fields.delete(field);
  go(address);
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (event.target.matches("[data-copy]")) copy(event.target);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  follow(link);
});
addEventListener("change", ({ target }) => (target.id === "board" ? go(target.value) : change(target)));
addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", () => go(location, "back"));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !byId("count")) return;
  const key = keyOf(event);
  if (event.target.matches("select, [type=search]") && key !== "escape") {
    // A list has no use for these two, and it still has the focus after an order was chosen.
    if (!event.target.matches("select") || !["arrowleft", "arrowright"].includes(key)) return;
  }
  const present = () => document.querySelector("dialog") ?? document.activeElement.closest(".card");
  const step = { arrowright: 1, j: 1, arrowleft: -1, k: -1 }[key];
  if (step && event.repeat && document.body.classList.contains("busy")) return;
  if (step) inTurn(() => move(step));
  else if (key === "escape") inTurn(() => follow(byId("close")) || document.activeElement.blur());
  else if (key === "enter" && event.target.matches(".card")) inTurn(() => follow(present()?.querySelector(".open")));
  else if (key === "x") inTurn(() => present()?.querySelector(".pick input").click());
  else if (key === "/") byId("text").focus();
  else if (!zoomByKey(event, document.querySelectorAll(".frame"))) return;
  event.preventDefault();
});

// A board takes in new runs by itself. Other pages would move under the reader, so they only say so.
setInterval(async () => {
  if (document.hidden || document.body.classList.contains("busy")) return;
  const reply = await fetch(`/stamp?token=${parsed(location).searchParams.get("token")}`).catch(() => null);
  if (!reply?.ok || (await reply.text()) === document.body.dataset.stamp) return;
  if ("followsRuns" in document.body.dataset) go(location, "replace");
  else tell("The workspace's runs have changed. Your next click takes them in.");
}, 2000);

begin();
