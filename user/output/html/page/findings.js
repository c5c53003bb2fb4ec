// What memtrace found, in sentences, each with the line that it is about.
import { html, section } from "./dom.js";
import { baseName, shortName } from "./format.js";

const FINDING_LABELS = {
  incomplete: "Incomplete", failure: "Failure", leak: "Leak", waste: "Waste", peak: "Peak",
  left: "At the end", resident: "Resident", rank: "Ranks", note: "Note", untraced: "Untraced",
  allocator: "Allocator",
  lost: "Lost", holder: "Holder",
};

export function placeElement(name, source) {
  return html("span", { class: "place" }, html("code", { title: name }, shortName(name)),
    source && html("code", { class: "source", title: source }, baseName(source)));
}

// Its frames are made when it is first opened: a table can hold thousands.
export function stackElement(stack, culprit, summary) {
  const frames = stack.split(" <- ");
  const list = html("ol", { class: "frames" });
  const ontoggle = () => list.replaceChildren(
    ...frames.map((frame) => html("li", { class: frame === culprit && "culprit" }, frame)));
  return html("details", { class: "stack", ontoggle },
    html("summary", {}, summary ?? `${frames.length} frame${frames.length > 1 ? "s" : ""}`), list);
}

function findingElement(finding, reveal) {
  return html("li", { class: `finding ${finding.level}` },
    html("span", { class: "tag" }, FINDING_LABELS[finding.kind] ?? "Detail"),
    html("div", {},
      html("p", {}, finding.sentence),
      finding.holder && html("p", { class: "holder" }, finding.holder),
      finding.function && html("div", { class: "where" },
        placeElement(finding.function, finding.source),
        html("button", { class: "link", onclick: () => reveal(finding) }, "Show in the flame graph"),
        finding.stack && stackElement(finding.stack, finding.function, "Call stack"))));
}

export function findingsSection(page, reveal) {
  return section("findings", "Findings", null,
    html("ul", { class: "card findings" }, page.rows("findings").map((row) => findingElement(row, reveal))));
}
