// The grid of verdicts. Each square sums up some cells, and opens to list them.
"use strict";

const CELL_LIST_LIMIT = 500;

function readCells({axes, values, verdicts, kernels, details, rows}) {
  return rows.map(([id, kernel, verdict, detail, finding, ...indexes]) => ({
    id,
    finding,
    kernel: kernels[kernel],
    verdict: verdicts[verdict],
    detail: details[detail],
    axes: Object.fromEntries(axes.map((axis, i) => [axis, values[indexes[i]]])),
  }));
}

const varyingAxes = (cells) =>
  data.cells.axes.filter((axis) => cells.some((cell) => cell.axes[axis] !== cells[0].axes[axis]));

// [verdict, count] for those that occur, worst first.
function tally(cells) {
  const groups = groupBy(cells, (cell) => cell.verdict);
  return Object.keys(VERDICTS).filter((verdict) => groups.has(verdict))
    .map((verdict) => [verdict, groups.get(verdict).length]);
}

function cellList(title, cells) {
  const axes = varyingAxes(cells);
  const order = Object.keys(VERDICTS);
  const shown = [...cells].sort((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict))
    .slice(0, CELL_LIST_LIMIT);
  const rows = shown.map((cell) => [
    cell.id,
    ...axes.map((axis) => cell.axes[axis] || "–"),
    verdictTag(cell.verdict),
    el("span.detail",
      cell.finding > 0 && [el("a", {href: findingPage(cell.finding)}, `Finding ${cell.finding}`), " "],
      cell.detail),
  ]);
  const count = shown.length < cells.length ? `the first ${shown.length} of ` : "";
  return [
    el("h3", title, el("span.aside", ` ${count}${plural(cells.length, "cell")}`)),
    el("div.scroll.short", {tabindex: 0}, table(["cell", ...axes, "verdict", "detail"], rows)),
  ];
}

function square(title, cells, open) {
  const counts = tally(cells);
  const [verdict, count] = counts[0];
  const words = `${title}: ${counts.map(([name, n]) => `${n} ${name}`).join(", ")}`;
  const passed = cells.filter((cell) => cell.verdict === "pass").length;
  const share = (n) => n < cells.length && el("small", `${n}/${cells.length}`);
  let face = [verdict.replace(/^compiler?-/, "").replace("not-run", "not run"), share(count)];
  let tone = toneOf(verdict);
  if (verdict === "pass" || verdict === "unsupported") {
    face = passed ? ["✓", share(passed)] : ["–"];
    tone = passed ? "good" : "idle";
  }
  return el(`button.square.${tone}`, {
    "type": "button",
    "title": words,
    "aria-label": words,
    "aria-expanded": false,
    "click": (event) => open(event.currentTarget, title, cells),
  }, face);
}

function columnHeading(axis, value) {
  const [family, version] = value.includes("@") ? value.split("@") : [axis, value || "none"];
  const [release, build] = version.split("+");
  return el("th", {scope: "col"}, el("small", family), release, build && el("small", `+${build}`));
}

// Arrow keys move between squares, so the grid is one stop for the Tab key.
function moveFocus(event) {
  const steps = {ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0]};
  const from = event.target.closest("td");
  if (!from || !steps[event.key]) return;
  event.preventDefault();
  const [down, right] = steps[event.key];
  const {rows} = from.closest("table");
  let row = from.parentElement.rowIndex + down;
  let column = from.cellIndex + right;
  for (; rows[row]?.cells[column]; row += down, column += right) {
    const next = rows[row].cells[column].querySelector("button");
    if (next) {
      event.target.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
      return;
    }
  }
}

// `rows` is [label, cells] for each row, and `across` is the axis of the columns.
function showGrid(rows, across) {
  if (!rows.length) return fill(byId("grid"), [el("p.empty", "No cells.")]);
  const columns = distinct(rows.flatMap(([, cells]) => cells.map((cell) => cell.axes[across])));
  const panel = el("div.cells", {id: "cells"});
  const open = (button, title, cells) => {
    const wasOpen = button.getAttribute("aria-expanded") === "true";
    byId("grid").querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", false);
    button.setAttribute("aria-expanded", !wasOpen);
    fill(panel, wasOpen ? [] : cellList(title, cells));
    if (!wasOpen) panel.scrollIntoView({block: "nearest"});
  };
  const body = rows.map(([label, cells]) => {
    const groups = groupBy(cells, (cell) => cell.axes[across]);
    return el("tr", el("th", {scope: "row"}, label), columns.map((value) =>
      el("td", groups.has(value) && square(`${label}, ${value || "none"}`, groups.get(value), open))));
  });
  const grid = el("table.grid", {keydown: moveFocus},
    el("thead", el("tr", el("td"), columns.map((value) => columnHeading(across, value)))),
    el("tbody", body));
  grid.style.setProperty("--columns", columns.length);
  grid.querySelectorAll("button").forEach((button, i) => (button.tabIndex = i ? -1 : 0));
  const legend = el("p.aside",
    "✓ passed, – unsupported, blank: not in the matrix. A fraction counts the square's cells " +
    "with that verdict. Select a square to list them.");
  return fill(byId("grid"), [el("div.scroll", grid), legend, panel]);
}
