// A ledger's bytes over time, with steps, marks and the peak, above its process's RSS.
import { rowAt } from "./data.js";
import { html, legend, onWidthChange, section, setChildren, showTip, svg } from "./dom.js";
import { countText, estimateText, sizeText, timeText } from "./format.js";
import { isEstimated, ledgerName, ledgerPanel } from "./ledgers.js";
import { PLOT_LEFT, PLOT_RIGHT, byteScale, timeAxis, timeScale, zoomablePlot } from "./plot.js";

const CURVE_TOP = 40;
const CURVE_BOTTOM = 250;
const RSS_TOP = 284;
const RSS_BOTTOM = 344;

// Levels that hold from their time until the next one's. A window with no row keeps the last bytes.
function curveLevels(rows, width) {
  return rows.flatMap((row, i) => {
    const end = Math.min(row.time + width, rows[i + 1]?.time ?? Infinity);
    const rest = { time: end, least: row.last, most: row.last };
    return end === rows[i + 1]?.time ? [row] : [row, rest];
  });
}

function levelsIn(levels, { from, to }) {
  return levels.filter((level, i) => level.time <= to && (levels[i + 1]?.time ?? Infinity) > from);
}

function stairs(levels, scale, yOf) {
  const corners = levels.map((level) => `H${scale.x(level.time).toFixed(1)}V${yOf(level).toFixed(1)}`);
  return levels.length ? `M${scale.x(levels[0].time)} ${yOf(levels[0])}${corners.join("")}H${scale.x(scale.to)}` : "";
}

function areaUnder(levels, scale, yOf, style) {
  const d = levels.length ? `${stairs(levels, scale, yOf)}V${CURVE_BOTTOM}H${scale.x(levels[0].time)}Z` : "";
  return svg("path", { class: style, d });
}

function markShapes(marks, scale) {
  const free = { step: 0, mark: 0 };
  return marks.filter((mark) => mark.time <= scale.to && (mark.end ?? mark.time) >= scale.from).map((mark) => {
    const x = scale.x(mark.time);
    const width = scale.x(mark.end ?? mark.time) - x;
    const isStep = mark.kind === "step";
    const lane = isStep ? "step" : "mark";
    const text = isStep ? `${free.step ? "" : "step "}${mark.text}` : String(mark.text ?? "").slice(0, 28);
    const fits = x >= free[lane] && x + 6.5 * text.length < scale.width;
    if (fits) free[lane] = x + 6.5 * text.length + 16;
    return [
      isStep && mark.text % 2 === 0 && width >= 2 &&
        svg("rect", { class: "step", x, width, y: CURVE_TOP, height: CURVE_BOTTOM - CURVE_TOP }),
      mark.kind === "range" && svg("rect", { class: "range", x, width: Math.max(1, width), y: 17, height: 3 }),
      !isStep && svg("line", { class: "mark", x1: x, x2: x, y1: fits ? 4 : 15, y2: fits ? CURVE_BOTTOM : 21 }),
      fits && svg("text", { x: x + (isStep ? 1 : 5), y: isStep ? 34 : 13, class: `${lane}-label` }, text),
    ];
  });
}

function peakShapes(ledger, scale, y) {
  const time = ledger["peak time"];
  if (!ledger.peak || time < scale.from || time > scale.to) return null;
  const x = scale.x(time);
  const toLeft = x > scale.width / 2;
  return [
    svg("circle", { class: "peak", cx: x, cy: y(ledger.peak), r: 4.5 }),
    svg("text", {
      class: "peak-label", x: x + (toLeft ? -9 : 9), y: Math.max(CURVE_TOP + 12, y(ledger.peak) - 7),
      "text-anchor": toLeft ? "end" : "start",
    }, `peak ${estimateText(ledger.peak, isEstimated(ledger))}`),
  ];
}

function residentShapes(readings, scale) {
  const shown = levelsIn(readings, scale);
  const { y, grid } = byteScale(Math.max(0, ...shown.map((row) => row.rss)), RSS_TOP, RSS_BOTTOM, scale.width);
  return [grid, svg("text", { x: PLOT_LEFT, y: RSS_TOP - 7, class: "panel-label" }, "Resident memory (RSS)"),
    svg("path", { class: "rss", d: stairs(shown, scale, (row) => y(row.rss)) })];
}

function drawTimeline(drawing, series, ledger, scale) {
  const levels = levelsIn(series.levels, scale);
  const most = Math.max(0, ...levels.map((level) => level.most));
  const { y, grid } = byteScale(most * 1.12, CURVE_TOP, CURVE_BOTTOM, scale.width);
  const bottom = series.resident.length ? RSS_BOTTOM : CURVE_BOTTOM;
  drawing.setAttribute("height", bottom + 26);
  setChildren(drawing, markShapes(series.marks, scale), grid,
    areaUnder(levels, scale, (level) => y(level.most), "most"),
    areaUnder(levels, scale, (level) => y(level.least), "least"),
    svg("path", { class: "curve", d: stairs(levels, scale, (level) => y(level.most)) }),
    peakShapes(ledger, scale, y), series.resident.length > 0 && residentShapes(series.resident, scale),
    timeAxis(scale, bottom));
}

function timelineTip(series, scale, time) {
  const level = rowAt(series.levels, time) ?? { least: 0, most: 0 };
  const reading = rowAt(series.resident, time);
  const slack = 3 * scale.perPixel;
  const near = series.marks.filter((mark) => (mark.end === null
    ? Math.abs(mark.time - time) <= slack : mark.time <= time && time < mark.end));
  const [least, most] = [level.least, level.most].map((bytes) => estimateText(bytes, series.isEstimated));
  return [
    html("b", {}, least === most ? most : `${least} to ${most}`),
    html("div", { class: "hint" }, `at ${timeText(time, scale.perPixel)}`, reading && `, RSS ${sizeText(reading.rss)}`),
    near.slice(0, 5).map((mark) => html("div", { class: "hint" }, `${mark.kind} ${mark.text ?? ""}`)),
  ];
}

export function timelineSection(page, selection) {
  let series;
  const drawing = svg("svg", { width: "100%" });
  const scale = () => timeScale(selection.range, plot.clientWidth);
  const plot = zoomablePlot("Timeline", selection, drawing,
    (event, x) => showTip(event, timelineTip(series, scale(), scale().time(x))));
  const key = html("div");
  const rangeText = html("span", { id: "range", class: "hint", "aria-live": "polite" });
  const reset = html("button", { id: "reset-range", onclick: () => selection.zoom(...selection.whole) }, "Show all");

  function draw() {
    if (plot.clientWidth <= PLOT_LEFT + PLOT_RIGHT) return;
    const [from, to] = selection.range;
    drawTimeline(drawing, series, selection.ledger, scale());
    rangeText.textContent = selection.isZoomed
      ? `${timeText(from, (to - from) / 100)} to ${timeText(to, (to - from) / 100)}` : "Drag to zoom";
    reset.disabled = !selection.isZoomed;
  }
  selection.on("ledger", () => {
    const { ledger, image } = selection.ledger;
    const levels = curveLevels(page.rows("curves", { ledger }), selection.ledger.window);
    series = {
      levels,
      isEstimated: isEstimated(selection.ledger),
      resident: page.rows("resident", { image }),
      marks: page.rows("marks", { image }).sort((a, b) => a.time - b.time),
    };
    setChildren(key, legend([
      ["least", `Live in ${ledgerName(selection.ledger)}`], ["most", "Live for a moment"],
      series.marks.some((mark) => mark.kind !== "step") && ["mark", "Marks"],
    ]));
    draw();
  });
  selection.on("range", draw);
  onWidthChange(plot, draw);
  return section("timeline", "Memory over time", null, ledgerPanel(page, selection),
    html("div", { class: "card" }, html("div", { class: "toolbar" }, key, html("div", { class: "end" }, rangeText, reset)),
      plot, page.omitted("marks") > 0 &&
        html("p", { class: "footnote" }, `${countText(page.omitted("marks"))} more steps and marks are not drawn.`)));
}
