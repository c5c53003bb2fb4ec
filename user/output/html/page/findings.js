// The ranked findings, as on the terminal. One of them is open.
import { placeElement, redrawKeepingFocus } from "./call_stack.js";
import { html, section } from "./dom.js";
import { TABLE_OF_KIND, findingDetails, findingFigure } from "./finding_details.js";
import { countedText } from "./format.js";

// Findings that share an amount, such as the lines of one peak, are one item.
function itemsOf(findings) {
  const items = [];
  for (const finding of findings) {
    if (finding.group && finding.group === items.at(-1)?.[0].group) items.at(-1).push(finding);
    else items.push([finding]);
  }
  return items;
}

export function findingsSection(page, view) {
  const findings = page.rows("findings");
  const entries = new Map();
  const canOpen = (finding) => finding.function || finding.holder || TABLE_OF_KIND[finding.kind];
  const chosen = () => view.number("finding") ?? findings.find((finding) => finding.function || finding.holder)?.finding;

  function entryElement(finding) {
    const isHolder = finding.group && !finding.function;
    const onclick = () => view.set({ finding: chosen() === finding.finding ? 0 : finding.finding });
    const opener = canOpen(finding) && html("button", { class: "opener", onclick },
      finding.group && findingFigure(page, finding),
      finding.function ? placeElement(finding.function, finding.source) : html("span", {}, isHolder && finding.held || "Details"));
    const details = html("div");
    const element = html("div", { class: "entry", id: finding.finding && `finding-${finding.finding}` },
      !finding.group && html("p", {}, finding.sentence),
      html("div", { class: "where" }, opener, !isHolder && finding.held && html("span", { class: "held" }, finding.held)),
      finding.tensors && html("p", { class: "tensors hint" }, finding.tensors), details);
    if (finding.finding) entries.set(finding, { element, opener, details });
    return element;
  }

  function itemElement(item) {
    const [{ level, label, headline, remark, lines }] = item;
    const more = item[0].function ? lines - item.length : 0;
    return html("li", { class: `finding ${level}` }, html("span", { class: label && "tag" }, label),
      html("div", {}, headline && html("p", {}, headline), item.map(entryElement),
        more > 0 && html("p", { class: "hint" }, `and ${countedText(more, "more line")}`),
        remark && html("p", { class: "hint" }, remark)));
  }

  const isRemark = (item) => !item[0].label && !canOpen(item[0]);
  const items = itemsOf(findings);
  const element = section("findings", null, null, html("ul", { class: "card" },
    items.filter((item) => !isRemark(item)).map(itemElement),
    items.some(isRemark) && html("li", { class: "finding remarks" }, html("span", { class: "tag" }, "Notes"),
      html("div", {}, items.filter(isRemark).flat().map(entryElement)))));
  element.ariaLabel = "Findings";
  view.watch(["finding", "all"], () => {
    for (const [finding, { element: entry, opener, details }] of entries) {
      const isChosen = finding.finding === chosen();
      entry.classList.toggle("chosen", isChosen);
      if (opener) opener.ariaExpanded = isChosen;
      redrawKeepingFocus(details, ".every-frame", isChosen && (opener || finding.bytes !== 0) && findingDetails(page, view, finding));
    }
  });
  return element;
}
