// What the charts over time share: scales, axes, and zooming by drag or by key.
import { hideTip, html, showTip, svg } from "./dom.js";
import { sizeText, timeText } from "./format.js";

export const PLOT_LEFT = 72;
export const PLOT_RIGHT = 16;

export function timeScale([from, to], width) {
  const perPixel = (to - from) / Math.max(1, width - PLOT_LEFT - PLOT_RIGHT);
  return {
    from, to, width, perPixel,
    x: (time) => PLOT_LEFT + (Math.max(from, Math.min(to, time)) - from) / perPixel,
    time: (x) => Math.max(from, Math.min(to, from + (x - PLOT_LEFT) * perPixel)),
  };
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

export function timeAxis(scale, y) {
  const step = roundStep(scale.perPixel * 90);
  const labels = [];
  for (let time = Math.ceil(scale.from / step) * step; time <= scale.to - 8 * scale.perPixel; time += step) {
    const text = scale.to >= 1e9 && time ? `${Number((time / 1e9).toFixed(6))} s` : timeText(time, step);
    labels.push(svg("line", { class: "axis", x1: scale.x(time), x2: scale.x(time), y1: y, y2: y + 4 }),
      svg("text", { x: scale.x(time), y: y + 18, "text-anchor": "middle" }, text));
  }
  return labels;
}

// From 0 to `most`, with grid lines at round sizes.
export function byteScale(most, top, bottom, width) {
  const least = Math.max(1, most / Math.max(2, Math.floor((bottom - top) / 34)));
  const unit = 1024 ** Math.floor(Math.log2(least) / 10);
  const step = (least / unit > 500 ? 1024 : roundStep(least / unit)) * unit;
  const ceiling = Math.max(most, step);
  const y = (bytes) => bottom - (bottom - top) * bytes / ceiling;
  const grid = [];
  for (let bytes = 0; bytes <= ceiling; bytes += step) {
    grid.push(
      svg("line", { class: bytes ? "grid" : "axis", x1: PLOT_LEFT, x2: width - PLOT_RIGHT, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: PLOT_LEFT - 8, y: y(bytes) + 4, "text-anchor": "end" },
        bytes ? sizeText(bytes).replace(".0 ", " ") : "0"));
  }
  return { y, grid };
}

// Levels that hold from their time until the next one's. A window with no row keeps the last bytes.
export function curveLevels(rows, width) {
  return rows.flatMap((row, i) => {
    const end = Math.min(row.time + width, rows[i + 1]?.time ?? Infinity);
    const rest = { time: end, least: row.last, most: row.last };
    return end === rows[i + 1]?.time ? [row] : [row, rest];
  });
}

export function levelsIn(levels, { from, to }) {
  return levels.filter((level, i) => level.time <= to && (levels[i + 1]?.time ?? Infinity) > from);
}

export function stairs(levels, scale, yOf) {
  const corners = levels.map((level) => `H${scale.x(level.time).toFixed(1)}V${yOf(level).toFixed(1)}`);
  return levels.length ? `M${scale.x(levels[0].time)} ${yOf(levels[0])}${corners.join("")}H${scale.x(scale.to)}` : "";
}

export function areaUnder(levels, scale, yOf, bottom, style) {
  const d = levels.length ? `${stairs(levels, scale, yOf)}V${bottom}H${scale.x(levels[0].time)}Z` : "";
  return svg("path", { class: style, d });
}

function zoomByKey(event, selection) {
  const [from, to] = selection.range;
  const span = to - from;
  const range = {
    "+": [from + span / 4, to - span / 4],
    "=": [from + span / 4, to - span / 4],
    "-": [from - span / 2, to + span / 2],
    ArrowLeft: [from - span / 5, to - span / 5],
    ArrowRight: [from + span / 5, to + span / 5],
    Escape: selection.whole,
  }[event.key];
  if (!range || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  selection.zoom(...range, "keys");
}

// A frame for `drawing`. onHover(event, x, y) is told of the pointer while it does not drag. For the up and
// down arrows, onStep(-1 or 1) gives {x, y, content} of what to read next.
export function zoomablePlot(label, selection, drawing, onHover, onStep) {
  const reading = html("span", { class: "reading", "aria-live": "polite" });
  const brush = html("div", { class: "brush", hidden: true });
  let anchor = null;
  const xOf = (event) => Math.max(PLOT_LEFT,
    Math.min(plot.clientWidth - PLOT_RIGHT, event.clientX - plot.getBoundingClientRect().left));
  const cover = (from, to) => {
    Object.assign(brush.style, { left: `${Math.min(from, to)}px`, width: `${Math.abs(to - from)}px` });
    brush.hidden = false;
  };
  const clear = () => {
    anchor = null;
    brush.hidden = true;
    hideTip();
  };
  const read = ({ x, y, content }) => {
    if (!content) return;
    const { left, top } = plot.getBoundingClientRect();
    cover(x, x);
    showTip({ clientX: left + x, clientY: top + y }, content);
    reading.textContent = [...document.getElementById("tip").children].map((line) => line.textContent).join(", ");
  };
  const plot = html("div", {
    class: "plot",
    tabindex: 0,
    role: "application",
    "aria-label": `${label}. Plus and minus zoom, left and right move, Escape shows all.`,
    onkeydown(event) {
      const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (direction) {
        event.preventDefault();
        read(onStep(direction) ?? {});
      } else {
        zoomByKey(event, selection);
      }
    },
    onblur: clear,
    onselectstart: (event) => event.preventDefault(),
    ondblclick: () => selection.zoom(...selection.whole),
    onpointerleave: clear,
    onpointerdown(event) {
      if (event.button) return;
      anchor = xOf(event);
      plot.setPointerCapture(event.pointerId);
      hideTip();
    },
    onpointermove(event) {
      cover(anchor ?? xOf(event), xOf(event));
      if (anchor === null) onHover(event, xOf(event), event.clientY - plot.getBoundingClientRect().top);
    },
    onpointerup(event) {
      const ends = [anchor ?? xOf(event), xOf(event)].sort((a, b) => a - b);
      clear();
      if (ends[1] - ends[0] > 4) selection.zoom(...ends.map(timeScale(selection.range, plot.clientWidth).time));
    },
  }, drawing, brush, reading);
  return plot;
}
