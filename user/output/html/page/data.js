// The tables that memtrace has embedded; "THE PAGE" in memtrace-report(1) names their limits.

export async function readPage() {
  const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  // Addresses and the sizes of failed requests can lie beyond a double's integers.
  const { kind, tables } = JSON.parse(await new Response(stream).text(), (key, value, context) =>
    (typeof value === "number" && value > Number.MAX_SAFE_INTEGER && context ? BigInt(context.source) : value));
  const table = (title) => tables.find((each) => each.title === title);
  const records = new Map(tables.map(({ title, columns, rows }) =>
    [title, rows.map((row) => Object.fromEntries(columns.map((name, i) =>
      [name, typeof row[i] === "bigint" ? Number(row[i]) : row[i]])))]));
  const indexes = new Map();
  // In a new array. The first column of `wanted` gets an index.
  const rows = (title, wanted = {}) => {
    const [first, ...tests] = Object.entries(wanted);
    const all = records.get(title) ?? [];
    const key = `${title}\n${first?.[0]}`;
    if (!indexes.has(key)) indexes.set(key, Map.groupBy(all, (row) => row[first?.[0]]));
    return (indexes.get(key).get(first?.[1]) ?? []).filter((row) => tests.every(([name, value]) => row[name] === value));
  };
  return {
    kind,
    facts: rows("page")[0],
    reportTables: tables.filter(({ title }) => title !== title.toLowerCase()),
    omitted: (title) => table(title)?.omitted ?? 0,
    rows,
  };
}

// The rows of a report's section that belong to a ledger.
export function ledgerRows(page, title, ledger) {
  return page.rows(title, { PID: ledger.pid, LAYER: ledger.layer, DEVICE: ledger.device })
    .filter((row) => (row.PROCESS ?? ledger.process) === ledger.process);
}

// The last of `rows`, which are in time order, at or before `time`.
export function rowAt(rows, time) {
  let low = 0;
  for (let high = rows.length; low < high;) {
    const middle = (low + high) >> 1;
    if (rows[middle].time <= time) low = middle + 1;
    else high = middle;
  }
  return rows[low - 1];
}
