// A snapshot's holders, as a tree that opens from the roots.
import { placeElement } from "./call_stack.js";
import { html, section, setChildren } from "./dom.js";
import { countText, countedText, exactText, shortType, sizeText, timeText } from "./format.js";
import { processName } from "./ledgers.js";
import { SNAPSHOT_NAMES } from "./selection.js";
import { idSet, toggledId } from "./view.js";

const CHILDREN_AT_ONCE = 10;
const SNAPSHOT_MOMENTS = {
  exit: "at its exit", "before clean-up": "before its clean-up", detach: "at the detach", "core file": "in the core file",
};

export function chosenSnapshot(page, view, selection) {
  const own = page.rows("heap snapshots", { image: selection.process?.image });
  return own.find((row) => row.snapshot === view.number("snapshot")) ?? own.find((row) => row["in use"]);
}

export function snapshotMoment({ trigger, time }) {
  return SNAPSHOT_MOMENTS[trigger] ?? (time ? `at ${timeText(time)}` : "in the snapshot");
}

// From the root down to that holder.
export function holderPath(page, snapshot, number) {
  const holders = new Map(page.rows("holders", { snapshot }).map((row) => [row.holder, row]));
  const path = [];
  for (let row = holders.get(number); row; row = holders.get(row.parent)) path.unshift(row);
  return path;
}

export function holderTypeText({ count, type }) {
  return count > 1 ? `${countText(count)} × ${shortType(type) || "block"}` : shortType(type);
}

// At first the way to the chosen holder is open; or else the way that most bytes take.
function openAtFirst(children, chosenPath) {
  if (chosenPath.length) return new Set(chosenPath.map((row) => row.holder));
  const open = new Set();
  const largest = (number) => children.get(number)?.reduce((best, row) => (row.reached > best.reached ? row : best));
  for (let row = largest(0), least = row?.reached / 4; row?.reached >= least; row = largest(row.holder)) open.add(row.holder);
  return open;
}

function holderRow(depth, first, reached, retained, total, ...rest) {
  const amount = (bytes, style) => html("td", { class: `number ${style}`, title: bytes !== null && exactText(bytes) }, bytes !== null && sizeText(bytes));
  const bar = (bytes, style) => html("i", { class: style, style: `width:${100 * (bytes ?? 0) / total}%` });
  return html("tr", {}, html("td", { class: "step-cell", style: `padding-left:${16 + 16 * Math.min(depth, 24)}px` }, first),
    amount(retained, "retained"), amount(reached, "reached"),
    html("td", {}, html("div", { class: "bars" }, bar(reached, "most"), bar(retained, "solid"))),
    [0, 1].map((i) => html("td", {}, rest[i])));
}

function holderRows(page, view, snapshot) {
  const children = Map.groupBy(page.rows("holders", { snapshot: snapshot.snapshot }), (row) => row.parent);
  const chosenPath = holderPath(page, snapshot.snapshot, view.number("holder"));
  const [atFirst, toggled, listed] = [openAtFirst(children, chosenPath), idSet(view, "toggled"), idSet(view, "listed")];
  const total = Math.max(snapshot.bytes, ...(children.get(0) ?? []).map((row) => row.reached), 1);
  const sum = (rows) => rows.reduce((bytes, row) => bytes + row.reached, 0);

  function rowsUnder(parent, bytes, depth) {
    // They are chosen by reached bytes, as what two references share is retained by neither.
    const all = (children.get(parent) ?? []).toSorted((a, b) => b.reached - a.reached);
    const shown = all.filter((row, i) => i < CHILDREN_AT_ONCE || listed.has(parent) || chosenPath.includes(row));
    const hidden = all.filter((row) => !shown.includes(row));
    const rest = bytes - sum(all);
    const rows = shown.sort((a, b) => b.retained - a.retained).flatMap((holder) => {
      const canOpen = children.has(holder.holder);
      const isOpen = canOpen && atFirst.has(holder.holder) !== toggled.has(holder.holder);
      const step = html(canOpen ? "button" : "span", canOpen ? {
        class: "opener", id: `holder-${holder.holder}`, "aria-expanded": String(isOpen),
        onclick: () => view.set(toggledId(view, "toggled", holder.holder)),
      } : { class: "leaf" }, html("code", {}, holder.step));
      const row = holderRow(depth, step, holder.reached, holder.retained, total,
        html("span", { class: "type", title: holder.type }, holderTypeText(holder)), holder.function && placeElement(holder.function, holder.source));
      row.classList.toggle("chosen", holder === chosenPath.at(-1));
      return [row, isOpen && rowsUnder(holder.holder, holder.reached, depth + 1)];
    });
    return [rows,
      hidden.length > 0 && holderRow(depth, html("button", { class: "link leaf", onclick: () => view.set(toggledId(view, "listed", parent)) },
        countedText(hidden.length, "more holder")), sum(hidden), null, total),
      rest > bytes / 100 && holderRow(depth, html("span", { class: "hint leaf" },
        parent ? "its own blocks, and holders too small to name" : "holders too small to name"), rest, null, total)];
  }
  return [rowsUnder(0, snapshot.bytes - snapshot.unreachable, 0), snapshot.unreachable > 0 &&
    holderRow(0, html("span", { class: "hint leaf" }, snapshot.doubt ? `unreachable, not certain, as ${snapshot.doubt}` : "nothing: lost"),
      snapshot.unreachable, null, total)];
}

export function holdersSection(page, view, selection) {
  const body = html("tbody");
  const totals = html("span", { id: "heap-totals" });
  const moments = html("select", {
    id: "snapshot", "aria-label": "Snapshot",
    onchange: () => view.set({ snapshot: moments.value, holder: null, toggled: null, listed: null }),
  });
  const heads = [["Holder"], ["Retained", "number"], ["Reached", "number"], [""], ["Type"], ["Allocated at"]];
  const element = section("holders", "What holds it",
    "Retained bytes would be freed if that reference went. Reached bytes also count what other references share.",
    html("div", { class: "card" }, html("div", { class: "toolbar" }, totals, html("div", { class: "end" }, moments)),
      html("div", { class: "table-scroll" }, html("table", { class: "tree" },
        html("thead", {}, html("tr", {}, heads.map(([text, style]) => html("th", { scope: "col", class: style }, text)))), body))));

  view.watch([...SNAPSHOT_NAMES, "holder", "toggled", "listed"], () => {
    const snapshot = chosenSnapshot(page, view, selection);
    element.hidden = !snapshot;
    if (!snapshot) return;
    const own = page.rows("heap snapshots", { image: snapshot.image }).sort((a, b) => a.time - b.time);
    setChildren(moments, own.map((row) =>
      html("option", { value: row.snapshot, selected: row === snapshot }, `${sizeText(row.bytes)} ${snapshotMoment(row)}`)));
    moments.hidden = own.length < 2;
    element.setSubject(`${processName(selection.process)}, ${snapshotMoment(snapshot)}`);
    totals.textContent = `${sizeText(snapshot.bytes)} in ${countedText(snapshot.blocks, "heap block")}`;
    const focused = body.contains(document.activeElement) && document.activeElement.id;
    setChildren(body, holderRows(page, view, snapshot));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  });
  return element;
}
