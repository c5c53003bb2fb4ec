// Puts the page together.
import { accessesSection } from "./accesses.js";
import { readPage } from "./data.js";
import { html, setChildren } from "./dom.js";
import { findingsSection } from "./findings.js";
import { lifetimesSection } from "./lifetimes.js";
import { ownersSection } from "./owners.js";
import { residentSection } from "./resident.js";
import { createSelection } from "./selection.js";
import { differencesSection, stacksSection } from "./stacks.js";
import { tablesSection } from "./tables.js";
import { timelineSection } from "./timeline.js";

const SECTION_NAMES = {
  findings: "Findings", timeline: "Timeline", flame: "Flame graph", lifetimes: "Lifetimes", owners: "Owners",
  resident: "Resident", accesses: "Accesses", tables: "Tables",
};

function themeButton() {
  const { style } = document.documentElement;
  const isDark = () => (style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  const label = () => (isDark() ? "Light" : "Dark");
  const onclick = (event) => {
    style.colorScheme = isDark() ? "light" : "dark";
    event.target.textContent = label();
  };
  return html("button", { id: "theme", onclick }, label());
}

function titleElement(page) {
  const execution = page.rows("EXECUTION")[0] ?? {};
  const command = [execution["Target Path"], execution["Command Line Arguments"]].filter(Boolean).join(" ");
  const facts = [page.rows("PROFILE DETAILS")[0]?.["Profile Start Time"], page.rows("SYSTEM DETAILS")[0]?.Host];
  return html("div", { class: "title" }, html("h1", {}, page.facts.title),
    html("p", { class: "hint" }, [...facts, command].filter(Boolean).join("  ·  ")));
}

function compose(page) {
  const selection = page.rows("ledgers").length > 0 && createSelection(page);
  const flame = page.kind === "compare" ? differencesSection(page) : selection && stacksSection(page, selection);
  const sections = [
    findingsSection(page, flame.reveal),
    selection && timelineSection(page, selection),
    flame.element,
    selection && lifetimesSection(page, selection),
    selection && ownersSection(page, selection),
    residentSection(page),
    accessesSection(page),
    tablesSection(page),
  ].filter(Boolean);
  const links = sections.map(({ id }) => html("a", { href: `#${id}` }, SECTION_NAMES[id]));
  document.title = `${page.facts.title} – memtrace`;
  document.getElementById("bar").append(html("nav", { "aria-label": "Sections" }, links), themeButton());
  setChildren(document.getElementById("main"), titleElement(page), sections);
  if (!selection) return;
  selection.on("ledger", () => links.forEach((link, i) => { link.hidden = sections[i].hidden; }));
  selection.chooseLedger(page.facts["main ledger"]);
}

readPage().then(compose);
