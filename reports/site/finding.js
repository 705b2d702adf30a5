// A finding's page: the blame and its evidence, the wrong values, and the code that differs.
"use strict";

const SUSPECTS = {
  kernel: ["Kernel", "the source"],
  frontend: ["Front end", "source to PTX"],
  assembler: ["Assembler", "PTX to SASS"],
  host: ["Host", "the reference's CPU"],
  unknown: ["Unknown", "not decided yet"],
};

const exhibits = data.exhibits.filter(({kind}) => kind !== "prose");

function command(text) {
  if (!text) return null;
  const code = el("code", text);
  const copy = async ({currentTarget}) => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      currentTarget.textContent = "Copied";
    } catch {
      currentTarget.textContent = "Selected";
    }
  };
  return el("span.command", code, el("button", {type: "button", click: copy}, "Copy"));
}

// Only a web address becomes a link.
const link = (address) =>
  /^https?:\/\//i.test(address) ? el("a", {href: address, rel: "noreferrer"}, address) : address;

function showBlame() {
  document.title = `${data.kernel}: ${data.verdict} · diffkern finding ${data.id}`;
  byId("setting").textContent =
    `Finding ${data.id} · Run ${data.run.run} · ${formatTime(data.run.started)}`;
  fill(byId("headline"), [
    el("span.title", data.kernel), " ", verdictTag(data.verdict), " ", stateTag(data.state),
  ]);
  byId("summary").textContent = data.summary;
  fill(byId("chain"), Object.entries(SUSPECTS)
    .filter(([blame]) => blame !== "unknown" || blame === data.blame)
    .map(([blame, [name, role]]) => blame === data.blame
      ? el("li.blamed", el("b", `Blame: ${name.toLowerCase()}`), el("small", data.family ?? role))
      : el("li", el("span", name), el("small", role))));
  fill(byId("evidence"), facts([
    ["What", data.detail],
    ["Where", data.citations.length > 0 && el("span.citations", data.citations.map(({name, text}) =>
      [el("code.aside", name), el("code", text)]))],
    ["Evidence", data.evidence],
    ["Fails under", data.fails_under],
    ["Pass to fail", data.difference?.replaceAll("->", "→")],
    ["New under", data.untriaged],
    ["Note", data.note],
    ["Link", link(data.link)],
    ["Rerun", command(data.rerun)],
    ["Decide", command(data.experiment)],
  ]));
  fill(byId("notes"), data.exhibits.filter(({kind}) => kind === "prose").map(({title, text}) =>
    el("section", el("h2.attached", title), el("pre.card.prose", text))));
}

function bits(text, other) {
  return el("code.bits", [...text ?? ""].map((digit, i) =>
    other && digit !== other[i] ? el("mark", digit) : digit));
}

function showMap({map, bin_size: size, count, wrong}) {
  const columns = map.length > 512 ? 64 : 32;
  const picture = el("div.map",
    {"role": "img", "aria-label": `${number(wrong)} of ${plural(count, "element")} are wrong`});
  picture.style.setProperty("--columns", columns);
  for (let start = 0; start < map.length; start += columns) {
    picture.append(el("small", start % (4 * columns) ? "" : start * size));
    map.slice(start, start + columns).forEach((bad, i) => {
      const first = (start + i) * size;
      const held = Math.min(size, count - first);
      const place = held > 1 ? `${first} to ${first + held - 1}` : first;
      const kind = bad === 0 ? "none" : bad < held ? "some" : "all";
      picture.append(el(`i.${kind}`, {title: `${place}: ${bad} wrong`}));
    });
  }
  fill(byId("map"), [picture]);
  byId("map-caption").textContent =
    `Each square is ${plural(size, "element")}, and a row is ${number(size * columns)}. ` +
    (size > 1 ? "Solid: all wrong. Half filled: some wrong." : "Solid squares are wrong.");
}

function showValues(mismatch) {
  const {output, type, wrong, count, first} = mismatch;
  const hasBound = type.includes("f");
  byId("values").hidden = false;
  byId("values-count").textContent = `${number(wrong)} of ${number(count)} in ${output} (${type})`;
  fill(byId("elements"), [table(["index", "expected", "actual", ...hasBound ? ["allowed"] : []],
    first.map((element) => [
      element.index,
      [el("code", element.expected), bits(element.expected_bits)],
      [el("code", element.actual), bits(element.actual_bits, element.expected_bits)],
      ...hasBound ? [`± ${element.bound?.toPrecision(2) ?? "∞"}`] : [],
    ]))]);
  showMap(mismatch);
}

function codeView(text, named) {
  return el("pre.listing", {tabindex: 0}, text.trimEnd().split("\n").map((line, i) =>
    el(named.has(i + 1) ? "span.named" : "span", `${line}\n`)));
}

// Scrolls the listing, and not the page.
function revealNamedLine() {
  const line = byId("exhibit").querySelector(".listing .named");
  if (line) line.parentElement.scrollTop = line.offsetTop - line.parentElement.clientHeight / 3;
}

function showCode() {
  const isTelling = (exhibit) =>
    exhibit.kind === "diff" ? changedLines(exhibit, "all") > 0 : exhibit.title !== "Source";
  const titled = (name) => exhibits.find(({title}) => title === name);
  const exhibit = titled(params.get("code")) ?? (data.blame === "kernel" ? titled("Source") : null) ??
    exhibits.find(isTelling) ?? exhibits[0];
  const view = params.get("view") === "flow" ? "flow" : "all";
  const isDiff = exhibit.kind === "diff";
  for (const [id, value] of [["tabs", exhibit.title], ["views", view]]) {
    for (const button of byId(id).children) {
      button.setAttribute("aria-pressed", button.value === value);
    }
  }
  byId("views").hidden = !isDiff;
  byId("code-count").textContent = isDiff
    ? `${plural(changedLines(exhibit, view), "changed line")}, ignoring the numbers of registers and labels` : "";
  const named = new Set(
    data.citations.filter((citation) => citation.exhibit === exhibit.title).map(({line}) => line));
  fill(byId("exhibit"), [isDiff ? diffView(exhibit, view, named) : codeView(exhibit.text, named)]);
  revealNamedLine();
}

function makeCode() {
  byId("code").hidden = !exhibits.length;
  if (!exhibits.length) return;
  fill(byId("tabs"), exhibits.map(({title}) => el("button", {type: "button", value: title}, title)));
  for (const [id, name] of [["tabs", "code"], ["views", "view"]]) {
    byId(id).addEventListener("click", ({target}) => {
      if (!target.value) return;
      params.set({[name]: target.value});
      showCode();
    });
  }
  const has = (title) => exhibits.some((shown) => shown.title === title && shown.kind === "diff");
  byId("no-sass").hidden = !has("PTX") || has("SASS") || data.verdict === "compiler-crash";
  byId("sass-command").textContent = `diffkern diff --sass ${data.target}`;
  addEventListener("hashchange", showCode);
  showCode();
}

// Rows are told apart only by the axes that change a verdict.
function showCells() {
  const cells = readCells(data.cells);
  const groupsOf = (axes) => groupBy(cells, (cell) =>
    axes.filter((axis) => cell.axes[axis]).map((axis) => `${axis} ${cell.axes[axis]}`).join(", "));
  const isFaithful = (axes) =>
    [...groupsOf(["frontend", ...axes]).values()].every((group) => tally(group).length === 1);
  let down = varyingAxes(cells).filter((axis) => axis !== "frontend" && axis !== "seed");
  for (const axis of down.filter((name) => name !== "on")) {
    const fewer = down.filter((other) => other !== axis);
    if (isFaithful([...fewer, "seed"])) down = fewer;
  }
  showGrid([...groupsOf(down)].map(([label, group]) => [label || "all cells", group])
    .sort(([a], [b]) => naturalOrder(a, b)), "frontend");
}

function showControls() {
  const change = (cell) => [
    ...data.cells.axes.map((axis) => [axis, axis.replace("-", "_")])
      .filter(([, key]) => cell[key] !== data.failing?.[key] && cell[key] !== null)
      .map(([axis, key]) => axis === "frontend" ? cell[key] : `${axis} ${cell[key]}`),
    cell.variant,
  ].filter(Boolean).join(", ");
  byId("controls").hidden = !data.controls.length;
  fill(byId("control-list"), [table(["cell", "against the failing cell", "verdict", "detail"],
    data.controls.map((cell) =>
      [cell.id, change(cell), verdictTag(cell.verdict), el("span.detail", cell.detail)]))]);
}

function showHistory() {
  fill(byId("history"), [
    historyStrip(data.history),
    el("p.aside", "A bar for each run in which it failed, and a ring where it was fixed."),
    el("dl.facts", facts([
      ["First failed", `run ${data.first_run}`],
      ["Last failed", `run ${data.last_run}`],
      ["Fixed", data.fixed_run && `run ${data.fixed_run}`],
      ["Mark as known", STATE_TONES[data.state] === "loud" && command(`diffkern triage ${data.target}`)],
    ])),
  ]);
}

showBlame();
if (data.mismatch) showValues(data.mismatch);
makeCode();
showCells();
showControls();
showEnvironment(data.run);
showHistory();
