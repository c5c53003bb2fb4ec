// A comparison's changes by holder and by type.
import { placeElement } from "./call_stack.js";
import { html, section } from "./dom.js";
import { changeText, countText, exactText, shortType, sizeText } from "./format.js";

function countChangeText(change) {
  return `${change < 0 ? "−" : "+"}${countText(Math.abs(change))}`;
}

// Each row is {name, change, base, other, rest}. A side that lacks it has null.
function changesTable(page, heads, rows) {
  const most = Math.max(1, ...rows.map((row) => Math.abs(row.change)));
  const side = (bytes) => html("td", { class: "number" }, bytes === null ? "–" : sizeText(bytes));
  const columns = [[heads[0]], ["Change", "number"], [""], [page.facts.base, "number"], [page.facts.other, "number"], ...heads.slice(1).map((text) => [text])];
  return html("div", { class: "card" }, html("div", { class: "table-scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([text, style]) => html("th", { scope: "col", class: style }, text)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, html("td", { class: "long" }, html("code", {}, row.name)),
      html("td", { class: "number change", title: exactText(row.change) }, changeText(row.change)),
      html("td", {}, html("div", { class: "bars" },
        html("i", { class: row.change > 0 ? "more" : "less", style: `width:${100 * Math.abs(row.change) / most}%` }))),
      side(row.base), side(row.other), row.rest.map((cell) => html("td", {}, cell))))))));
}

export function holderChangesSection(page, view) {
  const rows = page.rows("HOLDERS").map((row) => ({
    name: row.PATH, change: row["OWN CHANGE"], base: row["BASE REACHED BYTES"], other: row["OTHER REACHED BYTES"],
    rest: [row["ELEMENT COUNT CHANGE"] !== 0 && html("span", { class: "type", title: row["ELEMENT TYPE"] },
      `${countChangeText(row["ELEMENT COUNT CHANGE"])} ${shortType(row["ELEMENT TYPE"]) || (Math.abs(row["ELEMENT COUNT CHANGE"]) === 1 ? "block" : "blocks")}`),
    row.FUNCTION && placeElement(row.FUNCTION, row.SOURCE)],
  }));
  if (!rows.length) return null;
  const element = section("holders", "Changes by holder", "Each change is given to one holder, and not to those above it too.",
    changesTable(page, ["Holder", "Elements", "Allocated at"], rows));
  view.watch(["holder"], () =>
    element.querySelectorAll("tbody tr").forEach((row, i) => row.classList.toggle("chosen", i + 1 === view.number("holder"))));
  return element;
}

export function typeChangesSection(page) {
  const rows = page.rows("HEAP CONTENTS").map((row) => ({
    name: row.TYPE, change: row["BYTES CHANGE"], base: row["BASE BYTES"], other: row["OTHER BYTES"],
    rest: [countChangeText(row["COUNT CHANGE"])],
  }));
  return rows.length > 0 && section("contents", "Changes by type", null, changesTable(page, ["Type or size", "Blocks"], rows));
}
