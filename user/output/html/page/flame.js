// A flame graph with search and zoom, beside the lines that hold most.
import { buildTree, largestLines, ownFrames, sortedChildren } from "./call_tree.js";
import { checkbox, hideTip, html, onWidthChange, setChildren, showTip } from "./dom.js";
import { placeElement } from "./findings.js";
import { baseName, changeText, estimateText, shareText, shortName, sizeText } from "./format.js";

const ROW_HEIGHT = 22;
const NARROWEST = 2;
const MAX_LINES = 7;

function isMatch(frame, query) {
  return `${frame.name} ${frame.source ?? ""}`.toLowerCase().includes(query);
}

function branchMatches(branch, query) {
  return [null, ...branch.sources.keys()].some((source) => isMatch({ name: branch.name, source }, query));
}

// One file has one shade.
function shadeOf(branch) {
  const text = branch.frame.source?.replace(/:\d+$/, "") || branch.name.replace(/\+0x.*/, "");
  return `shade-${[...text].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 9973, 7) % 5}`;
}

function changeShade({ base, other }) {
  const share = (other - base) / Math.max(base, other, 1);
  if (Math.abs(share) < 0.01) return "same";
  return `${share > 0 ? "more" : "less"}${Math.abs(share) < 0.3 ? " slightly" : ""}`;
}

// The ancestors of `focus` at full width, then all that is wide enough to see under it.
function layOut(focus, width) {
  const boxes = [];
  for (let branch = focus.parent; branch; branch = branch.parent) boxes.unshift({ branch, x: 0, width, isAbove: true });
  boxes.forEach((box, depth) => { box.depth = depth; });
  const place = (branch, x, depth) => {
    boxes.push({ branch, x, depth, width: width * branch.bytes / focus.bytes });
    for (const child of sortedChildren(branch)) {
      const childWidth = width * child.bytes / focus.bytes;
      if (childWidth < NARROWEST) break;
      place(child, x, depth + 1);
      x += childWidth;
    }
  };
  place(focus, 0, boxes.length);
  return boxes;
}

function neighbour(boxes, box, key) {
  const row = boxes.filter((each) => each.depth === box.depth);
  return {
    ArrowUp: boxes.find((each) => each.branch === box.branch.parent),
    ArrowDown: boxes.find((each) => each.branch.parent === box.branch),
    ArrowLeft: row[row.indexOf(box) - 1],
    ArrowRight: row[row.indexOf(box) + 1],
  }[key];
}

export function createFlame(isComparison) {
  let content = { name: "", stacks: [] };
  let stacks = [];
  let root;
  let focus;
  let boxes = [];
  const settings = { allFrames: false, inverted: false };
  const graph = html("div", { class: "flame", role: "group", "aria-label": "Frames. Arrows move, Enter zooms, Escape zooms out." });
  const lines = html("ol", { class: "lines" });
  const found = html("span", { id: "found", class: "hint", "aria-live": "polite" });
  const search = html("input", { id: "search", type: "search", placeholder: "Search functions and files", "aria-label": "Search", oninput: draw });
  const reset = html("button", { id: "reset-flame", onclick: () => zoomTo(root) }, "Zoom out");
  const amount = (each) => (isComparison ? changeText(each.other - each.base) : estimateText(each.bytes, each.isEstimated));

  function describe(branch) {
    const sources = [...branch.sources].sort((a, b) => b[1] - a[1]).slice(0, 3);
    return [
      html("code", {}, branch.name),
      html("div", {}, html("b", {}, amount(branch)), isComparison
        ? `, from ${sizeText(branch.base)} to ${sizeText(branch.other)}` : `, ${shareText(branch.bytes, root.bytes)}`),
      sources.map(([source, bytes]) =>
        html("div", { class: "hint" }, source, branch.sources.size > 1 && ` (${sizeText(bytes)})`)),
    ];
  }

  function boxElement(box, query) {
    const { branch } = box;
    const [source] = branch.sources.size === 1 ? branch.sources.keys() : [];
    const shade = isComparison ? changeShade(branch) : shadeOf(branch);
    const emphasis = query && branch !== root && (branchMatches(branch, query) ? "match" : "faded");
    box.element = html("button", {
      class: `${branch === root ? "root" : shade} ${emphasis || ""} ${box.isAbove ? "above" : ""}`,
      style: `left:${box.x}px;top:${box.depth * ROW_HEIGHT}px;width:${box.width - 1}px`,
      tabindex: branch === focus ? 0 : -1,
      "aria-label": `${branch.name}, ${amount(branch)}`,
      onclick: () => zoomTo(branch),
      onpointermove: (event) => showTip(event, describe(branch)),
      onpointerleave: hideTip,
      onblur: hideTip,
      onkeydown(event) {
        if (event.key === "Escape") zoomTo(root);
        if (!event.key.startsWith("Arrow")) return;
        event.preventDefault();
        const next = neighbour(boxes, box, event.key);
        if (!next) return;
        next.element.focus();
        const { left, bottom } = next.element.getBoundingClientRect();
        showTip({ clientX: left, clientY: bottom }, describe(next.branch));
      },
    }, box.width > 30 && [shortName(branch.name),
      box.width > 150 && html("small", {}, amount(branch), source && ` · ${baseName(source)}`)]);
    return box.element;
  }

  function draw() {
    const query = search.value.trim().toLowerCase();
    boxes = root.bytes ? layOut(focus, graph.clientWidth) : [];
    graph.style.height = boxes.length ? `${(boxes.reduce((most, box) => Math.max(most, box.depth), 0) + 1) * ROW_HEIGHT}px` : "";
    setChildren(graph, boxes.map((box) => boxElement(box, query)),
      !boxes.length && html("p", { class: "empty" }, content.whenEmpty));
    const matched = query ? stacks.filter(({ frames }) => frames.some((frame) => isMatch(frame, query))) : [];
    const sum = (name) => matched.reduce((total, stack) => total + stack[name], 0);
    const total = { bytes: sum("bytes"), base: sum("base"), other: sum("other"), isEstimated: sum("isEstimated") > 0 };
    const share = isComparison ? "" : `, ${shareText(total.bytes, root.bytes)}`;
    found.textContent = !query ? "" : matched.length ? `${amount(total)}${share}` : "No match";
    reset.disabled = focus === root;
  }

  function zoomTo(branch) {
    focus = branch;
    hideTip();
    draw();
    boxes.find((box) => box.branch === focus)?.element.focus();
  }

  function find(text) {
    search.value = text;
    focus = root;
    draw();
    const match = graph.querySelector(".match");
    if (match) graph.parentElement.scrollTop = match.offsetTop - graph.parentElement.clientHeight / 2;
  }

  function drawLines(all) {
    const weight = (line) => (isComparison ? Math.abs(line.other - line.base) : line.bytes);
    const largest = all.filter(weight).sort((a, b) => weight(b) - weight(a)).slice(0, MAX_LINES);
    setChildren(lines, largest.map((line) => html("li", {},
      html("button", { onclick: () => find(line.source ? baseName(line.source) : line.name) },
        placeElement(line.name, line.source), html("b", {}, amount(line)),
        html("i", {
          class: `meter ${isComparison ? changeShade(line) : ""}`,
          style: `width:${100 * weight(line) / (isComparison ? weight(largest[0]) : root.bytes)}%`,
        })))));
  }

  function rebuild() {
    const own = content.stacks.map((stack) => ({ ...stack, frames: ownFrames(stack.frames) }));
    stacks = settings.allFrames ? content.stacks : own;
    root = buildTree(content.name,
      settings.inverted ? stacks.map((stack) => ({ ...stack, frames: stack.frames.toReversed() })) : stacks);
    focus = root;
    drawLines(largestLines(own));
    draw();
  }

  const setting = (name) => (isOn) => {
    settings[name] = isOn;
    rebuild();
  };
  rebuild();
  onWidthChange(graph, draw);
  return {
    find,
    // {name, stacks, whenEmpty}, with stacks as buildTree() takes them.
    show(next) {
      content = next;
      rebuild();
    },
    element: html("div", { class: "card" },
      html("div", { class: "toolbar" }, search, found, html("div", { class: "end" },
        checkbox("all-frames", "All frames", setting("allFrames")),
        checkbox("inverted", "Allocating function first", setting("inverted")), reset)),
      html("div", { class: "flame-layout" }, html("div", { class: "flame-scroll" }, graph),
        html("aside", {}, html("h3", {}, isComparison ? "Largest changes" : "Largest lines"), lines))),
  };
}
