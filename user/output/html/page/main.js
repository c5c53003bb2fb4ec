// Puts the page together.
import { accessesSection } from "./accesses.js";
import { readPage } from "./data.js";
import { html, setChildren } from "./dom.js";
import { findingsSection } from "./findings.js";
import { holderChangesSection, typeChangesSection } from "./holder_changes.js";
import { holdersSection } from "./holders.js";
import { processChoice } from "./ledgers.js";
import { lifetimesSection } from "./lifetimes.js";
import { modulesSection } from "./modules.js";
import { omissionsSection } from "./omissions.js";
import { ownersSection } from "./owners.js";
import { createSelection } from "./selection.js";
import { contentsSection, residentSection } from "./snapshot_parts.js";
import { differencesSection, stacksSection } from "./stacks.js";
import { tablesSection } from "./tables.js";
import { timelineSection } from "./timeline.js";
import { createView } from "./view.js";

const SECTION_NAMES = {
  findings: "Findings", timeline: "Timeline", flame: "Flame graph", lifetimes: "Lifetimes", owners: "Owners",
  modules: "Modules", holders: "Holders", contents: "Contents", resident: "Resident", accesses: "Accesses", tables: "Tables",
};

function themeButton(view) {
  const isDark = () => (view.get("theme") ? view.get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  const button = html("button", { id: "theme", onclick: () => view.set({ theme: isDark() ? "light" : "dark" }, "theme") });
  view.watch(["theme"], () => {
    document.documentElement.style.colorScheme = !view.get("theme") ? "" : isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light" : "Dark";
  });
  return button;
}

function titleElement(page) {
  const execution = page.rows("EXECUTION")[0] ?? {};
  const command = [execution["Target Path"], execution["Command Line Arguments"]].filter(Boolean).join(" ");
  const [sides] = page.rows("COMPARISON");
  const facts = sides ? [`BASE: ${sides.Base}`, `OTHER: ${sides.Other}`]
    : [page.rows("PROFILE DETAILS")[0]?.["Profile Start Time"], page.rows("SYSTEM DETAILS")[0]?.Host, command];
  const text = facts.filter(Boolean).join("  ·  ");
  return html("div", { class: "title" }, html("h1", {}, page.facts.title), html("p", { class: "hint", title: text }, text));
}

function reportSections(page, view, selection) {
  return [timelineSection, stacksSection, lifetimesSection, ownersSection, modulesSection, holdersSection, contentsSection,
    residentSection, accessesSection].map((make) => make(page, view, selection));
}

function compose(page) {
  const view = createView();
  const selection = createSelection(page, view);
  const sections = [
    findingsSection(page, view),
    page.kind === "compare" ? [holderChangesSection(page, view), differencesSection(page, view), typeChangesSection(page)]
      : reportSections(page, view, selection),
    tablesSection(page, view),
  ].flat().filter(Boolean);
  const links = sections.map(({ id }) => view.link({}, {}, SECTION_NAMES[id]));
  view.watch(null, () => links.forEach((link, i) => {
    link.hidden = sections[i].hidden;
    link.href = view.address({ section: sections[i].id });
  }));
  document.title = `${page.facts.title} – memtrace`;
  document.getElementById("bar").append(html("nav", { "aria-label": "Sections" }, links), processChoice(page, view, selection), themeButton(view));
  setChildren(document.getElementById("main"), titleElement(page), sections, omissionsSection(page));
  view.start();
}

function explainFailure() {
  document.getElementById("waiting").textContent = globalThis.DecompressionStream && Map.groupBy
    ? "This file is damaged, or was cut short. Copy it again, or run memtrace again to write a new one."
    : "This page needs a browser of 2024 or later. The CSV file beside it has the same figures.";
}

readPage().then(compose, explainFailure);
