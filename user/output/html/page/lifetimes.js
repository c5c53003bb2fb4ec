// Each block of a pool or device as a bar: as long as its life, as thick as its size.
import { ownFrames, stackReader } from "./call_tree.js";
import { ledgerRows } from "./data.js";
import { hideTip, html, legend, onWidthChange, section, setChildren, showTip, svg } from "./dom.js";
import { placeElement } from "./findings.js";
import { countText, sizeText, timeText } from "./format.js";
import { byteScale, timeAxis, timeScale, zoomablePlot } from "./plot.js";

const BLOCKS_TOP = 10;
const BLOCKS_BOTTOM = 310;
const FATES = { freed: "Freed", kept: "Live at the end", leaked: "From a line that keeps growing" };

// The longest-lived lie lowest, and each takes the first gap that is free for all its life.
function pack(blocks) {
  const placed = [];
  for (const block of blocks.toSorted((a, b) => (b.until - b.start) - (a.until - a.start))) {
    block.offset = 0;
    for (const other of placed) {
      if (other.offset >= block.offset + block.bytes) break;
      if (other.start < block.until && block.start < other.until) {
        block.offset = Math.max(block.offset, other.offset + other.bytes);
      }
    }
    placed.splice(placed.findLastIndex((other) => other.offset <= block.offset) + 1, 0, block);
  }
  return blocks;
}

function readBlocks(page, ledger) {
  const stackOf = stackReader(page.rows("frames", { ledger: ledger.ledger }));
  const stepLeaks = ledgerRows(page, "STEP LEAKS", ledger);
  const growing = (page.rows("marks", { kind: "step" }).length ? stepLeaks : ledgerRows(page, "GROWTH", ledger))
    .filter((row) => row.VERDICT === "growing");
  return pack(page.rows("blocks", { ledger: ledger.ledger }).map((row) => {
    const { name = "[no stack]", source } = ownFrames(stackOf(row.node)).at(-1) ?? {};
    const until = row.end ?? ledger.end;
    const isGrowing = growing.some((leak) => leak.FUNCTION === name && (leak.SOURCE || "") === (source || ""));
    const fate = row.end === null ? "kept" : "freed";
    return { ...row, name, source, until, fate: isGrowing && until >= ledger["peak time"] ? "leaked" : fate };
  }).sort((a, b) => a.start - b.start));
}

function idleTime(block) {
  return block["idle from"] === null ? 0 : block["idle to"] - block["idle from"];
}

// Some stretch without an access is normal.
function isMostlyIdle(block) {
  return idleTime(block) > (block.until - block.start) / 2;
}

function describeBlock(block) {
  return [
    html("div", {}, html("b", {}, sizeText(block.bytes)), block.owner && `, ${block.owner}`),
    placeElement(block.name, block.source),
    html("div", { class: "hint" }, `${FATES[block.fate]}; lived ${timeText(block.until - block.start)} from ${timeText(block.start)}`,
      isMostlyIdle(block) && `, idle for ${timeText(idleTime(block))}`),
  ];
}

function blockShapes(block, scale, y) {
  const bar = (from, to, style) => svg("rect", {
    class: style, x: scale.x(from), width: Math.max(1, scale.x(to) - scale.x(from)),
    y: y(block.offset + block.bytes), height: Math.max(0.8, y(block.offset) - y(block.offset + block.bytes) - 0.6),
  });
  block.shape = bar(block.start, block.until, `block ${block.fate}`);
  const isIdleShown = isMostlyIdle(block) && scale.x(block["idle to"]) - scale.x(block["idle from"]) > 6;
  return [block.shape, isIdleShown && bar(block["idle from"], block["idle to"], "idle")];
}

function hatching() {
  return svg("pattern", { id: "hatching", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 2.5, height: 6, class: "hatch" }));
}

export function lifetimesSection(page, selection) {
  let blocks = [];
  let shown = [];
  let current = null;
  const drawing = svg("svg", { width: "100%", height: BLOCKS_BOTTOM + 26 });
  const key = html("div");

  function point(block, event) {
    current?.shape.classList.remove("current");
    current = block;
    current?.shape.classList.add("current");
    if (block) showTip(event, describeBlock(block));
    else hideTip();
  }
  const plot = zoomablePlot("Block lifetimes. Up and down go from block to block", selection, drawing,
    (event) => point(shown.find((block) => block.shape === event.target), event));
  plot.addEventListener("blur", () => point(null));
  plot.addEventListener("keydown", (event) => {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction || !shown.length) return;
    event.preventDefault();
    const block = shown.at((shown.indexOf(current) + direction) % shown.length);
    const { left, bottom } = block.shape.getBoundingClientRect();
    point(block, { clientX: left, clientY: bottom });
  });

  function draw() {
    if (!plot.clientWidth) return;
    const scale = timeScale(selection.range, plot.clientWidth);
    shown = blocks.filter((block) => block.start <= scale.to && block.until >= scale.from);
    const most = Math.max(0, ...shown.map((block) => block.offset + block.bytes));
    const { y, grid } = byteScale(most, BLOCKS_TOP, BLOCKS_BOTTOM, scale.width);
    setChildren(drawing, hatching(), grid, shown.map((block) => blockShapes(block, scale, y)), timeAxis(scale, BLOCKS_BOTTOM));
  }
  const omitted = page.omitted("blocks");
  const element = section("lifetimes", "Block lifetimes", "Each bar is a block, as long as its life and as thick as its size. Drag to zoom.",
    html("div", { class: "card" }, html("div", { class: "toolbar" }, key), plot,
      omitted > 0 && html("p", { class: "footnote" }, `${countText(omitted)} smaller or briefer blocks of the session are not drawn.`)));
  selection.on("ledger", () => {
    blocks = readBlocks(page, selection.ledger);
    element.hidden = !blocks.length;
    setChildren(key, legend([...Object.entries(FATES).filter(([fate]) => blocks.some((block) => block.fate === fate)),
      blocks.some(isMostlyIdle) && ["idle", "Idle for most of its life"]]));
    draw();
  });
  selection.on("range", draw);
  onWidthChange(plot, draw);
  return element;
}
