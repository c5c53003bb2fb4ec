// Every section of the CSV file, as a table that can be sorted and filtered.
import { checkbox, choice, html, section, setChildren } from "./dom.js";
import { stackElement } from "./findings.js";
import { baseName, changeText, countText, sentenceCase, shortName, sizeText, timeText } from "./format.js";

const ROWS_AT_ONCE = 100;
const SIZE_COLUMN = /BYTES|^(RSS|(PEAK )?PSS|PRIVATE DIRTY|SHARED|SWAP|GROWTH|LIVE BLOCKS|ALLOCATOR KEEPS|MAPPINGS|FILES|(PEAK )?COPY-ON-WRITE|UNEXPLAINED)$/;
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

function cellElement(table, row, index, isExact) {
  const [column, value] = [table.columns[index], row[index]];
  if (isFigure(value)) return html("td", { class: "number", title: value }, figureText(column, value, isExact));
  if (!value) return html("td");
  if (column === "CALL STACK") return html("td", {}, stackElement(value, row[table.columns.indexOf("FUNCTION")]));
  if (column === "PATH") return html("td", { class: "long" }, html("code", {}, value));
  const shorten = { FUNCTION: shortName, SOURCE: baseName }[column];
  if (shorten) return html("td", { class: "name", title: value }, html("code", {}, isExact ? value : shorten(value)));
  return html("td", { class: value.length > 40 && "long" }, value);
}

// Figures come before text, and empty cells last, in either direction.
function compareCells(a, b, direction) {
  const rank = (value) => (isFigure(value) ? 0 : value ? 1 : 2);
  if (rank(a) !== rank(b) || !a && !b) return rank(a) - rank(b);
  return direction * (isFigure(a) ? (a > b) - (a < b) : a.localeCompare(b, "en", { numeric: true }));
}

// Totals go before the figures that leave small blocks out. A stack opens downward and is wide, so it goes last.
function columnOrder(table) {
  const columns = table.columns.slice(0, table.shown);
  const partials = columns.filter((name) => TOTAL_COLUMN.test(name)).map((name) => name.replace("TOTAL ", ""));
  const firstPartial = columns.findIndex((name) => partials.includes(name));
  const place = (index) => (columns[index] === "CALL STACK" ? columns.length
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

export function tablesSection(page) {
  const tables = page.reportTables.filter((table) => table.rows.length && table.title !== "FINDINGS");
  tables.sort((a, b) => a.fields - b.fields);
  const view = { isExact: false };
  const body = html("div", { class: "table-scroll", tabindex: 0, role: "region", "aria-label": "Table" });
  const footer = html("p", { class: "footnote" });
  const filter = html("input", { id: "filter", type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", oninput: () => draw({}) });

  function headerElement(index) {
    const column = view.table.columns[index];
    const holdsFigures = view.table.rows.some((row) => isFigure(row[index]));
    const isSorted = view.sorted === index;
    const onclick = () => {
      draw({ sorted: index, direction: isSorted ? -view.direction : holdsFigures ? -1 : 1 });
      body.querySelector("[aria-sort] button").focus();
    };
    return html("th", { scope: "col", class: holdsFigures && "number", "aria-sort": isSorted && (view.direction > 0 ? "ascending" : "descending") },
      html("button", { onclick }, sentenceCase(view.isExact ? column : column.replace(" (ns)", ""))));
  }

  function draw(change) {
    const { table, sorted, direction, limit, isExact } = Object.assign(view, change);
    filter.disabled = table.fields;
    setChildren(footer);
    if (table.fields) {
      setChildren(body, fieldsElement(table, isExact));
      return;
    }
    const query = filter.value.trim().toLowerCase();
    const rows = table.rows.filter((row) => !query || row.slice(0, table.shown).join("\n").toLowerCase().includes(query));
    if (sorted !== null) rows.sort((a, b) => compareCells(a[sorted], b[sorted], direction));
    const indexes = columnOrder(table);
    setChildren(body, html("table", {}, html("thead", {}, html("tr", {}, indexes.map(headerElement))),
      html("tbody", {}, rows.slice(0, limit).map((row) => html("tr", {}, indexes.map((i) => cellElement(table, row, i, isExact)))))));
    setChildren(footer, `${countText(Math.min(limit, rows.length))} of ${countText(table.rows.length)} rows. `,
      thresholdNote(page, table),
      table.omitted > 0 && `The CSV file has ${countText(table.omitted)} more. `,
      rows.length > limit && html("button", { class: "link", id: "more-rows", onclick: () => draw({ limit: limit * 10 }) }, "Show more"));
  }

  const open = (title) => draw({ table: tables.find((table) => table.title === title), sorted: null, limit: ROWS_AT_ONCE });
  const titles = choice("table", "Table", tables.map((table) => [table.title, sentenceCase(table.title)]), open, "chips");
  titles.show(tables[0].title);
  open(tables[0].title);
  return section("tables", "All figures", "The sections of the CSV file that have rows.", titles.element,
    html("div", { class: "card" }, html("div", { class: "toolbar" }, filter,
      html("div", { class: "end" }, checkbox("exact", "Exact figures and names", (isExact) => draw({ isExact })))), body, footer));
}
