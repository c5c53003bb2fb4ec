// The choice of process, layer and device, and that ledger's figures.
import { choice, html, setChildren } from "./dom.js";
import { countText, countedText, estimateText, exactText, sizeText, timeText } from "./format.js";
import { LEDGER_NAMES } from "./selection.js";

const LAYER_MEANINGS = {
  heap: "Blocks from malloc and new.",
  mapping: "Pages from mmap and brk, those that hold the heap included.",
  pool: "Blocks that a framework hands out, such as tensors.",
  device: "Memory from an accelerator's runtime or driver API.",
  driver: "What the kernel's driver allocated.",
};

export function ledgerName(ledger) {
  return ledger.device === "host" ? ledger.layer : `${ledger.layer} ${ledger.device}`;
}

export function processName({ name, pid }) {
  return `${name} (PID ${pid})`;
}

export function ledgerTitle(ledger) {
  return `${processName({ name: ledger.process, pid: ledger.pid })}, ${ledgerName(ledger)}`;
}

// Whether its small blocks were sampled. If all of them were recorded, it has no margin.
export function isEstimated(ledger) {
  return ledger["peak margin"] > 0;
}

function figureElement(id, label, bytes, isEstimate, ...details) {
  return html("div", { class: "figure", id, title: exactText(bytes) },
    html("dt", {}, label), html("dd", {}, estimateText(bytes, isEstimate), html("small", {}, details.filter(Boolean).join(", "))));
}

function ledgerFigures(page, ledger) {
  const rss = page.rows("processes", { image: ledger.image })[0].rss;
  const estimated = isEstimated(ledger);
  const margin = (figure) => estimated && `±${sizeText(ledger[`${figure} margin`])}`;
  return [
    figureElement("figure-peak", "Peak", ledger.peak, estimated, margin("peak"),
      ledger.peak > 0 && `at ${timeText(ledger["peak time"])}`),
    figureElement("figure-live", "Live at the end", ledger.live, estimated, margin("live")),
    ledger.lost !== null && figureElement("figure-lost", "Lost", ledger.lost, false, "nothing points to it"),
    figureElement("figure-allocated", "Allocated in all", ledger.allocated, estimated,
      `in ${estimated ? "~" : ""}${countedText(ledger.count, "block")}`),
    rss > 0 && figureElement("figure-rss", "Resident peak", rss, false, "RSS of the whole process"),
  ];
}

function processText(page, process) {
  const [largest] = page.rows("ledgers", { image: process.image }).filter((row) => row.layer !== "mapping").sort((a, b) => b.peak - a.peak);
  const sizes = [process.rss > 0 && `RSS ${sizeText(process.rss)}`, largest && `${ledgerName(largest)} ${sizeText(largest.peak)}`];
  return `${processName(process)}: ${sizes.filter(Boolean).join(", ")}`;
}

// The processes come largest first.
export function processChoice(page, view, selection) {
  const omitted = page.omitted("processes");
  const element = html("select", { id: "process", "aria-label": "Process", onchange: () => selection.chooseProcess(Number(element.value)) },
    page.rows("processes").map((process) => html("option", { value: process.image }, processText(page, process))),
    omitted > 0 && html("option", { disabled: true }, `${countText(omitted)} smaller processes are only in the tables`));
  element.hidden = element.length < 2;
  view.watch(LEDGER_NAMES, () => { element.value = selection.process?.image; });
  return element;
}

export function ledgerPanel(page, view, selection) {
  const order = (row) => Object.keys(LAYER_MEANINGS).indexOf(row.layer);
  const layers = choice("ledger", "Layer", (id) => selection.chooseLedger(id));
  const meaning = html("p", { class: "hint" });
  const figures = html("dl", { class: "figures" });
  view.watch(LEDGER_NAMES, () => {
    const { ledger } = selection;
    if (!ledger) return;
    layers.show(page.rows("ledgers", { image: ledger.image }).sort((a, b) => order(a) - order(b)).map((row) =>
      [row.ledger, [ledgerName(row), html("small", {}, estimateText(row.peak, isEstimated(row)))]]), ledger.ledger);
    meaning.textContent = `${LAYER_MEANINGS[ledger.layer]} Layers overlap, so never add them up.` +
      (isEstimated(ledger) ? " Figures marked ~ are estimated from samples of the small blocks." : "");
    setChildren(figures, ledgerFigures(page, ledger));
  });
  return [html("div", { class: "controls" }, layers.element, meaning), figures];
}
