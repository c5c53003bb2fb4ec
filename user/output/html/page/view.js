// All that the reader has chosen. The address holds it, as "#section&name=value&...".
import { html } from "./dom.js";

// Browsers limit how often the address may change.
const ADDRESS_DELAY = 150;

function parseAddress(hash) {
  const entries = [...new URLSearchParams(hash.slice(1))];
  return Object.fromEntries(entries.map(([name, value], i) => (i || value ? [name, value] : ["section", name])));
}

function formatAddress({ section, ...rest }) {
  return `#${[section, new URLSearchParams(rest).toString()].filter(Boolean).join("&")}`;
}

function changedState(state, changes) {
  return Object.fromEntries(Object.entries({ ...state, ...changes })
    .filter(([, value]) => value != null && value !== false && value !== "")
    .map(([name, value]) => [name, String(value === true ? 1 : value)]));
}

// To the section, and to what is chosen in it if that would be out of sight.
function scrollToSection(id = "findings") {
  const element = document.getElementById(id);
  if (id === "findings") scrollTo(0, 0);
  else element?.scrollIntoView();
  element?.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

function isInSight(element) {
  const { top, bottom } = element?.getBoundingClientRect() ?? {};
  return bottom > 80 && top < innerHeight - 40;
}

// A name whose value is a set of numbers, and the change that adds or removes one.
export function idSet(view, name) {
  return new Set(view.get(name)?.split(".").map(Number));
}

export function toggledId(view, name, id) {
  const ids = idSet(view, name);
  if (!ids.delete(id)) ids.add(id);
  return { [name]: [...ids].join(".") };
}

export function createView() {
  let state = parseAddress(location.hash);
  let activeSection;
  let latestSeries = null;
  let timer;
  const watchers = [];

  function show(next) {
    const before = state;
    state = next;
    for (const { names, listener } of watchers) if (!names || names.some((name) => before[name] !== next[name])) listener();
  }

  function save() {
    clearTimeout(timer);
    history.replaceState({ scroll: scrollY }, "", formatAddress(state));
  }

  function saveSoon() {
    clearTimeout(timer);
    timer = setTimeout(save, ADDRESS_DELAY);
  }

  function push(next, series) {
    if (series && series === latestSeries) {
      saveSoon();
    } else if (formatAddress(next) !== formatAddress(state)) {
      save();
      history.pushState({ scroll: scrollY }, "", formatAddress(next));
    }
    latestSeries = series;
    show(next);
  }

  function restoreScroll() {
    const scroll = history.state?.scroll;
    if (scroll === undefined) scrollToSection(state.section);
    else scrollTo(0, scroll);
  }

  function followScroll() {
    if (!isInSight(document.getElementById(state.section ?? "findings"))) {
      state = changedState(state, { section: [...document.querySelectorAll("section")].find(isInSight)?.id });
    }
    saveSoon();
  }

  return {
    get: (name) => state[name],
    number: (name) => (state[name] && Number.isFinite(Number(state[name])) ? Number(state[name]) : undefined),
    address: (changes) => formatAddress(changedState(state, changes)),

    // null removes a name. Changes that follow each other in one `series`, as typing does, are one step for Back.
    set(changes, series = null) {
      push(changedState(state, { section: activeSection ?? state.section, ...changes }), series);
    },

    // A link to a view that has only these choices. Set its `href` to lead elsewhere.
    link(choices, attributes, ...children) {
      const onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        push(changedState(parseAddress(event.currentTarget.hash), { theme: state.theme }), null);
        scrollToSection(state.section);
        const target = document.getElementById(state.section);
        (target?.querySelector(".chosen button") ?? target)?.focus({ preventScroll: true });
        save();
      };
      return html("a", { ...attributes, href: formatAddress(changedState({}, choices)), onclick }, children);
    },

    // `listener` is called at the start, and when one of `names` changes; with null, when any does.
    watch(names, listener) { watchers.push({ names, listener }); },

    start() {
      history.scrollRestoration = "manual";
      for (const type of ["pointerdown", "keydown", "click"]) {
        addEventListener(type, (event) => { activeSection = event.target.closest?.("section")?.id; }, true);
      }
      addEventListener("popstate", () => {
        clearTimeout(timer);
        latestSeries = null;
        show(parseAddress(location.hash));
        restoreScroll();
      });
      addEventListener("scroll", followScroll, { passive: true });
      for (const { listener } of watchers) listener();
      restoreScroll();
    },
  };
}
