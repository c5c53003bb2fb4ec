// From the embedded call tree to the tree that a flame graph shows.
import { baseName } from "./format.js";

const START_UP = /^(_start|__libc_start_|start_thread|(__)?clone3?$|libc\.so\.6\+0x)/;
const START_UP_DEPTH = 3;

// The stack that ends at a node: its `frames`, outermost first, and the `culprit`, which FUNCTION names. Or undefined.
export function readStack(page, node) {
  const frames = [];
  const rowOf = (id) => page.rows("frames", { node: id })[0];
  for (let row = rowOf(node); row && row.parent !== null; row = rowOf(row.parent)) frames.push(row);
  return frames.length ? { node, culprit: rowOf(frames[0].culprit) ?? frames[0], frames: frames.reverse() } : undefined;
}

// Without the allocator's wrappers and the C library's start-up; of a Python stack, Python's frames.
export function ownFrames({ frames, culprit }) {
  const callers = frames.slice(0, frames.indexOf(culprit) + 1);
  if (callers.some((frame) => frame.python)) return callers.filter((frame) => frame.python || frame === culprit);
  return callers.slice(callers.slice(0, Math.min(START_UP_DEPTH, callers.length - 1))
    .findLastIndex((frame) => START_UP.test(frame.name)) + 1);
}

// The same for all frames of one source line; or, without a line, of one function.
export function lineKey({ name, source, module }) {
  return /:\d+$/.test(source) ? source : `${name}\n${source}\n${module}`;
}

// The bars from the root to a stack's end. Functions are merged, and the culprit gets a bar for its line too.
export function barsOf(stack, { allFrames, inverted, mergesPythonLines }) {
  const frames = allFrames ? stack.frames : ownFrames(stack);
  return (inverted ? frames.toReversed() : frames).flatMap((frame) => {
    // Python's frames are told apart by line: a whole script can be one <module>.
    const file = !frame.python ? "" : mergesPythonLines ? frame.source.replace(/:\d+$/, "") : frame.source;
    const bar = { key: `${frame.name}\n${file}`, name: frame.name, frame };
    if (frame !== stack.culprit) return bar;
    return [bar, { key: `\n${lineKey(frame)}`, name: baseName(frame.source) || frame.name, frame, line: lineKey(frame) }];
  });
}

export function newSum() {
  return { bytes: 0, base: 0, other: 0, count: 0, isEstimated: false, heaviest: null };
}

// A stack has `bytes` and `isEstimated`, and in a comparison `base` and `other`.
export function addStack(sum, stack) {
  const weight = ({ bytes, base, other }) => (base === undefined ? bytes : Math.abs(other - base));
  sum.bytes += stack.bytes;
  sum.base += stack.base ?? 0;
  sum.other += stack.other ?? 0;
  sum.count++;
  sum.isEstimated ||= stack.isEstimated;
  if (!sum.heaviest || weight(stack) > weight(sum.heaviest)) sum.heaviest = stack;
  return sum;
}

function newBranch(bar, parent, depth) {
  return { ...newSum(), ...bar, parent, depth, sources: new Map(), children: new Map() };
}

// A function whose bytes all come from one line of its own needs no second bar.
function mergeLoneLines(branch) {
  const [child] = branch.children.values();
  if (branch.children.size === 1 && child.line && child.bytes === branch.bytes) {
    branch.line = child.line;
    branch.children = child.children;
    for (const each of branch.children.values()) each.parent = branch;
  }
  for (const each of branch.children.values()) mergeLoneLines(each);
}

export function buildTree(rootName, stacks, settings) {
  const root = newBranch({ name: rootName, frame: {} }, null, 0);
  for (const stack of stacks) {
    let branch = addStack(root, stack);
    for (const bar of barsOf(stack, settings)) {
      if (!branch.children.has(bar.key)) branch.children.set(bar.key, newBranch(bar, branch, branch.depth + 1));
      branch = addStack(branch.children.get(bar.key), stack);
      const { source } = bar.frame;
      if (source) branch.sources.set(source, (branch.sources.get(source) ?? 0) + stack.bytes);
    }
  }
  mergeLoneLines(root);
  return root;
}

// The deepest branch that the tree has of these bars.
export function findBranch(root, bars) {
  let branch = root;
  for (const bar of bars) {
    if (!branch.children.has(bar.key) && !bar.line) break;
    branch = branch.children.get(bar.key) ?? branch;
  }
  return branch;
}

export function sortedChildren(branch) {
  branch.sorted ??= [...branch.children.values()].sort((a, b) => b.bytes - a.bytes);
  return branch.sorted;
}

// By lineKey(), the sums of the lines that allocated.
export function sumLines(stacks) {
  return new Map([...Map.groupBy(stacks, (stack) => lineKey(stack.culprit))]
    .map(([key, own]) => [key, own.reduce(addStack, newSum())]));
}
