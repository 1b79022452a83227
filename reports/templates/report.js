// The page is complete without this script, which adds folding, filtering and copying.
"use strict";
document.documentElement.classList.add("js");

const filters = document.getElementById("filters");
const kinds = document.getElementById("kinds");
const operations = Array.from(document.querySelectorAll(".op"), (element) => ({
  element,
  rules: Array.from(element.querySelectorAll(".rule"), (row) => ({
    row,
    text: `${element.dataset.family} ${row.textContent}`.toLowerCase(),
  })),
}));

function wordsIn(form) {
  return form.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
}

function applyFilters() {
  const words = wordsIn(filters);
  const status = filters.elements.status.value;
  const filtering = words.length > 0 || status !== "";
  let shown = 0;
  for (const { element, rules } of operations) {
    const before = shown;
    for (const { row, text } of rules) {
      const wanted = !status || row.dataset.status === status;
      row.hidden = !(wanted && words.every((word) => text.includes(word)));
      if (!row.hidden) shown += 1;
    }
    element.hidden = shown === before;
    element.open = filtering && !element.hidden;
  }
  filters.elements.shown.value = filtering ? `Matching rules: ${shown.toLocaleString("en")}` : "";
}

function showOnly(status) {
  filters.elements.words.value = "";
  filters.elements.status.value = status;
  applyFilters();
}

function filterChanges() {
  const words = wordsIn(kinds);
  const kind = kinds.elements.kind.value;
  for (const change of document.querySelectorAll(".change")) {
    const text = `${change.id} ${change.dataset.text}`.toLowerCase();
    const wanted = !kind || change.dataset.kind === kind;
    change.hidden = !(wanted && words.every((word) => text.includes(word)));
  }
  for (const group of document.querySelectorAll(".group")) {
    group.hidden = !group.querySelector(".change:not([hidden])");
  }
  const shown = document.querySelectorAll(".change:not([hidden])").length;
  kinds.elements.shown.value = kind || words.length ? `Matching changes: ${shown}` : "";
}

// A link must lead somewhere even if its target is folded or filtered away.
function reveal(hash) {
  const target = hash && document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.matches(".change[hidden]")) {
    kinds.reset();
    filterChanges();
  }
  if (target.closest("[hidden]")) showOnly("");
  const fold = target.closest("details");
  if (fold) fold.open = true;
  target.scrollIntoView();
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Pages served over plain HTTP have no clipboard API.
    code.closest("details").open = true;
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (link?.dataset.show) showOnly(link.dataset.show);
  if (link) reveal(link.hash);
  if (target.matches(".copy")) copy(target);
  const family = target.closest(".family")?.querySelector("button");
  family?.setAttribute("aria-expanded", family.getAttribute("aria-expanded") === "false");
});
document.addEventListener("keydown", (event) => {
  const search = (kinds ?? filters)?.elements.words;
  if (event.key !== "/" || !search || event.target.type === "search") return;
  event.preventDefault();
  search.focus();
});
filters?.addEventListener("input", applyFilters);
kinds?.addEventListener("input", filterChanges);
document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
