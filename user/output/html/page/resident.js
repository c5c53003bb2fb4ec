// What RSS consisted of, in the snapshot that had the most.
import { html, section } from "./dom.js";
import { sizeText } from "./format.js";
import { shareRow } from "./owners.js";

export function residentSection(page) {
  const total = (rows) => rows.reduce((sum, row) => sum + Number(row.BYTES), 0);
  const snapshots = [...Map.groupBy(page.rows("RESIDENT"), (row) => `${row.PID} ${row.SNAPSHOT}`).values()];
  const [rows] = snapshots.sort((a, b) => total(b) - total(a));
  if (!rows) return null;
  const [{ PROCESS, PID, SNAPSHOT }] = rows;
  const shown = rows.filter((row) => row.BYTES > 0).sort((a, b) => Number(b.BYTES) - Number(a.BYTES));
  const name = (row) => `${row.KIND}${row.ESTIMATED === "yes" ? " (estimated)" : ""}`;
  return section("resident", "Resident memory", null,
    html("div", { class: "card resident" },
      html("h3", {}, `${sizeText(total(rows))} in ${PROCESS} (PID ${PID}), at snapshot ${SNAPSHOT}`),
      html("ol", { class: "owners" }, shown.map((row) => shareRow(name(row), Number(row.BYTES), "owner-0", total(rows))))));
}
