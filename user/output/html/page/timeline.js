// A ledger's bytes over time, with steps, marks and the peak, above its process's RSS.
import { rowAt } from "./data.js";
import { html, legend, onWidthChange, section, setChildren, showTip, svg } from "./dom.js";
import { estimateText, sizeText, timeText } from "./format.js";
import { isEstimated, ledgerName, ledgerPanel, ledgerTitle } from "./ledgers.js";
import { PLOT_LEFT, PLOT_RIGHT, areaUnder, byteScale, curveLevels, levelsIn, stairs, timeAxis, timeScale, zoomablePlot } from "./plot.js";
import { LEDGER_NAMES, RANGE_NAMES } from "./selection.js";

const CURVE_TOP = 40;
const CURVE_BOTTOM = 210;
const RSS_TOP = 244;
const RSS_BOTTOM = 300;
const MAX_LIMIT_RATIO = 10;
const KEYBOARD_STOPS = 40;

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

// A limit far above the use would flatten the curves, so it is then only named.
function residentShapes(series, scale) {
  const shown = levelsIn(series.resident, scale);
  const limits = levelsIn(series.limits, scale).filter((row) => row.limit);
  const most = Math.max(0, ...shown.map((row) => row.rss));
  const limit = limits.at(-1)?.limit;
  const drawn = limit <= MAX_LIMIT_RATIO * most ? limits : [];
  const top = Math.max(most, ...drawn.map((row) => Math.max(row.used, Math.min(row.limit, MAX_LIMIT_RATIO * most))));
  const { y, grid } = byteScale(top, RSS_TOP, RSS_BOTTOM, scale.width);
  return [grid, svg("text", { x: PLOT_LEFT, y: RSS_TOP - 7, class: "panel-label" }, "Resident memory (RSS)"),
    limit && svg("text", { x: scale.width - PLOT_RIGHT, y: RSS_TOP - 7, class: "limit-label", "text-anchor": "end" },
      `cgroup limit ${sizeText(limit)}`),
    drawn.length > 0 && [
      svg("path", { class: "cgroup", d: stairs(drawn, scale, (row) => y(row.used)) }),
      svg("path", { class: "limit", d: stairs(drawn, scale, (row) => y(Math.min(row.limit, top))) })],
    svg("path", { class: "rss", d: stairs(shown, scale, (row) => y(row.rss)) })];
}

function drawTimeline(drawing, series, ledger, scale) {
  const levels = levelsIn(series.levels, scale);
  const most = Math.max(0, ...levels.map((level) => level.most));
  const { y, grid } = byteScale(most * 1.12, CURVE_TOP, CURVE_BOTTOM, scale.width);
  const bottom = series.resident.length ? RSS_BOTTOM : CURVE_BOTTOM;
  drawing.setAttribute("height", bottom + 26);
  setChildren(drawing, markShapes(series.marks, scale), grid,
    areaUnder(levels, scale, (level) => y(level.most), CURVE_BOTTOM, "most"),
    areaUnder(levels, scale, (level) => y(level.least), CURVE_BOTTOM, "least"),
    svg("path", { class: "curve", d: stairs(levels, scale, (level) => y(level.most)) }),
    peakShapes(ledger, scale, y), series.resident.length > 0 && residentShapes(series, scale),
    timeAxis(scale, bottom));
}

function timelineTip(series, scale, time) {
  const level = rowAt(series.levels, time) ?? { least: 0, most: 0 };
  const reading = rowAt(series.resident, time);
  const cgroup = rowAt(series.limits, time);
  const slack = 3 * scale.perPixel;
  const near = series.marks.filter((mark) => (mark.end === null
    ? Math.abs(mark.time - time) <= slack : mark.time <= time && time < mark.end));
  const [least, most] = [level.least, level.most].map((bytes) => estimateText(bytes, series.isEstimated));
  return [
    html("b", {}, least === most ? most : `${least} to ${most}`),
    html("div", { class: "hint" }, `at ${timeText(time, scale.perPixel)}`, reading && `, RSS ${sizeText(reading.rss)}`),
    cgroup?.limit > 0 && html("div", { class: "hint" }, `its cgroup uses ${sizeText(cgroup.used)} of ${sizeText(cgroup.limit)}`),
    near.slice(0, 5).map((mark) => html("div", { class: "hint" }, `${mark.kind} ${mark.text ?? ""}`)),
  ];
}

// The highest moment of each stretch of the range, so that no spike is stepped over.
function stopTime(series, scale, stop) {
  const [from, to] = [stop, stop + 1].map((place) => scale.from + (scale.to - scale.from) * place / KEYBOARD_STOPS);
  const [highest] = levelsIn(series.levels, { from, to }).sort((a, b) => b.most - a.most);
  return Math.max(from, highest?.time ?? from);
}

export function timelineSection(page, view, selection) {
  let series;
  let stop = -1;
  const drawing = svg("svg", { width: "100%" });
  const scale = () => timeScale(selection.range, plot.clientWidth);
  const plot = zoomablePlot("Timeline. Down and up read its values", selection, drawing,
    (event, x) => showTip(event, timelineTip(series, scale(), scale().time(x))),
    (direction) => {
      stop = Math.max(0, Math.min(KEYBOARD_STOPS - 1, stop + direction));
      const time = stopTime(series, scale(), stop);
      return { x: scale().x(time), y: CURVE_TOP, content: timelineTip(series, scale(), time) };
    });
  const key = html("div");
  const rangeText = html("span", { id: "range", class: "hint", "aria-live": "polite" });
  const reset = html("button", { id: "reset-range", onclick: () => selection.zoom(...selection.whole) }, "Show all");

  function draw() {
    if (!selection.ledger || plot.clientWidth <= PLOT_LEFT + PLOT_RIGHT) return;
    stop = -1;
    const [from, to] = selection.range;
    drawTimeline(drawing, series, selection.ledger, scale());
    rangeText.textContent = selection.isZoomed
      ? `${timeText(from, (to - from) / 100)} to ${timeText(to, (to - from) / 100)}` : "Drag to zoom";
    reset.disabled = !selection.isZoomed;
  }
  const element = section("timeline", "Memory over time", null, ledgerPanel(page, view, selection),
    html("div", { class: "card" }, html("div", { class: "toolbar" }, key,
      html("div", { class: "end" }, html("span", { class: "hint keys" }, "↓ ↑ read values, + − zoom, ← → move"), rangeText, reset)), plot));
  view.watch(LEDGER_NAMES, () => {
    element.hidden = !selection.ledger;
    if (element.hidden) return;
    element.setSubject(ledgerTitle(selection.ledger));
    const { ledger, image } = selection.ledger;
    const levels = curveLevels(page.rows("curves", { ledger }), selection.ledger.window);
    series = {
      levels,
      isEstimated: isEstimated(selection.ledger),
      resident: page.rows("resident", { image }),
      limits: page.rows("limits", { image }),
      marks: page.rows("marks", { image }).sort((a, b) => a.time - b.time),
    };
    setChildren(key, legend([
      ["least", `Live in ${ledgerName(selection.ledger)}`], ["most", "Live for a moment"],
      series.marks.some((mark) => mark.kind !== "step") && ["mark", "Marks"],
      series.limits.length > 0 && ["cgroup", "Used by its cgroup"],
    ]));
  });
  view.watch(RANGE_NAMES, draw);
  onWidthChange(plot, draw);
  return element;
}
