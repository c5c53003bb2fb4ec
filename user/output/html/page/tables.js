// Every section of the CSV file, as a table that can be sorted and filtered.
import { stackElement, stackOfNames } from "./call_stack.js";
import { readStack } from "./call_tree.js";
import { checkbox, choice, html, searchBox, section, setChildren } from "./dom.js";
import { baseName, changeText, countText, countedText, sentenceCase, shortName, sizeText, timeText } from "./format.js";

const ROWS_AT_ONCE = 100;
const SIZE_COLUMN = new RegExp(["BYTES", "RSS", "PSS", "COPY-ON-WRITE", " AT (PEAK|END)$", "^((OWN|TOTAL) )?CHANGE$", "^BLOCK SIZE$",
  "^(PRIVATE DIRTY|SHARED|SWAP|GROWTH|LIVE BLOCKS|ALLOCATOR KEEPS|MAPPINGS|FILES|UNEXPLAINED)$", "^(Memory Threshold|Sample Interval)"].join("|"));
const NAME_COLUMN = /PID|RANK|STEP$|THREAD/i;
const TOTAL_COLUMN = /TOTAL .*BYTES/;
const LARGE_BLOCK_SECTIONS = ["TOP ALLOCATORS", "AT PEAK", "LIVE AT END", "SUPPRESSED", "TEMPORARY ALLOCATIONS"];

function isFigure(value) {
  return typeof value === "number" || typeof value === "bigint";
}

function figureText(column, value, isExact) {
  if (isExact || NAME_COLUMN.test(column) && !SIZE_COLUMN.test(column)) return String(value);
  if (column.endsWith("(ns)")) return timeText(Number(value));
  if (!SIZE_COLUMN.test(column)) return countText(value);
  return (column.endsWith("CHANGE") ? changeText : sizeText)(Number(value));
}

function cellText(column, value, isExact) {
  if (isFigure(value)) return figureText(column, value, isExact);
  const shorten = !isExact && { FUNCTION: shortName, SOURCE: baseName }[column];
  return value && shorten ? shorten(value) : value ?? "";
}

// It opens in a row of its own, which stays in sight however wide the table is.
function stackCell(page, table, row) {
  const cell = (column) => row[table.columns.indexOf(column)];
  let opened = null;
  const onclick = ({ currentTarget: button }) => {
    opened?.remove();
    const stack = readStack(page, page.rows("stacks")[cell("stack") - 1]?.node) ?? stackOfNames(cell("CALL STACK"), cell("FUNCTION"), cell("SOURCE"));
    opened = opened ? null : html("tr", { class: "stack-row" }, html("td", { colspan: table.shown }, stackElement(stack, "Call stack", true)));
    button.ariaExpanded = Boolean(opened);
    if (opened) button.closest("tr").after(opened);
  };
  return html("td", {}, html("button", { class: "opener", "aria-expanded": "false", onclick }, countedText(cell("CALL STACK").split(" <- ").length, "frame")));
}

function cellElement(page, table, row, index, isExact) {
  const [column, value] = [table.columns[index], row[index]];
  const text = cellText(column, value, isExact);
  if (isFigure(value)) return html("td", { class: "number", title: value }, text);
  if (!value) return html("td");
  if (column === "CALL STACK") return stackCell(page, table, row);
  if (column === "PATH") return html("td", { class: "long" }, html("code", {}, text));
  if (["FUNCTION", "SOURCE"].includes(column)) return html("td", { class: "name", title: value }, html("code", {}, text));
  return html("td", { class: value.length > 40 && "long" }, text);
}

// By what is stored, or by what is shown, such as "25.0 MiB".
function rowMatches(table, row, query) {
  return row.slice(0, table.shown).some((value, i) => `${value ?? ""}\n${cellText(table.columns[i], value, false)}`.toLowerCase().includes(query));
}

function columnTitle(page, column, isExact) {
  if (isExact) return sentenceCase(column);
  const [, side, rest] = page.kind === "compare" && /^(BASE|OTHER) (.*)/.exec(column) || [null, null, column];
  return `${sentenceCase(rest.replace(" (ns)", ""))}${side ? ` (${page.facts[side.toLowerCase()]})` : ""}`;
}

// Figures come before text, and empty cells last, in either direction.
function compareCells(a, b, direction) {
  const rank = (value) => (isFigure(value) ? 0 : value ? 1 : 2);
  if (rank(a) !== rank(b) || !a && !b) return rank(a) - rank(b);
  return direction * (isFigure(a) ? (a > b) - (a < b) : a.localeCompare(b, "en", { numeric: true }));
}

// Totals go before the figures that leave small blocks out, and a stack beside its line.
function columnOrder(table) {
  const columns = table.columns.slice(0, table.shown);
  const partials = columns.filter((name) => TOTAL_COLUMN.test(name)).map((name) => name.replace("TOTAL ", ""));
  const firstPartial = columns.findIndex((name) => partials.includes(name));
  const place = (index) => (columns[index] === "CALL STACK" ? columns.indexOf("SOURCE") + 0.5
    : TOTAL_COLUMN.test(columns[index]) ? firstPartial - 0.5 : index);
  return [...columns.keys()].sort((a, b) => place(a) - place(b));
}

function thresholdNote(page, table) {
  const threshold = page.rows(page.kind === "compare" ? "COMPARISON" : "PROFILE DETAILS")[0]?.["Memory Threshold"];
  if (!(threshold > 1) || !page.rows(table.title, { LAYER: "heap" }).length) return null;
  const blocks = `heap blocks under ${sizeText(Number(threshold))}`;
  if (table.columns.some((name) => TOTAL_COLUMN.test(name))) return `Only the totals include ${blocks}. `;
  return page.kind !== "compare" && LARGE_BLOCK_SECTIONS.includes(table.title) &&
    `This section leaves out ${blocks}; the flame graph has them. `;
}

function fieldsElement(table, isExact) {
  return html("dl", { class: "fields" }, table.columns.slice(0, table.shown).map((column, i) =>
    [table.rows[0][i] ?? []].flat().map((value) => [html("dt", {}, isExact ? column : column.replace(" (ns)", "")),
      html("dd", {}, isFigure(value) ? figureText(column, value, isExact) : value)])));
}

export function tablesSection(page, view) {
  const tables = page.reportTables.filter((table) => table.rows.length && table.title !== "FINDINGS");
  tables.sort((a, b) => a.fields - b.fields);
  const body = html("div", { class: "table-scroll", tabindex: 0, role: "region", "aria-label": "Table" });
  const footer = html("p", { class: "footnote" });
  const filter = searchBox(view, "filter", "Filter rows", { rows: null });
  const titles = choice("table", "Table", (table) => view.set({ table, filter: null, sort: null, rows: null }), "chips");

  // The view's `sort` is a column's number, from 1, and is negative for the largest first.
  function headerElement(table, index) {
    const holdsFigures = table.rows.some((row) => isFigure(row[index]));
    const sort = view.number("sort");
    const isSorted = Math.abs(sort) === index + 1;
    const onclick = () => {
      view.set({ sort: isSorted ? -sort : (holdsFigures ? -1 : 1) * (index + 1) });
      body.querySelector("[aria-sort] button").focus();
    };
    return html("th", { scope: "col", class: holdsFigures && "number", "aria-sort": isSorted && (sort > 0 ? "ascending" : "descending") },
      html("button", { onclick }, columnTitle(page, table.columns[index], view.get("exact"))));
  }

  view.watch(["table", "filter", "sort", "rows", "exact"], () => {
    const table = tables.find(({ title }) => title === view.get("table")) ?? tables[0];
    const [isExact, sort, limit] = [Boolean(view.get("exact")), view.number("sort"), view.number("rows") ?? ROWS_AT_ONCE];
    titles.show(tables.map(({ title }) => [title, sentenceCase(title)]), table.title);
    filter.disabled = table.fields;
    setChildren(footer);
    if (table.fields) {
      setChildren(body, fieldsElement(table, isExact));
      return;
    }
    const query = view.get("filter")?.trim().toLowerCase();
    const rows = table.rows.filter((row) => !query || rowMatches(table, row, query));
    if (sort) rows.sort((a, b) => compareCells(a[Math.abs(sort) - 1], b[Math.abs(sort) - 1], Math.sign(sort)));
    const indexes = columnOrder(table);
    setChildren(body, html("table", {}, html("thead", {}, html("tr", {}, indexes.map((i) => headerElement(table, i)))),
      html("tbody", {}, rows.slice(0, limit).map((row) => html("tr", {}, indexes.map((i) => cellElement(page, table, row, i, isExact)))))));
    setChildren(footer, !rows.length && `No row of this table has “${view.get("filter")}”. `,
      `${countText(Math.min(limit, rows.length))} of ${countedText(table.rows.length, "row")}. `, thresholdNote(page, table),
      table.omitted > 0 && `The CSV file has ${countText(table.omitted)} more. `,
      rows.length > limit && html("button", { class: "link", id: "more-rows", onclick: () => view.set({ rows: limit * 10 }) }, "Show more"));
  });
  return section("tables", "All figures", "The sections of the CSV file that have rows.", titles.element,
    html("div", { class: "card" }, html("div", { class: "toolbar" }, filter,
      html("div", { class: "end" }, checkbox(view, "exact", "Exact figures and names"))), body, footer));
}
