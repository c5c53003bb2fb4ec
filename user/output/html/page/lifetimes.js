// Each block of a pool or device as a bar: as long as its life, as thick as its size.
import { placeElement } from "./call_stack.js";
import { lineKey, readStack } from "./call_tree.js";
import { hideTip, html, legend, onWidthChange, section, setChildren, showTip, svg } from "./dom.js";
import { countText, sizeText, timeText } from "./format.js";
import { ledgerTitle } from "./ledgers.js";
import { areaUnder, byteScale, curveLevels, levelsIn, timeAxis, timeScale, zoomablePlot } from "./plot.js";
import { LEDGER_NAMES, RANGE_NAMES } from "./selection.js";

const BLOCKS_TOP = 10;
const BLOCKS_BOTTOM = 310;
const FATES = { freed: "Freed", kept: "Live at the end", leaked: "From a line that leaks" };
const LEAK_KINDS = ["growing", "step leak", "mark leak", "lost"];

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
  const leaks = page.rows("findings", { ledger: ledger.ledger, level: "alert" }).filter((finding) => LEAK_KINDS.includes(finding.kind));
  const leaking = new Set(leaks.flatMap(({ finding }) => page.rows("shares", { finding }))
    .map(({ node }) => lineKey(readStack(page, node).culprit)));
  return pack(page.rows("blocks", { ledger: ledger.ledger }).map((row) => {
    const { culprit } = readStack(page, row.node);
    const until = row.end ?? ledger.end;
    const isLeaked = leaking.has(lineKey(culprit)) && until >= ledger["peak time"];
    return { ...row, name: culprit.name, source: culprit.source, until, fate: isLeaked ? "leaked" : row.end === null ? "kept" : "freed" };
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
    html("div", {}, html("b", {}, sizeText(block.bytes)), block.count > 1 && ` in ${countText(block.count)} blocks`, block.owner && `, ${block.owner}`),
    placeElement(block.name, block.source),
    html("div", { class: "hint" }, `${FATES[block.fate]}; lived ${timeText(block.until - block.start)} from ${timeText(block.start)}`,
      isMostlyIdle(block) && `, idle for ${timeText(idleTime(block))}`),
  ];
}

function blockShapes(block, scale, y) {
  const thickness = y(block.offset) - y(block.offset + block.bytes);
  const bar = (from, to, style) => svg("rect", {
    class: style, x: scale.x(from), width: Math.max(1, scale.x(to) - scale.x(from)),
    y: y(block.offset + block.bytes), height: Math.max(0.8, thickness - (thickness > 3 ? 0.6 : 0)),
  });
  block.shape = bar(block.start, block.until, `block ${block.fate}`);
  const isIdleShown = isMostlyIdle(block) && scale.x(block["idle to"]) - scale.x(block["idle from"]) > 6;
  return [block.shape, isIdleShown && bar(block["idle from"], block["idle to"], "idle")];
}

function hatching() {
  return svg("pattern", { id: "hatching", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 2.5, height: 6, class: "hatch" }));
}

export function lifetimesSection(page, view, selection) {
  let blocks = [];
  let levels = [];
  let shown = [];
  let current = null;
  const drawing = svg("svg", { width: "100%", height: BLOCKS_BOTTOM + 26 });
  const key = html("div");

  function mark(block) {
    current?.shape.classList.remove("current");
    current = block;
    current?.shape.classList.add("current");
  }
  const plot = zoomablePlot("Block lifetimes. Down and up go from block to block", selection, drawing,
    (event) => {
      mark(shown.find((block) => block.shape === event.target));
      if (current) showTip(event, describeBlock(current));
      else hideTip();
    },
    (direction) => {
      mark(shown.at((shown.indexOf(current) + direction) % shown.length));
      return current && { x: current.shape.x.baseVal.value, y: current.shape.y.baseVal.value, content: describeBlock(current) };
    });
  plot.addEventListener("blur", () => mark(null));

  function draw() {
    if (!plot.clientWidth) return;
    const scale = timeScale(selection.range, plot.clientWidth);
    const total = levelsIn(levels, scale);
    shown = blocks.filter((block) => block.start <= scale.to && block.until >= scale.from);
    const most = Math.max(0, ...shown.map((block) => block.offset + block.bytes), ...total.map((level) => level.most));
    const { y, grid } = byteScale(most, BLOCKS_TOP, BLOCKS_BOTTOM, scale.width);
    setChildren(drawing, hatching(), grid, areaUnder(total, scale, (level) => y(level.most), BLOCKS_BOTTOM, "undrawn"),
      shown.map((block) => blockShapes(block, scale, y)), timeAxis(scale, BLOCKS_BOTTOM));
  }
  const element = section("lifetimes", "Block lifetimes", "Each bar is a block, or several alike: as long as its life, as thick as its size.",
    html("div", { class: "card" }, html("div", { class: "toolbar" }, key), plot));
  view.watch(LEDGER_NAMES, () => {
    const { ledger } = selection;
    blocks = ledger ? readBlocks(page, ledger) : [];
    element.hidden = !blocks.length;
    if (element.hidden) return;
    element.setSubject(ledgerTitle(ledger));
    levels = page.omitted("blocks") ? curveLevels(page.rows("curves", { ledger: ledger.ledger }), ledger.window) : [];
    setChildren(key, legend([...Object.entries(FATES).filter(([fate]) => blocks.some((block) => block.fate === fate)),
      blocks.some(isMostlyIdle) && ["idle", "Idle for most of its life"], levels.length > 0 && ["undrawn", "Blocks too small or brief to draw"]]));
  });
  view.watch(RANGE_NAMES, draw);
  onWidthChange(plot, draw);
  return element;
}
