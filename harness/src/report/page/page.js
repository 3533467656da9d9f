"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const filters = document.getElementById("filters");
const controls = all("[name]", filters);
const KEYS = all("select", filters).map((select) => select.name);
const chosen = (name) => filters.elements[name].value;

// Only what a closed finding shows is searched: nearly every listing holds nearly every word.
function fitsSearch(element) {
  const words = chosen("search").toLowerCase().split(/\s+/);
  const text = (element.querySelector("summary") ?? element).textContent.toLowerCase();
  return words.every((word) => text.includes(word));
}

// A filter holds only for what has such a property.
function fits(element) {
  const has = (key) => {
    const value = element.dataset[key];
    return value === undefined || (key === "operation" ? value.split(",") : [value]).includes(chosen(key));
  };
  return KEYS.filter(chosen).every(has) && (!element.matches(".finding, .file") || fitsSearch(element));
}

function applyFilters() {
  for (const element of all("[data-compiler]")) element.toggleAttribute("hidden", !fits(element));
  for (const trend of all("[data-only]")) trend.hidden = trend.dataset.only !== chosen("compiler");
  for (const row of all("[data-follows]")) row.hidden = document.getElementById(row.dataset.follows).hidden;
  if (chosen("compiler")) all(".map:not([hidden])").forEach((map) => (map.open = true));
  const [total, shown] = [all(".finding").length, all(".finding:not([hidden])").length];
  document.getElementById("shown").textContent = shown < total ? `${shown} of ${total}` : "";
}

// The query holds the filters and the fragment a finding. Other parts of the query are the server's.
function addressWith(values, fragment) {
  const address = new URL(location);
  for (const { name } of controls) {
    address.searchParams.delete(name);
    if (values[name]) address.searchParams.set(name, values[name]);
  }
  address.hash = fragment;
  return address;
}

function choose(values) {
  for (const control of controls) {
    const value = values[control.name] ?? "";
    // An address from another night may name what tonight lacks, and must then show nothing.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.add(new Option(value, value));
      control.closest("label").hidden = false;
    }
    control.value = value;
  }
}

function keepFilters() {
  applyFilters();
  const fragment = linked()?.closest("[hidden]") ? "" : location.hash;
  try {
    history.replaceState(null, "", addressWith(Object.fromEntries(new FormData(filters)), fragment));
  } catch {
    // A page in a sandboxed frame may not change its address, and filters all the same.
  }
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function linked() {
  const name = location.hash.slice(1);
  const isNamed = (element) => decoded(element.id) === decoded(name);
  return name ? document.getElementById(name) ?? all(".finding, .variant").find(isNamed) : undefined;
}

function openLinkedFinding() {
  const [finding, absent] = [linked()?.closest(".finding"), document.getElementById("absent")];
  absent.hidden = !location.hash || Boolean(linked());
  absent.textContent = absent.hidden ? "" : `${decoded(location.hash.slice(1))} is not on this page.`;
  if (!absent.hidden) absent.scrollIntoView();
  if (!finding) return;
  if (finding.hidden) {
    choose({});
    keepFilters();
  }
  finding.open = true;
  finding.querySelector("summary").focus({ preventScroll: true });
  linked().scrollIntoView();
}

function readAddress() {
  choose(Object.fromEntries(new URLSearchParams(location.search)));
  applyFilters();
  openLinkedFinding();
}

// A listing starts with declarations, and the fault is further down.
function showWrongLine({ target: finding }) {
  const listing = finding.matches(".finding[open]") && finding.querySelector(".listing");
  if (!listing) return;
  const wrong = listing.querySelector("mark")?.offsetTop ?? listing.scrollHeight;
  listing.scrollTop = wrong - listing.clientHeight * 0.75;
}

// Browsers give no clipboard to a page that is served over plain HTTP.
async function copyCommand(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  const written = navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = (await written) || document.execCommand("copy") ? "Copied" : "Selected";
  button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
}

function toggleCounts(row) {
  const wasOpen = row.getAttribute("aria-expanded") === "true";
  row.setAttribute("aria-expanded", !wasOpen);
  if (wasOpen) return row.nextElementSibling.remove();
  const types = all(".head span", row.closest(".map"));
  const typesBySaying = new Map();
  all("i", row).forEach((cell, column) => {
    const saying = cell.title || ({ x: "unsupported", n: "not run" }[cell.className] ?? "no such form");
    typesBySaying.set(saying, [...(typesBySaying.get(saying) ?? []), types[column].textContent]);
  });
  const counts = Object.assign(document.createElement("ul"), { className: "counts" });
  for (const [saying, names] of typesBySaying) {
    counts.append(Object.assign(document.createElement("li"), { textContent: `${names.join(", ")}: ${saying}` }));
  }
  row.after(counts);
}

function onClick(event) {
  const control = event.target.closest("a, button");
  if (control?.matches(".copy")) copyCommand(control);
  if (control?.matches(".row")) toggleCounts(control);
  if (control?.matches("#clear")) {
    choose({});
    keepFilters();
  }
  // A link to the fragment that the address already has raises no event.
  if (control?.hash && control.href === location.href) openLinkedFinding();
}

for (const count of all(".count")) {
  const { chooseCompiler: compiler, chooseStatus: status } = count.dataset;
  count.href = addressWith({ compiler, status }, "findings");
}
document.documentElement.classList.add("scripted");
filters.hidden = false;
filters.addEventListener("input", keepFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("toggle", showWrongLine, true);
document.addEventListener("click", onClick);
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
readAddress();
