// Single loads and stores: a plot for each block, of offset over time.
import { html, legend, onWidthChange, section, setChildren, svg } from "./dom.js";
import { placeElement } from "./call_stack.js";
import { countText, sizeText, timeText } from "./format.js";
import { PLOT_LEFT, PLOT_RIGHT, byteScale } from "./plot.js";

const TOUCHES_BOTTOM = 170;

function touchShapes(block, touches, width) {
  // A device reports a whole launch at once, and then only the order is known.
  const axis = new Set(touches.map((touch) => touch.time)).size * 50 > touches.length ? "time" : "order";
  const [first, last] = [Math.min, Math.max].map((pick) => pick(...touches.map((touch) => touch[axis])));
  const x = (touch) => PLOT_LEFT + (width - PLOT_LEFT - PLOT_RIGHT - 2) * (touch[axis] - first) / (last - first || 1);
  const { y, grid } = byteScale(block.bytes, 10, TOUCHES_BOTTOM, width);
  const stroke = (touch) =>
    `M${(x(touch) + 1).toFixed(1)} ${y(touch.offset).toFixed(1)}v${-Math.max(2, y(0) - y(touch.bytes)).toFixed(1)}`;
  const label = (value) => (axis === "time" ? timeText(value, (last - first) / 10) : `access ${countText(value + 1)}`);
  return [grid,
    ["load", "store"].map((kind) =>
      svg("path", { class: kind, d: touches.filter((touch) => touch.kind === kind).map(stroke).join("") })),
    svg("text", { x: PLOT_LEFT, y: TOUCHES_BOTTOM + 16 }, label(first)),
    svg("text", { x: width - PLOT_RIGHT, y: TOUCHES_BOTTOM + 16, "text-anchor": "end" }, label(last))];
}

function touchedElement(page, block) {
  const touches = page.rows("touches", { block: block.block });
  const drawing = svg("svg", { width: "100%", height: TOUCHES_BOTTOM + 24, role: "img", "aria-label": "Offsets over time" });
  const element = html("figure", {},
    html("figcaption", {}, placeElement(block.function, block.source),
      html("div", { class: "hint" }, `${sizeText(block.bytes)} in PID ${block.pid}, ${countText(block.count)} accesses`,
        touches.length < block.count && `; ${countText(touches.length)} are drawn`)),
    drawing);
  onWidthChange(element, () => setChildren(drawing, touchShapes(block, touches, element.clientWidth)));
  return element;
}

export function accessesSection(page) {
  const blocks = page.rows("touched blocks");
  return blocks.length > 0 && section("accesses", "Loads and stores", "The busiest blocks, by where they were allocated: offset over time.",
    html("div", { class: "card" }, html("div", { class: "toolbar" }, legend([["load", "Load"], ["store", "Store"]])),
      html("div", { class: "touched" }, blocks.map((block) => touchedElement(page, block)))));
}
