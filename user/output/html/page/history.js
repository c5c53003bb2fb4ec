// What each stack of a ledger held at some moment. That is known twice in each tick: at its top and its end.
import { rowAt } from "./data.js";

function bytesAtTime(page, node, time) {
  return rowAt(page.rows("history", { node }), time)?.bytes ?? 0;
}

// The known moments, each with the ledger's bytes.
function knownMoments(page, nodes) {
  const changes = nodes.flatMap(({ node }) => page.rows("history", { node })
    .map((row, i, rows) => ({ time: row.time, change: row.bytes - (rows[i - 1]?.bytes ?? 0) })));
  const totals = new Map();
  let bytes = 0;
  for (const { time, change } of changes.sort((a, b) => a.time - b.time)) totals.set(time, bytes += change);
  return [...totals].map(([time, total]) => ({ time, bytes: total }));
}

// The highest known moment of the range. `most` is the curve's maximum there, which may be at another.
export function peakInRange(page, ledger, nodes, [from, to]) {
  if (ledger["peak time"] >= from && ledger["peak time"] <= to) {
    return { time: ledger["peak time"], bytes: ledger.peak, most: ledger.peak, of: (row) => row.peak };
  }
  const windows = page.rows("curves", { ledger: ledger.ledger });
  const most = Math.max(rowAt(windows, from)?.last ?? 0,
    ...windows.filter((row) => row.time + ledger.window > from && row.time <= to).map((row) => row.most));
  const moments = knownMoments(page, nodes);
  const before = rowAt(moments, from) ?? { time: -1, bytes: 0 };
  // The moments just outside count too, unless they show what the range does not have.
  const outside = [before, moments.find(({ time }) => time > to)].filter((moment) => moment?.bytes <= most);
  const [best = before] = [...moments.filter(({ time }) => time > from && time <= to), ...outside].sort((a, b) => b.bytes - a.bytes);
  return {
    time: Math.max(from, Math.min(to, best.time)), bytes: best.bytes, most,
    of: (row) => bytesAtTime(page, row.node, best.time),
  };
}

// The range is moved to the nearest ends of ticks.
export function growthInRange(page, ledger, range) {
  const { from: origin, tick } = page.facts;
  const nearest = (time) => origin + Math.round((time - origin) / tick) * tick;
  const from = range[0] > ledger.start ? nearest(range[0]) : -1;
  const to = range[1] > ledger.end - tick / 2 ? Infinity : Math.max(nearest(range[1]), from + tick);
  return {
    from: Math.max(from, ledger.start), to: Math.min(to, ledger.end),
    of: (row) => bytesAtTime(page, row.node, to) - bytesAtTime(page, row.node, from),
  };
}
