// What the charts over time share: scales, axes, and zooming by drag or by key.
import { hideTip, html, svg } from "./dom.js";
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
  selection.zoom(...range);
}

// A frame for `drawing`. onHover(event, x, y) is told of the pointer while it does not drag.
export function zoomablePlot(label, selection, drawing, onHover) {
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
  const plot = html("div", {
    class: "plot",
    tabindex: 0,
    role: "application",
    "aria-label": `${label}. Plus and minus zoom, left and right move, Escape shows all.`,
    onkeydown: (event) => zoomByKey(event, selection),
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
  }, drawing, brush);
  return plot;
}
