// The overview: findings by urgency, the matrix of one run, and what it did not check.
"use strict";

const FIRST_FINDINGS = 40;

const cells = readCells(data.cells);
const axes = varyingAxes(cells);
const findingsById = new Map(data.findings.map((finding) => [finding.id, finding]));
let findingLimit = FIRST_FINDINGS;

// "New" lasts until triage, so this says which are tonight's, and which tonight did not see.
function describeNew() {
  const all = data.findings.filter(({state}) => state === "new");
  const fresh = all.filter((finding) => finding.first_run === data.run).length;
  const unseen = all.filter((finding) => finding.last_run < data.run).length;
  const notes = [
    fresh > 0 && fresh < all.length && `${number(fresh)} first seen in this run`,
    unseen > 0 && `${number(unseen)} only in earlier runs`,
  ].filter(Boolean);
  return plural(all.length, "new finding") + (notes.length ? ` (${notes.join("; ")})` : "");
}

function headline() {
  const count = (state) => data.findings.filter((finding) => finding.state === state).length;
  const fixed = data.findings.filter((finding) => finding.fixed_run === data.run).length;
  const unrun = cells.filter((cell) => cell.verdict === "not-run").length;
  const isChecked = cells.some((cell) => ["good", "bad"].includes(toneOf(cell.verdict)));
  const unjudged = cells.filter((cell) => toneOf(cell.verdict) === "bad" && !cell.finding).length;
  const parts = [
    !data.finished && "unfinished run",
    unjudged && `${plural(unjudged, "failing cell")} not yet judged`,
    !isChecked && "nothing was checked",
    count("new") && describeNew(),
    count("back-again") && `${count("back-again")} back again`,
    isChecked && !unjudged && !count("new") && !count("back-again") && "no new findings",
    count("known") && `${count("known")} known`,
    fixed && `${fixed} fixed`,
    unrun && `${plural(unrun, "cell")} not run`,
  ];
  return parts.filter(Boolean).join(", ").replace(/^./, (letter) => letter.toUpperCase());
}

function showHeader() {
  const {host, gpu} = data.environment;
  byId("headline").textContent = headline();
  document.title = `${headline()} · diffkern run ${data.run}`;
  byId("setting").textContent =
    [`Run ${data.run}`, formatTime(data.started), host, gpu === "none" ? "no GPU" : gpu]
      .filter(Boolean).join(" · ");
  const counts = tally(cells);
  fill(byId("bar"), counts.map(([verdict, count]) => {
    const part = el(`span.${toneOf(verdict)}`);
    part.style.flexGrow = count;
    return part;
  }));
  fill(byId("totals"), [
    el("span", plural(cells.length, "cell")),
    counts.map(([verdict, count]) => verdictTag(verdict, `${number(count)} ${verdict}`)),
  ]);
  fill(byId("caveats"), data.caveats.map((text) => el("p.caveat", text)));
}

function findingRow(finding) {
  const when = [
    finding.untriaged && `not triaged under ${finding.untriaged}`,
    finding.fixed_run ? `fixed in run ${finding.fixed_run}`
      : finding.last_run !== data.run && `last failed in run ${finding.last_run}`,
  ].filter(Boolean);
  return el("li",
    el("span.state", stateTag(finding.state)),
    el("span.what",
      el("a", {href: findingPage(finding.id)}, finding.kernel),
      el("span.aside", ` #${finding.id} ${[finding.verdict, ...when].join(" · ")}`),
      el("span.summary", finding.summary),
      finding.note && el("span.summary.note", finding.note)),
    el("span.blame", el("small", "blame"), el("b", finding.blame),
      finding.family && el("span.aside", ` ${finding.family}`)),
    historyStrip(finding.history, data.runs));
}

function findingFilter() {
  const text = params.get("q").toLowerCase();
  const [verdict, blame, state] = ["verdict", "blame", "state"].map(params.get);
  return (finding) =>
    (!verdict || finding.verdict === verdict) && (!blame || finding.blame === blame) &&
    (!state || finding.state === state) &&
    `${finding.kernel} ${finding.summary} ${finding.note}`.toLowerCase().includes(text);
}

function showFindings() {
  const matching = data.findings.filter(findingFilter());
  const total = data.findings.length;
  byId("findings-count").textContent =
    matching.length < total ? `${matching.length} of ${total}` : total;
  fill(byId("findings"), matching.length ? matching.slice(0, findingLimit).map(findingRow)
    : [el("li.empty", total ? "No finding matches the filters." : "No findings.")]);
  byId("more-findings").hidden = matching.length <= findingLimit;
  byId("more-findings").textContent = `Show all ${number(matching.length)}`;
}

// Axis filters choose cells. The others choose kernels, so that a failure keeps its neighbours.
function showMatrix() {
  const text = params.get("q").toLowerCase();
  const chosen = axes.filter(params.get).map((axis) => [axis, params.get(axis)]);
  const verdict = params.get("verdict");
  const needsFinding = params.get("blame") || params.get("state");
  const matches = findingFilter();
  const isWanted = (cell) =>
    (cell.finding > 0 && matches(findingsById.get(cell.finding))) ||
    (!needsFinding && (!verdict || cell.verdict === verdict) &&
     cell.kernel.toLowerCase().includes(text));
  const onAxes = cells.filter((cell) => chosen.every(([axis, value]) => cell.axes[axis] === value));
  const urgency = (group) => ["bad", "unrun"].map((tone) =>
    group.some((cell) => toneOf(cell.verdict) === tone)).concat(true).indexOf(true);
  const rows = [...groupBy(onAxes, (cell) => cell.kernel)]
    .filter(([, group]) => group.some(isWanted))
    .sort(([, a], [, b]) => urgency(a) - urgency(b));
  const count = rows.reduce((sum, [, group]) => sum + group.length, 0);
  byId("grid-count").textContent = `${plural(rows.length, "kernel")}, ${plural(count, "cell")}`;
  showGrid(rows, axes.includes(params.get("across")) ? params.get("across") : "frontend");
}

function showRest() {
  byId("unchecked").hidden = !data.reasons.length;
  fill(byId("reasons"), data.reasons.map(({verdict, count, where, text}) =>
    el("li", el("span", verdictTag(verdict, `${number(count)} ${verdict}`)),
      el("span", text, el("span.summary", where)))));
  showEnvironment(data);
  fill(byId("runs"), [table(["run", "started", "cells", "pass", "not run", "findings"],
    [...data.runs].reverse().map((run) => [
      run.finished ? run.run : `${run.run} (unfinished)`,
      formatTime(run.started),
      ...[run.cells, run.passed, run.not_run, run.findings].map(number),
    ]))]);
}

const options = (values, first = "any") =>
  [el("option", {value: ""}, first), values.map((value) => el("option", value))];

function makeControls() {
  const {verdict, blame, state} = byId("filters").elements;
  const found = (key, items = data.findings) => distinct(items.map((item) => item[key]));
  fill(verdict, options(found("verdict", [...cells, ...data.findings])));
  fill(blame, options(found("blame")));
  fill(state, options(found("state")));
  const others = axes.filter((axis) => axis !== "frontend");
  const select = (label, name, choices) => el("label", label, el("select", {name}, choices));
  fill(byId("axes"), [
    others.length > 0 && select("Columns", "across", options(others, "frontend")),
    axes.map((axis) => [axis, distinct(cells.map((cell) => cell.axes[axis])).filter(Boolean)])
      .filter(([, values]) => values.length > 1)
      .map(([axis, values]) => select(axis, axis, options(values))),
  ]);
}

const controls = () => [...document.querySelectorAll("form [name]")];

function update() {
  for (const control of controls()) {
    if (control.value !== params.get(control.name)) control.value = params.get(control.name);
  }
  showFindings();
  showMatrix();
}

function change(values) {
  params.set(values);
  update();
}

showHeader();
makeControls();
showRest();
update();

addEventListener("hashchange", update);
addEventListener("submit", (event) => event.preventDefault());
addEventListener("input", ({target}) => change({[target.name]: target.value}));
addEventListener("reset", () => change(Object.fromEntries(controls().map(({name}) => [name, ""]))));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("filters").elements.q.focus();
});
byId("more-findings").addEventListener("click", () => {
  findingLimit = Infinity;
  showFindings();
  byId("findings").querySelectorAll("a")[FIRST_FINDINGS].focus();
});
