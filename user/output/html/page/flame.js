// A flame graph with search and zoom, beside the lines that hold most and above the chosen stack.
import { placeElement, redrawKeepingFocus, stackElement } from "./call_stack.js";
import { addStack, barsOf, buildTree, findBranch, lineKey, newSum, ownFrames, readStack, sortedChildren, sumLines } from "./call_tree.js";
import { checkbox, hideTip, html, onWidthChange, searchBox, setChildren, showTip } from "./dom.js";
import { baseName, changeText, countText, estimateText, exactText, shareText, shortName, sizeText } from "./format.js";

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

// Why a search finds nothing in the graph, and what to do.
function searchHint(page, view, content, query) {
  if (content.stacks.some(({ frames }) => frames.some((frame) => isMatch(frame, query)))) {
    return ["Only in hidden frames. ", html("button", { class: "link", onclick: () => view.set({ all: true, zoom: null }) }, "Show all frames")];
  }
  const elsewhere = page.rows("frames").filter((frame) => frame.parent !== null && isMatch(frame, query));
  if (elsewhere.some((frame) => frame.ledger === content.ledger)) return "Not in this measure; try All allocated.";
  return `${elsewhere.length ? "Only in another layer or process" : "No match"}. Stacks end at the caller of malloc, new or mmap.`;
}

// `contentOf()` gives {name, ledger, stacks, whenEmpty, isExact} for the view, and depends on `names`.
// With `isExact`, the stacks may be estimates but their sum is none.
export function createFlame(page, view, names, contentOf) {
  const isComparison = page.kind === "compare";
  let content;
  let root;
  let focus;
  let lineSums;
  let boxes = [];
  const settings = () => ({ allFrames: Boolean(view.get("all")), inverted: Boolean(view.get("inverted")), mergesPythonLines: isComparison });
  const graph = html("div", { class: "flame", role: "group", "aria-label": "Frames. Arrows move, Enter zooms, Escape zooms out." });
  const lines = html("ol", { class: "lines" });
  const found = html("span", { id: "found", class: "hint", "aria-live": "polite" });
  const stackPanel = html("div", { id: "chosen-stack" });
  const reset = html("button", { id: "reset-flame", onclick: () => zoomTo(root) }, "Zoom out");
  const isEstimate = (sum) => sum.isEstimated && !(content.isExact && sum.count === root.count);
  const amount = (sum) => (isComparison ? changeText(sum.other - sum.base) : estimateText(sum.bytes, isEstimate(sum)));
  const query = () => view.get("search")?.trim().toLowerCase();
  const chosenFrame = () => page.rows("frames", { node: view.number("line") })[0];
  const chosenLine = () => chosenFrame() && lineKey(chosenFrame());

  function describe(branch) {
    const sources = [...branch.sources].sort((a, b) => b[1] - a[1]).slice(0, 3);
    const { base, other } = page.facts;
    return [
      html("code", {}, branch.frame.name ?? branch.name),
      html("div", {}, html("b", {}, amount(branch)), isComparison
        ? `, from ${sizeText(branch.base)} (${base}) to ${sizeText(branch.other)} (${other})` : `, ${shareText(branch.bytes, root.bytes)}`),
      sources.map(([source, bytes]) =>
        html("div", { class: "hint" }, source, branch.sources.size > 1 && !isComparison && ` (${sizeText(bytes)})`)),
    ];
  }

  function boxElement(box, isLit) {
    const { branch } = box;
    const [source] = branch.sources.size === 1 && branch.name === branch.frame.name ? branch.sources.keys() : [];
    const shade = isComparison ? changeShade(branch) : shadeOf(branch);
    const emphasis = isLit && branch !== root && (isLit(branch) ? "match" : "faded");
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

  function drawGraph() {
    if (!root) return;
    const [text, line] = [query(), chosenLine()];
    const isLit = text ? (branch) => branchMatches(branch, text) : line && ((branch) => branch.line === line);
    boxes = root.bytes ? layOut(focus, graph.clientWidth) : [];
    graph.style.height = boxes.length ? `${(boxes.reduce((most, box) => Math.max(most, box.depth), 0) + 1) * ROW_HEIGHT}px` : "";
    setChildren(graph, boxes.map((box) => boxElement(box, isLit)), !boxes.length && html("p", { class: "empty" }, content.whenEmpty));
    const match = graph.querySelector(".match");
    if (match) graph.parentElement.scrollTop = match.offsetTop - graph.parentElement.clientHeight / 2;
  }

  function sumElements(sum) {
    return [html("b", { class: "amount", title: exactText(isComparison ? sum.other - sum.base : sum.bytes) }, amount(sum)),
      !isComparison && `, ${shareText(sum.bytes, root.bytes)}`];
  }

  function drawFound() {
    const [text, frame] = [query(), chosenFrame()];
    if (text) {
      const matched = content.stacks.filter((stack) =>
        (settings().allFrames ? stack.frames : ownFrames(stack)).some((each) => isMatch(each, text)));
      setChildren(found, matched.length ? sumElements(matched.reduce(addStack, newSum())) : searchHint(page, view, content, text));
    } else {
      setChildren(found, frame && [placeElement(frame.name, frame.source), " ", sumElements(lineSums.get(chosenLine()) ?? newSum())]);
    }
  }

  function drawLines() {
    const weight = (line) => (isComparison ? Math.abs(line.other - line.base) : line.bytes);
    const largest = [...lineSums].filter(([, line]) => weight(line)).sort((a, b) => weight(b[1]) - weight(a[1])).slice(0, MAX_LINES);
    const focused = [...lines.querySelectorAll("button")].indexOf(document.activeElement);
    setChildren(lines, largest.map(([key, line]) => {
      const { name, source, node } = line.heaviest.culprit;
      const isChosen = key === chosenLine();
      return html("li", {}, html("button", { "aria-pressed": String(isChosen), onclick: () => view.set({ line: !isChosen && node, zoom: null, search: null }) },
        placeElement(name, source), html("b", {}, amount(line)),
        html("i", {
          class: `meter ${isComparison ? changeShade(line) : ""}`,
          style: `width:${100 * weight(line) / (isComparison ? weight(largest[0][1]) : root.bytes)}%`,
        })));
    }));
    lines.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  }

  function drawStack() {
    const { heaviest, count } = focus === root ? lineSums.get(chosenLine()) ?? root : focus;
    const { allFrames } = settings();
    const title = heaviest && `${count > 1 ? `Largest of ${countText(count)} call stacks` : "Call stack"}: ${amount(addStack(newSum(), heaviest))}`;
    redrawKeepingFocus(stackPanel, ".every-frame", heaviest && stackElement(heaviest, title, allFrames, () => view.set({ all: !allFrames, zoom: null })));
  }

  // A bar is named by a stack through it and by its depth.
  function zoomTo(branch) {
    hideTip();
    view.set({ zoom: branch !== root && `${branch.heaviest.node}.${branch.depth}` });
    boxes.find((box) => box.branch === focus)?.element.focus({ preventScroll: true });
  }

  view.watch([...names, "all", "inverted"], () => {
    content = contentOf();
    root = buildTree(content.name, content.stacks, settings());
    lineSums = sumLines(content.stacks);
  });
  view.watch([...names, "all", "inverted", "zoom", "line", "search"], () => {
    const [node, depth] = view.get("zoom")?.split(".").map(Number) ?? [];
    const stack = readStack(page, node);
    focus = stack ? findBranch(root, barsOf(stack, settings()).slice(0, depth)) : root;
    reset.disabled = focus === root;
    [drawGraph, drawFound, drawLines, drawStack].forEach((draw) => draw());
  });
  onWidthChange(graph, drawGraph);
  return html("div", { class: "card" },
    html("div", { class: "toolbar" }, searchBox(view, "search", "Search functions and files", { line: null }), found, html("div", { class: "end" },
      checkbox(view, "all", "All frames", { zoom: null }), checkbox(view, "inverted", "Allocating function first", { zoom: null }), reset)),
    html("div", { class: "flame-layout" }, html("div", {}, html("div", { class: "flame-scroll" }, graph), stackPanel),
      html("aside", {}, html("h3", {}, isComparison ? "Largest changes" : "Largest lines"), lines)));
}
