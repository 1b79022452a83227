// The page is complete without this script, which adds folding, filtering and copying.
"use strict";
document.documentElement.classList.add("js");

const filters = document.getElementById("filters");
const operations = Array.from(document.querySelectorAll(".op"), (element) => ({
  element,
  rules: Array.from(element.querySelectorAll(".rule"), (row) => ({
    row,
    text: `${element.dataset.family} ${row.textContent}`.toLowerCase(),
  })),
}));

function applyFilters() {
  const words = filters.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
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

// A link must lead somewhere even if its target is folded or filtered away.
function reveal(hash) {
  const target = hash && document.getElementById(hash.slice(1));
  if (!target) return;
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
  if (event.key !== "/" || !filters || event.target === filters.elements.words) return;
  event.preventDefault();
  filters.elements.words.focus();
});
filters?.addEventListener("input", applyFilters);
filters?.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
