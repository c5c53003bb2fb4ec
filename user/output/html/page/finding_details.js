// What a finding opens to: its stack, its code, its line's bytes over time, and the path to its holder.
import { stackElement } from "./call_stack.js";
import { readStack } from "./call_tree.js";
import { html, onWidthChange, setChildren, svg } from "./dom.js";
import { baseName, changeText, countText, estimateText, exactText, sizeText, timeText } from "./format.js";
import { holderPath, holderTypeText } from "./holders.js";
import { byteScale, stairs, timeAxis, timeScale } from "./plot.js";

const LINE_CURVE_BOTTOM = 96;
export const TABLE_OF_KIND = {
  "out of memory": "OUT OF MEMORY", lost: "LOST", "step leak": "STEP LEAKS", "mark leak": "MARK LEAKS", rank: "RANKS",
  allocator: "ALLOCATOR FREE", inefficient: "INEFFICIENT MEMORY", "copy-on-write": "RSS GROWTH", untraced: "RSS GROWTH",
};

export function findingFigure(page, finding) {
  const text = page.kind === "compare" ? `${finding.estimated ? "~" : ""}${changeText(finding.bytes)}`
    : estimateText(finding.bytes, finding.estimated);
  return html("b", { class: "amount", title: exactText(finding.bytes) }, text);
}

function curveElement(page, finding) {
  const [ledger] = page.rows("ledgers", { ledger: finding.ledger });
  const rows = page.rows("line history", { line: finding.line });
  if (!ledger || !rows.length) return null;
  const highest = rows.reduce((best, row) => (row.bytes > best.bytes ? row : best));
  const summary = `${sizeText(highest.bytes)} at ${timeText(Math.min(highest.time, ledger.end))}, ${sizeText(rows.at(-1).bytes)} at the end`;
  const drawing = svg("svg", { width: "100%", height: LINE_CURVE_BOTTOM + 22, role: "img", "aria-label": summary });
  const element = html("div", { class: "line-curve" }, html("h3", {}, "Live bytes of this line"), drawing);
  onWidthChange(element, () => {
    const scale = timeScale([ledger.start, Math.max(ledger.end, ledger.start + 1e3)], element.clientWidth);
    const { y, grid } = byteScale(highest.bytes, 6, LINE_CURVE_BOTTOM, scale.width);
    const d = stairs([{ time: ledger.start, bytes: 0 }, ...rows], scale, (row) => y(row.bytes));
    setChildren(drawing, grid, svg("path", { class: "most", d: `${d}V${LINE_CURVE_BOTTOM}Z` }), svg("path", { class: "curve", d }),
      timeAxis(scale, LINE_CURVE_BOTTOM));
  });
  return element;
}

function holderPathElement(page, finding) {
  const path = holderPath(page, finding.snapshot, finding.holder);
  return path.length > 0 && html("div", {}, html("h3", {}, "Holder path, with the bytes that each step reaches"),
    html("ol", { class: "path" }, path.map((holder) => html("li", {}, html("code", {}, holder.step),
      html("span", { class: "hint", title: holder.type }, holderTypeText(holder)), html("span", {}, sizeText(holder.reached))))));
}

function codeElement(page, finding) {
  if (!/:\d+$/.test(finding.source ?? "")) return null;
  const [code] = page.rows("source", { source: finding.source });
  if (!code?.lines.length) {
    return html("p", { class: "hint" }, code ? `${baseName(finding.source)} was not found, or has changed since the recording.`
      : `To see the code here, run memtrace ${page.kind} with --source.`);
  }
  const number = Number(finding.source.split(":").at(-1));
  return html("ol", { class: "code", "aria-label": finding.source }, code.lines.map((text, i) =>
    html("li", { class: code.first + i === number && "culprit", "data-number": code.first + i }, text)));
}

function findingLinks(page, view, finding, stack) {
  const own = { finding: finding.finding, process: finding.image, ledger: finding.ledger };
  const link = (choices, text) => view.link({ ...own, ...choices }, { class: `to-${choices.section}` }, text);
  const table = TABLE_OF_KIND[finding.kind];
  const hasKinds = page.rows("heap snapshots", { image: finding.image }).some(({ snapshot }) => page.rows("resident kinds", { snapshot }).length);
  return [
    stack && finding.ledger && finding.bytes !== 0 &&
      link({ section: "flame", measure: `finding-${finding.finding}`, line: stack.culprit.node }, "Flame graph"),
    finding.holder && link({ section: "holders", snapshot: finding.snapshot, holder: finding.holder }, "Holders"),
    ["allocator", "untraced"].includes(finding.kind) && hasKinds && link({ section: "resident" }, "Resident memory"),
    table && page.rows(table).length > 0 && link({ section: "tables", table }, "Table"),
  ];
}

export function findingDetails(page, view, finding) {
  const shares = page.rows("shares", { finding: finding.finding });
  const stack = readStack(page, shares[0]?.node);
  const title = shares.length > 1 ? `One of ${countText(shares.length)}${shares.length < 100 ? "" : " or more"} call stacks` : "Call stack";
  const showsAll = Boolean(view.get("all"));
  const left = [codeElement(page, finding), stack && stackElement(stack, title, showsAll, () => view.set({ all: !showsAll, zoom: null }))];
  const right = [curveElement(page, finding), holderPathElement(page, finding)];
  return html("div", { class: "details" },
    html("div", { class: "links" }, finding.bytes !== 0 && findingFigure(page, finding), findingLinks(page, view, finding, stack)),
    [left[0]?.matches("p") ? left.toReversed() : left, right].filter((parts) => parts.some(Boolean)).map((parts) => html("div", { class: "column" }, parts)));
}
