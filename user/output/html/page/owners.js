// The decomposition: who owns a pool's or device's bytes at the peak, and in each step.
import { ledgerRows } from "./data.js";
import { hideTip, html, onWidthChange, section, setChildren, showTip, svg } from "./dom.js";
import { shareText, sizeText } from "./format.js";
import { ledgerTitle } from "./ledgers.js";
import { PLOT_LEFT, PLOT_RIGHT, byteScale } from "./plot.js";
import { LEDGER_NAMES } from "./selection.js";

const OWNER_COLOURS = 7;
const STEPS_BOTTOM = 170;
const MAX_STEP_COLUMNS = 150;

function shareRow(name, bytes, colour, total) {
  return html("li", {}, html("i", { class: `swatch ${colour}` }), html("span", {}, name),
    html("b", {}, sizeText(bytes)), html("span", { class: "hint" }, shareText(bytes, total)),
    html("i", { class: `meter ${colour}`, style: `width:${100 * bytes / total}%` }));
}

function stepColumns(allSteps, colourOf, width) {
  const stride = Math.ceil(allSteps.length / MAX_STEP_COLUMNS);
  const steps = allSteps.filter((step, i) => i % stride === 0);
  const total = (rows) => rows.reduce((sum, row) => sum + row["BYTES AT PEAK"], 0);
  const { y, grid } = byteScale(Math.max(...steps.map(total)), 8, STEPS_BOTTOM, width);
  const pitch = Math.min(56, (width - PLOT_LEFT - PLOT_RIGHT) / steps.length);
  return [grid, steps.map((rows, i) => {
    const x = PLOT_LEFT + i * pitch;
    const tip = () => [html("b", {}, `Step ${rows[0].STEP}: ${sizeText(total(rows))}`),
      rows.map((row) => html("div", {}, `${row.OWNER}: ${sizeText(row["BYTES AT PEAK"])}`))];
    return svg("g", { onpointermove: (event) => showTip(event, tip()), onpointerleave: hideTip },
      rows.map((row, place) => {
        const [bottom, top] = [place, place + 1].map((count) => y(total(rows.slice(0, count))));
        return svg("rect", { class: `owner ${colourOf(row)}`, x: x + pitch * 0.1, width: pitch * 0.8, y: top, height: bottom - top });
      }),
      i % Math.ceil(34 / pitch) === 0 &&
        svg("text", { x: x + pitch / 2, y: STEPS_BOTTOM + 16, "text-anchor": "middle" }, String(rows[0].STEP)));
  })];
}

export function ownersSection(page, view, selection) {
  const list = html("ol", { class: "owners" });
  const drawing = svg("svg", { width: "100%", height: STEPS_BOTTOM + 22, role: "img", "aria-label": "Owners in each step" });
  const bySteps = html("div", {}, html("h3", {}, "At the peak of each step"), drawing);
  const element = section("owners", "Owners", null,
    html("div", { class: "card owners-layout" }, html("div", {}, html("h3", {}, "At the peak"), list), bySteps));

  function draw() {
    const { ledger } = selection;
    const rows = ledger ? ledgerRows(page, "DECOMPOSITION", ledger).filter((row) => row["BYTES AT PEAK"] > 0) : [];
    element.setSubject(ledger ? ledgerTitle(ledger) : "");
    const atPeak = rows.filter((row) => row.STEP === "all").sort((a, b) => b["BYTES AT PEAK"] - a["BYTES AT PEAK"]);
    const names = [...new Set([...atPeak, ...rows].map((row) => row.OWNER))];
    const colourOf = (row) => `owner-${Math.min(names.indexOf(row.OWNER), OWNER_COLOURS - 1)}`;
    const inSteps = rows.filter((row) => row.STEP !== "all").sort((a, b) => names.indexOf(a.OWNER) - names.indexOf(b.OWNER));
    const steps = [...Map.groupBy(inSteps, (row) => row.STEP).values()].sort((a, b) => a[0].STEP - b[0].STEP);
    const total = atPeak.reduce((sum, row) => sum + row["BYTES AT PEAK"], 0);
    element.hidden = !atPeak.length;
    bySteps.hidden = steps.length < 2;
    setChildren(list, atPeak.map((row) => shareRow(row.OWNER, row["BYTES AT PEAK"], colourOf(row), total)));
    setChildren(drawing, bySteps.clientWidth > 0 && stepColumns(steps, colourOf, bySteps.clientWidth));
  }
  view.watch(LEDGER_NAMES, draw);
  onWidthChange(bySteps, draw);
  return element;
}
