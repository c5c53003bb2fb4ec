// What the flame graph shows: a measure of the chosen ledger, or the change between two sessions.
import { stackReader } from "./call_tree.js";
import { rowAt } from "./data.js";
import { choice, html, legend, section, setChildren } from "./dom.js";
import { createFlame } from "./flame.js";
import { changeText, timeText } from "./format.js";
import { ledgerName } from "./ledgers.js";

const MEASURES = [["peak", "At the peak"], ["live", "Live at the end"], ["allocated", "All allocated"]];
const MEASURE_OF_FINDING = { leak: "growth", left: "live", peak: "peak" };

// Stacks are known only at ticks, so the range is moved to the nearest ones.
function growthIn(page, selection) {
  const { from: origin, to: end, tick } = page.facts;
  const nearest = (time) => (time > end - tick / 2 ? end : origin + Math.round((time - origin) / tick) * tick);
  const from = Math.min(nearest(selection.range[0]), end - 1);
  const to = Math.max(nearest(selection.range[1]), Math.min(from + tick, end));
  const histories = Map.groupBy(page.rows("history"), (row) => row.node);
  const bytesAt = (node, time) => rowAt(histories.get(node) ?? [], time)?.bytes ?? 0;
  return { from, to, of: (row) => bytesAt(row.node, to) - (from > selection.whole[0] ? bytesAt(row.node, from) : 0) };
}

function measured(page, selection, measure) {
  const { ledger } = selection;
  const rows = page.rows("frames", { ledger: ledger.ledger });
  if (measure !== "growth") {
    return {
      rows,
      bytesOf: (row) => row[measure],
      hint: "",
      whenEmpty: measure === "live" ? "Nothing that was recorded is live at the end." : "No block was recorded.",
    };
  }
  const growth = growthIn(page, selection);
  const time = (value) => timeText(value, page.facts.tick / 10);
  const net = rows.reduce((sum, row) => sum + growth.of(row), 0);
  return {
    rows,
    bytesOf: growth.of,
    hint: `Stacks that gained from ${time(growth.from)} to ${time(growth.to)}; the net change is ${changeText(net)}.`,
    whenEmpty: "No stack gained in this range. Drag on the timeline to choose another.",
  };
}

// A program may free a leak as it exits, so its growth is shown up to the peak.
function rangeOfLeak(page, ledger) {
  const steps = page.rows("marks", { image: ledger.image, kind: "step" });
  if (steps.length > 2) return [steps[1].time, steps.at(-1).time];
  return [ledger.start, ledger.live < ledger.peak / 2 ? ledger["peak time"] : ledger.end];
}

export function stacksSection(page, selection) {
  let measure = "peak";
  const flame = createFlame(false);
  const hint = html("p", { class: "hint", id: "measure-hint" });
  const measures = choice("measure", "Measure", [...MEASURES, ["growth", "Growth over the range"]], show);

  function show(next) {
    measure = next;
    const view = measured(page, selection, measure);
    const stackOf = stackReader(view.rows);
    measures.show(measure);
    hint.textContent = view.hint;
    flame.show({
      name: `all of ${ledgerName(selection.ledger)}`,
      whenEmpty: view.whenEmpty,
      stacks: view.rows.filter((row) => view.bytesOf(row) > 0)
        .map((row) => ({ frames: stackOf(row.node), bytes: view.bytesOf(row), isEstimated: row.samples > 0 })),
    });
  }
  selection.on("ledger", () => show(measure));
  selection.on("range", () => show(selection.isZoomed ? "growth" : measure));

  const element = section("flame", "Who holds it", "Each bar is a function, as wide as the bytes under it. Click one to zoom.",
    html("div", { class: "controls" }, measures.element, hint), flame.element);
  function reveal(finding) {
    selection.chooseLedger(finding.ledger);
    if (finding.kind === "leak") selection.zoom(...rangeOfLeak(page, selection.ledger));
    show(MEASURE_OF_FINDING[finding.kind] ?? "allocated");
    flame.find(finding.source?.split("/").at(-1) || finding.function);
    element.scrollIntoView();
    element.querySelector("#search").focus({ preventScroll: true });
  }
  return { element, reveal };
}

export function differencesSection(page) {
  const rows = page.rows("differences");
  const roots = rows.filter((row) => row.parent === null);
  const rootOf = new Map();
  for (const row of rows) rootOf.set(row.node, rootOf.get(row.parent) ?? row);
  const stackOf = stackReader(rows);
  const chosen = { root: roots[0], measure: "peak" };
  const flame = createFlame(true);
  const layers = choice("ledger", "Layer", roots.map((row) => [row, row.name]), (root) => show({ root }));
  const measures = choice("measure", "Measure", MEASURES, (measure) => show({ measure }));

  function show(change) {
    Object.assign(chosen, change);
    layers.show(chosen.root);
    measures.show(chosen.measure);
    const stacks = rows.filter((row) => rootOf.get(row.node) === chosen.root).flatMap((row) => {
      const [base, other] = ["base", "other"].map((side) => row[`${side} ${chosen.measure}`]);
      return base || other ? { frames: stackOf(row.node), base, other, bytes: Math.max(base, other) } : [];
    });
    flame.show({ name: `all of ${chosen.root.name}`, stacks, whenEmpty: "Neither session has such blocks." });
  }
  const hasEstimates = page.rows("MEMORY SUMMARY").some((row) => row.ESTIMATED === "yes");
  const element = section("flame", "What changed", "Each stack is as wide as the larger of its two sizes. Click a bar to zoom." +
    (hasEstimates ? " Small blocks are estimated, and a change within the sampling error is shown as none." : ""));
  if (!roots.length) return { element: setChildren(element), reveal() {} };
  show({});
  element.append(html("div", { class: "controls" }, layers.element, measures.element,
    legend([["more", "More than in the base"], ["less", "Less"], ["same", "The same"]])), flame.element);
  function reveal(finding) {
    flame.find(finding.function);
    element.scrollIntoView();
  }
  return { element, reveal };
}
