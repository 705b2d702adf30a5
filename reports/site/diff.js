// Side-by-side diffs. The alignment comes with the data, as a script of "=", "-" and "+".
"use strict";

const CONTEXT_LINES = 3;
const FACING_REACH = 6;

// One capture group for each class of TOKEN_KINDS; whatever else is plain.
const TOKEN = new RegExp([
  /(\/\*\w+\*\/)/,
  /(%[\w.$]+|\bU?[RP](?:\d+|Z|T)\b(?:\.reuse)?|\$?L_*\w*BB\w+|\.L_\w+)/,
  /(-?\b(?:0[xfd][0-9a-fA-F]+|\d+(?:\.\d+)?(?:e[+-]?\d+)?)U?\b)/,
  /([A-Za-z_$][\w$]*|\.[\w:]+)/,
  /[^]/,
].map((part) => part.source).join("|"), "g");
const TOKEN_KINDS = ["address", "name", "number", "word"];

function tokenise(text) {
  return [...text.matchAll(TOKEN)].map(([token, ...groups]) =>
    ({token, kind: TOKEN_KINDS[groups.findIndex(Boolean)]}));
}

// Against `other`, the words and numbers that only this line has are marked.
function highlight(text, other) {
  const others = other && new Set(tokenise(other).map(({token}) => token));
  let inOpcode = false;
  let hadOpcode = false;
  return tokenise(text).map(({token, kind}) => {
    inOpcode = kind === "word" && (inOpcode || !hadOpcode);
    hadOpcode ||= inOpcode;
    if (!kind) return token;
    const isChange = others && (kind === "word" || kind === "number") && !others.has(token);
    return el(`${isChange ? "mark" : "span"}.${inOpcode ? "opcode" : kind}`, token);
  });
}

function readLines(side, view) {
  return side.lines.split("\n").slice(0, -1).map((row) => {
    const [, lineNumber, isFlow, source, text] = row.match(/^(\d+) (\d) (\d+) (.*)$/s);
    return {lineNumber, text, isFlow: isFlow === "1", source: side.sources[source - 1]};
  }).filter((line) => view === "all" || line.isFlow);
}

const opcodeOf = (line) => (line.opcode ??= tokenise(line.text).find(({kind}) => kind === "word")?.token);

// A removed line faces the nearest added one with its opcode. What lies between fills up the rows.
function faceChanges(removed, added) {
  const rows = [];
  let left = 0;
  let right = 0;
  const addRowsUntil = (leftEnd, rightEnd) => {
    while (left < leftEnd || right < rightEnd) {
      rows.push({
        left: left < leftEnd ? removed[left++] : undefined,
        right: right < rightEnd ? added[right++] : undefined,
        changed: true,
      });
    }
  };
  removed.forEach((line, i) => {
    const skipped = added.slice(right, right + FACING_REACH)
      .findIndex((other) => opcodeOf(other) === opcodeOf(line));
    if (skipped < 0) return;
    addRowsUntil(i, right + skipped);
    addRowsUntil(i + 1, right + 1);
  });
  addRowsUntil(removed.length, added.length);
  return rows;
}

// Rows of {left, right, changed}.
function alignRows(exhibit, view) {
  const before = readLines(exhibit.before, view).values();
  const after = readLines(exhibit.after, view).values();
  const take = (lines, steps) => [...steps].map(() => lines.next().value);
  return [...exhibit.scripts[view].matchAll(/(=*)(-*)(\+*)/g)].flatMap(([, same, removed, added]) => [
    ...take(before, same).map((left) => ({left, right: after.next().value, changed: false})),
    ...faceChanges(take(before, removed), take(after, added)),
  ]);
}

function half(line, other, side, changed) {
  if (!line) return el(`div.half.${side}.absent`);
  const sign = side === "left" ? "−" : "+";
  const isEdit = changed && other && opcodeOf(other) === opcodeOf(line);
  return el(`div.half.${side}${line.isNamed ? ".named" : ""}`,
    el("span.line-number", line.lineNumber),
    el("span.sign", changed ? sign : ""),
    el("code", highlight(line.text, isEdit && other.text)));
}

// Sets `sources` in each changed row, unless the rows above it have just named the same.
function markSources(rows) {
  let shown = [];
  for (const row of rows) {
    const sources = [...new Set([row.left?.source, row.right?.source].filter(Boolean))];
    const isShown = shown.length === 2
      ? [row.left, row.right].every((line, side) => !line?.source || line.source === shown[side])
      : sources.every((source) => source === shown[0]);
    if (isShown) continue;
    shown = row.changed ? sources : [];
    if (row.changed) row.sources = sources;
  }
}

function rowNodes(rows) {
  markSources(rows);
  return rows.flatMap(({left, right, changed, sources}) => [
    sources && el(sources.length > 1 ? "div.row" : "div", sources.map((text) => el("div.source", text))),
    el(changed ? "div.row.changed" : "div.row.same",
      half(left, right, "left", changed), half(right, left, "right", changed)),
  ]);
}

function fold(rows) {
  return el("button.fold", {
    type: "button",
    click({currentTarget}) {
      const opened = el("div", {tabindex: -1}, rowNodes(rows));
      currentTarget.replaceWith(opened);
      opened.focus({preventScroll: true});
    },
  }, `Show ${plural(rows.length, "unchanged line")}`);
}

// `named` holds the numbers of the failing side's lines that are marked, and never folded away.
function diffView(exhibit, view, named) {
  const rows = alignRows(exhibit, view);
  for (const {right} of rows) {
    if (right) right.isNamed = named.has(Number(right.lineNumber));
  }
  const isNear = rows.map((_, i) =>
    rows.slice(Math.max(0, i - CONTEXT_LINES), i + CONTEXT_LINES + 1)
      .some((row) => row.changed || row.right?.isNamed));
  const parts = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    while (end < rows.length && isNear[end] === isNear[start]) end++;
    const run = rows.slice(start, end);
    const isOpen = isNear[start] || run.length <= CONTEXT_LINES;
    if (isOpen && parts.at(-1)?.isOpen) parts.at(-1).rows = parts.at(-1).rows.concat(run);
    else parts.push({isOpen, rows: run});
  }
  return el("div.diff",
    el("div.row.labels",
      el("div.left", el("b", "− "), exhibit.before.label),
      el("div.right", el("b", "+ "), exhibit.after.label)),
    parts.map((part) => part.isOpen ? rowNodes(part.rows) : fold(part.rows)));
}

const changedLines = (exhibit, view) => exhibit.scripts[view].replaceAll("=", "").length;
