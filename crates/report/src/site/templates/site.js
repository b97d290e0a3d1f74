// Search, filters and copy buttons. Every fact is in the pages without this. It writes only text, never markup.
"use strict";

const FILLERS = new Set(
  "a an and are at does for get gets give gives i in is it my not of on only or the to when why with".split(" "),
);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A version stays whole, and `layer_norm` is `layer` and `norm`.
const split = (text) => text.toLowerCase().match(/\d+(?:\.\d+)+|[\p{L}\p{N}]+/gu) ?? [];

function wordsOf(entry) {
  const walker = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
  const shown = [];
  while (walker.nextNode()) shown.push(walker.currentNode.data);
  const text = entry.dataset.only ?? `${shown.join(" ")} ${entry.dataset.words ?? ""}`;
  return [...new Set([...split(text), ...split(text.replaceAll("_", ""))])];
}

// `2.1` finds 2.1.0 and not 2.16.0, and `leaks` finds `leak`.
function has(words, asked) {
  if (/^\d/.test(asked)) return words.some((word) => word === asked || word.startsWith(`${asked}.`));
  const stem = asked.length > 4 ? asked.replace(/(?:es|s)$/, "") : asked;
  return words.some((word) => word.startsWith(stem));
}

function setUpFinder(form) {
  const scope = form.closest("[data-scope]") ?? document;
  const entries = all("[data-entry]", scope).map((node) => ({
    node,
    words: wordsOf(node),
    names: split(node.dataset.names ?? ""),
  }));
  const [fields, selects] = [all("input, select", form), all("select", form)];

  function show() {
    const query = form.elements.q.value.trim();
    const typed = [...new Set(split(query))];
    const telling = typed.filter((word) => !FILLERS.has(word));
    const asked = telling.length ? telling : typed;
    const chosen = selects.filter((select) => select.value);
    const isIdle = !asked.length && !chosen.length;
    const allowed = entries.filter(({ node }) =>
      chosen.every((select) => (node.dataset[select.name] ?? "").split(" ").includes(select.value)),
    );
    const hits = asked.map((word) => new Set(allowed.filter((entry) => has(entry.words, word))));
    const whole = allowed.filter((entry) => hits.every((set) => set.has(entry)));
    // Where nothing has every word, a rare word counts for more than a common one.
    const score = (entry) => hits.reduce((sum, set) => sum + (set.has(entry) ? Math.log(1 + allowed.length / set.size) : 0), 0);
    const best = Math.max(0, ...allowed.map(score));
    const found = new Set(whole.length ? whole : allowed.filter((entry) => best && score(entry) >= 0.75 * best));

    const isPartial = !whole.length && found.size;
    // A device or an op is worth showing as soon as it is named, whatever else is asked.
    for (const entry of allowed) if (asked.some((word) => word.length > 1 && entry.names.includes(word))) found.add(entry);

    for (const button of all("[type=reset]", form)) button.hidden = isIdle;
    for (const entry of entries) entry.node.hidden = !found.has(entry);
    for (const part of all("[data-idle]", scope)) part.hidden = !isIdle;
    for (const group of all("[data-group]", scope)) {
      const isEmpty = !group.querySelector("[data-entry]:not([hidden])");
      group.hidden = isIdle ? "asked" in group.dataset : isEmpty;
    }
    for (const note of all("[data-none]", scope)) note.hidden = isIdle || found.size > 0;
    for (const link of all("[data-carry]", scope)) link.search = new URLSearchParams({ q: query });
    const count = found.size === 1 ? "1 match" : `${found.size} matches`;
    form.querySelector("[role=status]").textContent = isIdle ? "" : isPartial ? `Nothing has all of these words. The nearest: ${count}.` : `${count}.`;
  }

  function remember() {
    const address = new URL(location.href);
    address.search = new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
    history.replaceState(null, "", address);
  }

  const given = new URLSearchParams(location.search);
  for (const field of fields) field.value = given.get(field.name) ?? "";
  for (const select of selects) select.selectedIndex = Math.max(select.selectedIndex, 0);
  const update = () => (show(), remember());
  form.addEventListener("input", update);
  form.addEventListener("reset", () => (form.elements.q.focus(), setTimeout(update)));
  form.addEventListener("submit", (event) => event.preventDefault());
  show();
}

function addCopyButton(block) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    const code = block.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  block.prepend(button);
}

// Not every browser opens the folds around what a link points to.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target.matches("li")) all("details", target).forEach((fold) => (fold.open = true));
  target.scrollIntoView();
}

all(".needs-script").forEach((part) => (part.hidden = false));
all("form.finder").forEach(setUpFinder);
all("pre.command, pre.source").forEach(addCopyButton);
addEventListener("hashchange", reveal);
reveal();
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  (document.querySelector(".finder input") ?? document.querySelector("header input")).focus();
});
