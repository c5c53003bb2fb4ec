// The choice of process, layer and device, and that ledger's figures.
import { choice, html, setChildren } from "./dom.js";
import { countText, estimateText, sizeText, timeText } from "./format.js";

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

// Whether its small blocks were sampled. If all of them were recorded, it has no margin.
export function isEstimated(ledger) {
  return ledger["peak margin"] > 0;
}

function figureElement(id, label, bytes, isEstimate, ...details) {
  return html("div", { class: "figure", id, title: `${countText(bytes)} bytes` },
    html("dt", {}, label), html("dd", {}, estimateText(bytes, isEstimate), html("small", {}, details.filter(Boolean).join(", "))));
}

function ledgerFigures(page, ledger) {
  const count = page.rows("frames", { ledger: ledger.ledger }).reduce((sum, row) => sum + row.count, 0);
  const rss = Math.max(0, ...page.rows("PROCESS MEMORY", { image: ledger.image }).map((row) => row.RSS));
  const estimated = isEstimated(ledger);
  const margin = (figure) => estimated && `±${sizeText(ledger[`${figure} margin`])}`;
  return [
    figureElement("figure-peak", "Peak", ledger.peak, estimated, margin("peak"),
      ledger.peak > 0 && `at ${timeText(ledger["peak time"])}`),
    figureElement("figure-live", "Live at the end", ledger.live, estimated, margin("live")),
    figureElement("figure-allocated", "Allocated in all", ledger.allocated, estimated,
      `in ${estimated ? "~" : ""}${countText(count)} block${count === 1 ? "" : "s"}`),
    rss > 0 && figureElement("figure-rss", "Resident peak", rss, false, "RSS of the whole process"),
  ];
}

export function ledgerPanel(page, selection) {
  const ledgers = page.rows("ledgers");
  const order = (row) => Object.keys(LAYER_MEANINGS).indexOf(row.layer);
  const images = [...new Map(ledgers.map((row) => [row.image, row])).values()];
  const processes = html("select", {
    id: "process",
    "aria-label": "Process",
    onchange() {
      const own = page.rows("ledgers", { image: Number(processes.value) });
      selection.chooseLedger((own.find((row) => row.layer === selection.ledger.layer) ?? own[0]).ledger);
    },
  }, images.map((row) => html("option", { value: row.image }, `${row.process} (PID ${row.pid})`)));
  const layers = html("div");
  const meaning = html("p", { class: "hint" });
  const figures = html("dl", { class: "figures" });

  let shown = { image: null };
  selection.on("ledger", () => {
    const { ledger } = selection;
    if (shown.image !== ledger.image) {
      const options = page.rows("ledgers", { image: ledger.image }).sort((a, b) => order(a) - order(b)).map((row) =>
        [row.ledger, [ledgerName(row), html("small", {}, estimateText(row.peak, isEstimated(row)))]]);
      shown = { image: ledger.image, ...choice("ledger", "Layer", options, (id) => selection.chooseLedger(id)) };
      setChildren(layers, shown.element);
    }
    shown.show(ledger.ledger);
    processes.value = ledger.image;
    meaning.textContent = `${LAYER_MEANINGS[ledger.layer]} Layers overlap, so never add them up.` +
      (isEstimated(ledger) ? " Figures marked ~ are estimated from samples of the small blocks." : "");
    setChildren(figures, ledgerFigures(page, ledger));
  });
  return [html("div", { class: "controls" }, images.length > 1 && processes, layers, meaning), figures];
}
