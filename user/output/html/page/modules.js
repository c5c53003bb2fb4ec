// PyTorch's modules at the peak, as a tree that opens from the models.
import { html, legend, section, setChildren } from "./dom.js";
import { countedText, exactText, sizeText } from "./format.js";
import { ledgerTitle } from "./ledgers.js";
import { LEDGER_NAMES } from "./selection.js";
import { idSet, toggledId } from "./view.js";

const MODULES_AT_ONCE = 24;
const MODULE_ROLES = {
  weight: "Weights", gradient: "Gradients", optimizer: "Optimizer state", activation: "Activations", buffer: "Buffers",
};

function moduleBytes(row) {
  return Object.keys(MODULE_ROLES).reduce((sum, role) => sum + row[role], 0);
}

function sumOfModules(rows) {
  return Object.fromEntries(Object.keys(MODULE_ROLES).map((role) => [role, rows.reduce((sum, row) => sum + row[role], 0)]));
}

function moduleRow(depth, name, row, total) {
  const roles = Object.keys(MODULE_ROLES);
  const amount = (bytes) => html("td", { class: "number", title: exactText(bytes) }, bytes > 0 && sizeText(bytes));
  return html("tr", {}, html("td", { class: "step-cell", style: `padding-left:${16 + 16 * Math.min(depth, 24)}px` }, name),
    amount(moduleBytes(row)),
    html("td", {}, html("div", { class: "stacked" }, roles.map((role) => html("i", { class: role, style: `width:${100 * row[role] / total}%` })))),
    roles.map((role) => amount(row[role])));
}

function moduleRows(view, modules) {
  const children = Map.groupBy(modules, (row) => row.parent);
  const [toggled, listed] = [idSet(view, "modules"), idSet(view, "submodules")];
  const total = moduleBytes(sumOfModules(children.get(0)));
  const bySize = (rows) => rows.toSorted((a, b) => moduleBytes(b) - moduleBytes(a));

  function rowsUnder(parent, depth) {
    const all = children.get(parent);
    const ranked = bySize(all);
    const hidden = new Set(listed.has(parent) ? [] : ranked.slice(MODULES_AT_ONCE));
    return [all.filter((row) => !hidden.has(row)).map((row) => {
      const canOpen = children.has(row.module);
      // At first the way that most bytes take is open.
      const isOpen = canOpen && (row === ranked[0] && moduleBytes(row) >= total / 5) !== toggled.has(row.module);
      const name = html(canOpen ? "button" : "span", canOpen ? {
        class: "opener", id: `module-${row.module}`, "aria-expanded": String(isOpen),
        onclick: () => view.set(toggledId(view, "modules", row.module)),
      } : { class: "leaf" }, html("code", {}, row.name));
      return [moduleRow(depth, name, row, total), isOpen && rowsUnder(row.module, depth + 1)];
    }), hidden.size > 0 && moduleRow(depth, html("button", { class: "link leaf", onclick: () => view.set(toggledId(view, "submodules", parent)) },
      countedText(hidden.size, "more module")), sumOfModules([...hidden]), total)];
  }
  return rowsUnder(0, 0);
}

export function modulesSection(page, view, selection) {
  const body = html("tbody");
  const heads = [["Module"], ["Total", "number"], [""], ...Object.values(MODULE_ROLES).map((text) => [text, "number"])];
  const element = section("modules", "Modules", "At the peak. A module's bytes include those of its submodules.",
    html("div", { class: "card" }, html("div", { class: "toolbar" }, legend(Object.entries(MODULE_ROLES))),
      html("div", { class: "table-scroll" }, html("table", { class: "tree" },
        html("thead", {}, html("tr", {}, heads.map(([text, style]) => html("th", { scope: "col", class: style }, text)))), body))));

  view.watch([...LEDGER_NAMES, "modules", "submodules"], () => {
    // The chosen layer may be the heap, while the tensors are in the process's pool.
    const ledger = [selection.ledger, ...page.rows("ledgers", { image: selection.process?.image })]
      .find((each) => each && page.rows("modules", { ledger: each.ledger }).length);
    element.hidden = !ledger;
    if (!ledger) return;
    element.setSubject(ledgerTitle(ledger));
    const focused = body.contains(document.activeElement) && document.activeElement.id;
    setChildren(body, moduleRows(view, page.rows("modules", { ledger: ledger.ledger })));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  });
  return element;
}
