// What the chosen snapshot's heap consisted of, by type, and its RSS, by kind.
import { html, section, setChildren } from "./dom.js";
import { countText, exactText, shareText, sizeText } from "./format.js";
import { chosenSnapshot, snapshotMoment } from "./holders.js";
import { processName } from "./ledgers.js";
import { SNAPSHOT_NAMES } from "./selection.js";

const KIND_MEANINGS = {
  "live blocks": "The touched part of blocks that are in use",
  "allocator overhead": "Headers and padding",
  "allocator free": "Freed, but not given back to the system",
  "thread stacks": "",
  "static data": "Global variables",
  "other mappings": "Anonymous memory outside the heap",
  "shared memory": "",
  files: "Code and other mapped files",
};

// `cellsOf` gives the two cells that come before a row's bytes.
function partsSection(page, view, selection, { id, title, table, heads, cellsOf }) {
  const body = html("tbody");
  const sum = html("div", { class: "toolbar" });
  const element = section(id, title, null, html("div", { class: "card" }, sum,
    html("div", { class: "table-scroll short", tabindex: 0, role: "region", "aria-label": title },
      html("table", {}, html("thead", {}, html("tr", {}, [...heads, ["Bytes", "number"], ["Share", "number"], [""]]
        .map(([text, style]) => html("th", { scope: "col", class: style }, text)))), body))));
  view.watch(SNAPSHOT_NAMES, () => {
    const snapshot = chosenSnapshot(page, view, selection);
    const rows = snapshot ? page.rows(table, { snapshot: snapshot.snapshot }).sort((a, b) => b.bytes - a.bytes) : [];
    const total = rows.reduce((bytes, row) => bytes + row.bytes, 0);
    element.hidden = !rows.length;
    if (!rows.length) return;
    element.setSubject(`${processName(selection.process)}, ${snapshotMoment(snapshot)}`);
    sum.textContent = `${sizeText(total)} in all`;
    setChildren(body, rows.map((row) => html("tr", {}, cellsOf(row),
      html("td", { class: "number", title: exactText(row.bytes) }, row.estimated && "~", sizeText(row.bytes)),
      html("td", { class: "number" }, shareText(row.bytes, total)),
      html("td", {}, html("div", { class: "bars" }, html("i", { class: "solid", style: `width:${100 * row.bytes / total}%` }))))));
  });
  return element;
}

export function contentsSection(page, view, selection) {
  return partsSection(page, view, selection, {
    id: "contents", title: "Heap contents", table: "contents", heads: [["Type or size"], ["Blocks", "number"]],
    cellsOf: (row) => [html("td", { class: "long" }, html("code", {}, row.type)), html("td", { class: "number" }, countText(row.count))],
  });
}

export function residentSection(page, view, selection) {
  return partsSection(page, view, selection, {
    id: "resident", title: "Resident memory (RSS)", table: "resident kinds", heads: [["Kind"], [""]],
    cellsOf: (row) => [html("td", {}, row.kind), html("td", { class: "hint" }, KIND_MEANINGS[row.kind])],
  });
}
