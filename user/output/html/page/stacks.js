// What the flame graph shows: a measure of the chosen ledger, or the change between two sessions.
import { readStack } from "./call_tree.js";
import { choice, html, legend, section } from "./dom.js";
import { createFlame } from "./flame.js";
import { changeText, sizeText, timeText } from "./format.js";
import { growthInRange, peakInRange } from "./history.js";
import { ledgerName, ledgerTitle } from "./ledgers.js";
import { RANGE_NAMES } from "./selection.js";

const MEASURE_LABELS = {
  peak: "At the peak", live: "Live at the end", lost: "Lost", resident: "Resident", allocated: "All allocated", growth: "Growth over the range",
};

// The finding that the measure "finding-N" names, if it is in that ledger.
function measuredFinding(page, view, ledger) {
  const [, number] = /^finding-(\d+)$/.exec(view.get("measure")) ?? [];
  return page.rows("findings", { finding: Number(number), ledger })[0];
}

// Shows these measures, after the finding's if there is one. Returns the one that is chosen.
function showMeasures(measures, view, finding, options) {
  const all = finding ? [[view.get("measure"), "This finding"], ...options] : options;
  const measure = all.find(([name]) => name === view.get("measure"))?.[0] ?? "peak";
  measures.show(all, measure);
  return measure;
}

function measured(page, selection, measure, nodes) {
  const { ledger, range } = selection;
  const time = (value) => timeText(value, Math.min(page.facts.tick, ledger.end - ledger.start) / 10);
  if (measure === "growth") {
    const growth = growthInRange(page, ledger, range);
    const net = nodes.reduce((sum, row) => sum + growth.of(row), 0);
    return {
      bytesOf: growth.of,
      hint: `Stacks that gained from ${time(growth.from)} to ${time(growth.to)}; the net change is ${changeText(net)}.`,
      whenEmpty: "No stack gained in this range. Drag on the timeline to choose another.",
    };
  }
  if (measure === "peak" && selection.isZoomed) {
    const peak = peakInRange(page, ledger, nodes, range);
    const caveat = peak.bytes < 0.95 * peak.most ? ` The curve reaches ${sizeText(peak.most)}, at a moment whose stacks the page lacks.` : "";
    return { bytesOf: peak.of, hint: `At ${time(peak.time)}.${caveat}`, whenEmpty: "Nothing that was recorded is live in this range." };
  }
  return {
    bytesOf: (row) => row[measure],
    hint: { lost: "Blocks that nothing reachable points to, by their own stacks.", resident: "What is live at the end, and in memory or in swap." }[measure],
    whenEmpty: { live: "Nothing that was recorded is live at the end.", lost: "Nothing is lost.", resident: "Nothing that was recorded is resident at the end." }[measure] ??
      "No block was recorded.",
  };
}

export function stacksSection(page, view, selection) {
  const hint = html("p", { class: "hint", id: "measure-hint" });
  const measures = choice("measure", "Measure", (measure) => view.set({ measure }));
  const element = section("flame", "Who allocated it", "Each bar is a function, as wide as the bytes under it. Click one to zoom and to read its stack.",
    html("div", { class: "controls" }, measures.element, hint));

  function contentOf() {
    const { ledger } = selection;
    element.hidden = !ledger;
    if (!ledger) return { name: "", stacks: [] };
    element.setSubject(ledgerTitle(ledger));
    const isOffered = { lost: ledger.lost !== null, resident: ["heap", "mapping"].includes(ledger.layer) };
    const labels = { ...MEASURE_LABELS, ...(selection.isZoomed && { peak: "Peak in the range" }) };
    const finding = measuredFinding(page, view, ledger.ledger);
    const measure = showMeasures(measures, view, finding, Object.entries(labels).filter(([name]) => isOffered[name] ?? true));
    if (finding) {
      hint.textContent = "The finding's bytes alone, by call stack.";
      const stacks = page.rows("shares", { finding: finding.finding }).filter((row) => row.bytes > 0)
        .map((row) => ({ ...readStack(page, row.node), bytes: row.bytes, isEstimated: row.estimated > 0 }));
      return { name: finding.label ?? "this finding", ledger: ledger.ledger, stacks, isExact: !finding.estimated };
    }
    const nodes = page.rows("frames", { ledger: ledger.ledger }).filter((row) => row.culprit !== null);
    const { bytesOf, hint: text = "", whenEmpty } = measured(page, selection, measure, nodes);
    hint.textContent = text;
    const stacks = nodes.filter((row) => bytesOf(row) > 0).map((row) =>
      ({ ...readStack(page, row.node), bytes: bytesOf(row), isEstimated: row.samples > 0 || measure === "resident" && row.unmeasured > 0 }));
    return { name: `all of ${ledgerName(ledger)}`, ledger: ledger.ledger, stacks, whenEmpty };
  }
  element.append(createFlame(page, view, [...RANGE_NAMES, "measure"], contentOf));
  return element;
}

export function differencesSection(page, view) {
  const hasBytes = (row) => row["base allocated"] || row["other allocated"];
  const roots = page.rows("frames", { parent: null }).filter(({ ledger }) => page.rows("frames", { ledger }).some(hasBytes));
  if (!roots.length) return null;
  const layers = choice("ledger", "Layer", (ledger) => view.set({ ledger, line: null, zoom: null }));
  const measures = choice("measure", "Measure", (measure) => view.set({ measure }));

  function contentOf() {
    const wanted = view.number("ledger") ?? page.rows("findings").find((finding) => finding.ledger)?.ledger;
    const { ledger, name } = roots.find((row) => row.ledger === wanted) ?? roots[0];
    layers.show(roots.map((row) => [row.ledger, row.name]), ledger);
    const finding = measuredFinding(page, view, ledger);
    const measure = showMeasures(measures, view, finding, ["peak", "live", "allocated"].map((each) => [each, MEASURE_LABELS[each]]));
    const rows = finding ? page.rows("shares", { finding: finding.finding }) : page.rows("frames", { ledger })
      .map((row) => ({ node: row.node, base: row[`base ${measure}`], other: row[`other ${measure}`] }));
    const stacks = rows.filter((row) => row.base || row.other)
      .map(({ node, base, other }) => ({ ...readStack(page, node), base, other, bytes: Math.max(base, other) }));
    return { name: finding?.label ?? `all of ${name}`, ledger, stacks, whenEmpty: "Neither side has such blocks." };
  }
  const hasEstimates = page.rows("MEMORY SUMMARY").some((row) => row.ESTIMATED === "yes");
  return section("flame", "Changes by call stack", "Each stack is as wide as the larger of its two sizes. Click a bar to zoom." +
    (hasEstimates ? " Small blocks are estimated, and a change within the sampling error is shown as none." : ""),
  html("div", { class: "controls" }, layers.element, measures.element,
    legend([["more", `More in “${page.facts.other}”`], ["less", `Less in “${page.facts.other}”`], ["same", "The same"]])),
  createFlame(page, view, ["ledger", "measure"], contentOf));
}
