"use strict";
const filters = document.getElementById("filters");
const chosen = (id) => document.getElementById(id)?.value ?? "";

function applyFilters() {
  const search = chosen("search").trim().toLowerCase();
  for (const element of document.querySelectorAll("[data-target]")) {
    const fits = (key) => !(key in element.dataset) || ["", element.dataset[key]].includes(chosen(key));
    const text = element.matches(".finding, .file") ? element.textContent.toLowerCase() : search;
    element.toggleAttribute("hidden", !(["target", "family", "standing"].every(fits) && text.includes(search)));
  }
  for (const row of document.querySelectorAll("[data-follows]")) {
    row.hidden = document.getElementById(row.dataset.follows).hidden;
  }
  const all = document.querySelectorAll(".finding").length;
  const shown = document.querySelectorAll(".finding:not([hidden])").length;
  document.getElementById("shown").textContent = shown < all ? `${shown} of ${all}` : "";
}

function openLinkedFinding() {
  const linked = document.getElementById(location.hash.slice(1));
  if (linked?.matches(".finding")) linked.open = true;
}

// A listing starts with declarations, and the fault is further down.
function showWrongLine({ target: finding }) {
  const listing = finding.matches(".finding[open]") && finding.querySelector(".listing");
  if (!listing) return;
  const wrong = listing.querySelector("mark")?.offsetTop ?? listing.scrollHeight;
  listing.scrollTop = wrong - listing.clientHeight * 0.75;
}

filters.hidden = false;
document.addEventListener("toggle", showWrongLine, true);
filters.addEventListener("input", applyFilters);
filters.addEventListener("change", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", openLinkedFinding);
addEventListener("pageshow", applyFilters);
openLinkedFinding();
