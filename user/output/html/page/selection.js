// What the reader has chosen, which all the views follow: a ledger, and a range of time.

export function createSelection(page) {
  const listeners = { ledger: [], range: [] };
  const tell = (what) => listeners[what].forEach((listener) => listener());
  return {
    ledger: null,
    whole: null,
    range: null,
    on(what, listener) { listeners[what].push(listener); },
    get isZoomed() { return this.range[0] > this.whole[0] || this.range[1] < this.whole[1]; },

    chooseLedger(id) {
      this.ledger = page.rows("ledgers", { ledger: id })[0] ?? this.ledger ?? page.rows("ledgers")[0];
      this.whole = [this.ledger.start, Math.max(this.ledger.end, this.ledger.start + 1e3)];
      this.range = this.whole;
      tell("ledger");
    },

    // It keeps within the ledger's life, and no narrower than the data can show.
    zoom(from, to) {
      const [first, last] = this.whole;
      const span = Math.min(Math.max(to - from, 8 * this.ledger.window), last - first);
      const start = Math.max(first, Math.min((from + to - span) / 2, last - span));
      this.range = span < last - first ? [start, start + span] : this.whole;
      tell("range");
    },
  };
}
