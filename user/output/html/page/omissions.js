// What the page has no room for.
import { html, section } from "./dom.js";
import { countText, sentenceCase } from "./format.js";

const OMISSIONS = {
  processes: "smaller processes, which are only in the tables",
  frames: "frames of small call stacks; their bytes are in [smaller stacks], or with their line",
  history: "small changes of stacks over time; each is merged into the next",
  marks: "steps and marks",
  blocks: "pool and device blocks in Block lifetimes; their bytes are the grey area",
  modules: "small modules; their bytes count for their parents",
  holders: "small holders; their bytes count for their parents",
  contents: "small types and sizes of heap blocks; they are in [other]",
};

export function omissionsSection(page) {
  const lines = [
    page.rows("heap snapshots").length > 0 &&
      "Single heap blocks and their data. A snapshot keeps totals, types and paths, and names only the holders of at least about a 2,000th of its heap.",
    ...Object.entries(OMISSIONS).map(([title, text]) => page.omitted(title) > 0 && `${countText(page.omitted(title))} ${text}.`),
    ...page.reportTables.map(({ title, omitted }) => omitted > 0 && `${countText(omitted)} rows of ${sentenceCase(title)}, which the CSV file has.`),
  ].filter(Boolean);
  return lines.length > 0 && section("omitted", "Left out of this page", null,
    html("ul", { class: "card omissions" }, lines.map((line) => html("li", {}, line))));
}
