// What both pages share. Data only ever becomes text nodes, never markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);

// el("td.number", {colspan: 2}, "text", node). A false, null or undefined child is left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(name, value);
      else node.setAttribute(name, value);
    }
  }
  return fill(node, children);
}

function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat(2)) {
    if (child !== false && child !== null && child !== undefined) node.append(child);
  }
  return node;
}

function table(headings, rows) {
  return el("table",
    el("thead", el("tr", headings.map((heading) => el("th", {scope: "col"}, heading)))),
    el("tbody", rows.map((row) => el("tr", row.map((value) => el("td", value))))));
}

// The rows of a <dl>, without those that have no value.
const facts = (pairs) =>
  pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]);

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const naturalOrder = new Intl.Collator("en", {numeric: true}).compare;
const distinct = (values) => [...new Set(values)].sort(naturalOrder);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function formatTime(seconds) {
  const date = new Date(seconds * 1000);
  return isNaN(date) ? "" : `${date.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

// The page's state lives in the URL's fragment, so that a link carries it.
const params = {
  get: (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "",
  set(changes) {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) {
      if (value) state.set(name, value);
      else state.delete(name);
    }
    history.replaceState(null, "", `#${state}`);
  },
};

// Worst first. Each has a sign as well as a tone, so that nothing depends on colour.
const VERDICTS = {
  "race": ["✕", "bad"],
  "fault": ["✕", "bad"],
  "hang": ["✕", "bad"],
  "mismatch": ["✕", "bad"],
  "flaky": ["✕", "bad"],
  "compiler-crash": ["✕", "bad"],
  "not-run": ["?", "unrun"],
  "compile-error": ["!", "warn"],
  "unsupported": ["–", "idle"],
  "pass": ["✓", "good"],
};
const STATE_TONES = {"new": "loud", "back-again": "loud", "known": "warn", "fixed": "good"};

const toneOf = (verdict) => VERDICTS[verdict][1];
const verdictTag = (verdict, text = verdict) =>
  el(`span.tag.${toneOf(verdict)}`, `${VERDICTS[verdict][0]} ${text}`);
const stateTag = (state) => el(`span.tag.${STATE_TONES[state]}`, state.replace("-", " "));
const findingPage = (id) => `finding-${id}.html`;

// A tall bar for a run in which the finding failed, a ring for one that fixed it, else a dot.
function historyStrip(letters, runs = []) {
  const kinds = {"x": ["failed", "failed"], "f": ["fixed", "fixed"], ".": ["unseen", "not seen"]};
  const failed = letters.split("x").length - 1;
  return el("span.history",
    {"role": "img", "aria-label": `Failed in ${failed} of ${plural(letters.length, "run")}`},
    [...letters].map((letter, i) => {
      const [kind, words] = kinds[letter];
      return el(`i.${kind}`, {title: runs[i] ? `Run ${runs[i].run}: ${words}` : words});
    }));
}

function showEnvironment(run) {
  const isHash = (value) => /^[0-9a-f]{32}$/.test(value);
  fill(byId("environment"), facts([
    ["command", run.command && el("code", run.command)],
    ...Object.entries(run.environment).map(([name, value]) =>
      [name, isHash(value) ? el("code.aside", value) : value]),
  ]));
}
