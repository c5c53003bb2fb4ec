// The process, ledger and range of time that the view names, which all sections follow.

export const LEDGER_NAMES = ["process", "ledger"];
export const RANGE_NAMES = [...LEDGER_NAMES, "from", "to"];
export const SNAPSHOT_NAMES = [...LEDGER_NAMES, "snapshot"];
// What belongs to one ledger, and goes when another is chosen.
const LEDGER_CHOICES = { from: null, to: null, line: null, zoom: null, modules: null, submodules: null };

function defaultLedger(page, image, layer) {
  const rank = (row) => [layer, page.facts["main layer"], "heap"].findIndex((each) => each === row.layer) >>> 0;
  return page.rows("ledgers", { image }).sort((a, b) => rank(a) - rank(b) || b.peak - a.peak)[0];
}

export function createSelection(page, view) {
  const named = (title, column, name) => page.rows(title, { [column]: view.number(name) })[0];
  const keptMeasure = () => (view.get("measure")?.startsWith("finding") ? null : view.get("measure"));
  return {
    get ledger() {
      const process = named("processes", "image", "process");
      return named("ledgers", "ledger", "ledger") ?? (process ? defaultLedger(page, process.image)
        : page.rows("ledgers", { ledger: page.facts["main ledger"] })[0] ?? defaultLedger(page, page.rows("processes")[0]?.image));
    },
    get process() {
      return page.rows("processes", { image: this.ledger?.image ?? view.number("process") })[0] ?? page.rows("processes")[0];
    },
    get whole() {
      const { start = 0, end = 0 } = this.ledger ?? {};
      return [start, Math.max(end, start + 1e3)];
    },
    get range() {
      const [first, last] = this.whole;
      const range = [Math.max(first, view.number("from") ?? first), Math.min(last, view.number("to") ?? last)];
      return range[0] < range[1] ? range : this.whole;
    },
    get isZoomed() { return this.range[0] > this.whole[0] || this.range[1] < this.whole[1]; },

    chooseLedger(ledger) {
      view.set({ ...LEDGER_CHOICES, ledger, process: null, measure: keptMeasure() });
    },

    chooseProcess(image) {
      view.set({
        ...LEDGER_CHOICES, process: image, ledger: defaultLedger(page, image, this.ledger?.layer)?.ledger, measure: keptMeasure(),
        snapshot: null, holder: null, toggled: null, listed: null,
      });
    },

    // It keeps within the ledger's life, and no narrower than the data can show.
    zoom(from, to, series) {
      const [first, last] = this.whole;
      const span = Math.min(Math.max(to - from, 8 * this.ledger.window), last - first);
      const start = Math.round(Math.max(first, Math.min((from + to - span) / 2, last - span)));
      const range = span < last - first ? { from: start, to: start + Math.round(span) } : { from: null, to: null };
      view.set({ ...range, measure: view.get("measure") === "growth" ? "growth" : null }, series);
    },
  };
}
