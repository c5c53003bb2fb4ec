// From the embedded call tree to the tree that a flame graph shows.

const START_UP = /^(_start|__libc_start_|start_thread|(__)?clone3?$|libc\.so\.6\+0x)/;
const START_UP_DEPTH = 3;

// For each row of a table of nodes, a function that gives its stack, outermost frame first.
export function stackReader(rows) {
  const nodes = new Map(rows.map((row) => [row.node, row]));
  return (id) => {
    const frames = [];
    for (let row = nodes.get(id); row && row.parent !== null; row = nodes.get(row.parent)) frames.push(row);
    return frames.reverse();
  };
}

// Without the allocator's wrappers and the C library's start-up; of a Python stack, Python's frames.
export function ownFrames(frames) {
  const wrapper = frames.findIndex((frame) => frame.role === "wrapper");
  const callers = wrapper > 0 ? frames.slice(0, wrapper) : frames;
  if (callers.some((frame) => frame.role === "python")) {
    return callers.filter((frame) => frame.role === "python" || frame.name === "[smaller stacks]");
  }
  return callers.slice(callers.slice(0, Math.min(START_UP_DEPTH, callers.length - 1))
    .findLastIndex((frame) => START_UP.test(frame.name)) + 1);
}

function newBranch(name, parent, frame) {
  return { name, parent, frame, bytes: 0, base: 0, other: 0, sources: new Map(), children: new Map() };
}

// Each stack is {frames, bytes, isEstimated}, and in a comparison has `base` and `other` too.
export function buildTree(rootName, stacks) {
  const root = newBranch(rootName, null, {});
  for (const { frames, bytes, base = 0, other = 0, isEstimated } of stacks) {
    let branch = root;
    for (const frame of [{}, ...frames]) {
      if (frame.name !== undefined) {
        // Python's frames are told apart by line: a whole script can be one <module>.
        const key = frame.role === "python" ? `${frame.name}\n${frame.source}` : frame.name;
        if (!branch.children.has(key)) branch.children.set(key, newBranch(frame.name, branch, frame));
        branch = branch.children.get(key);
      }
      branch.bytes += bytes;
      branch.base += base;
      branch.other += other;
      branch.isEstimated ||= isEstimated;
      if (frame.source) branch.sources.set(frame.source, (branch.sources.get(frame.source) ?? 0) + bytes);
    }
  }
  return root;
}

export function sortedChildren(branch) {
  branch.sorted ??= [...branch.children.values()].sort((a, b) => b.bytes - a.bytes);
  return branch.sorted;
}

// The lines that allocated, largest first.
export function largestLines(stacks) {
  const lines = new Map();
  for (const { frames, bytes, base = 0, other = 0, isEstimated } of stacks) {
    const { name = "[no stack]", source } = frames.at(-1) ?? {};
    const key = `${name}\n${source}`;
    const line = lines.get(key) ?? { name, source, bytes: 0, base: 0, other: 0 };
    lines.set(key, { ...line, bytes: line.bytes + bytes, base: line.base + base, other: line.other + other });
    lines.get(key).isEstimated ||= isEstimated;
  }
  return [...lines.values()].sort((a, b) => b.bytes - a.bytes);
}
