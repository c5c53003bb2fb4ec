// Elements. Strings become text nodes, never markup: names come from the traced program.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Its setSubject() names the process or ledger that it shows.
export function section(id, title, hint, ...children) {
  const subject = html("span", { class: "subject" });
  const element = html("section", { id, tabindex: -1, "aria-labelledby": title && `${id}-title` },
    title && html("div", { class: "heading" }, html("h2", { id: `${id}-title` }, title), subject, hint && html("p", { class: "hint" }, hint)),
    children);
  return Object.assign(element, { setSubject: (text) => { subject.textContent = text; } });
}

// Real radio buttons, so that the arrow keys work.
export function choice(name, label, onChoose, style = "segments") {
  const element = html("div", { class: style, role: "radiogroup", "aria-label": label });
  return {
    element,
    // `options` holds [value, label] pairs.
    show(options, chosen) {
      const hadFocus = element.contains(document.activeElement);
      setChildren(element, options.map(([value, text]) => html("label", {},
        html("input", { type: "radio", name, value, checked: value === chosen, onchange: () => onChoose(value) }), html("span", {}, text))));
      if (hadFocus) element.querySelector(":checked")?.focus({ preventScroll: true });
    },
  };
}

// These two stand for one name in the view. `others` is set with it.
export function checkbox(view, name, label, others = {}) {
  const input = html("input", { id: name, type: "checkbox", onchange: () => view.set({ ...others, [name]: input.checked }) });
  view.watch([name], () => { input.checked = Boolean(view.get(name)); });
  return html("label", { class: "check" }, input, label);
}

export function searchBox(view, name, label, others = {}) {
  const input = html("input", {
    id: name, type: "search", placeholder: label, "aria-label": label, oninput: () => view.set({ ...others, [name]: input.value }, name),
  });
  view.watch([name], () => { input.value = view.get(name) ?? ""; });
  return input;
}

export function legend(entries) {
  return html("ul", { class: "legend" }, entries.filter(Boolean).map(([style, text]) =>
    html("li", {}, html("i", { class: `swatch ${style}` }), text)));
}

export function showTip(event, ...children) {
  const tip = setChildren(document.getElementById("tip"), children);
  tip.hidden = false;
  const place = (at, size, room) => Math.max(4, at + 16 + size > room ? at - 12 - size : at + 14);
  tip.style.left = `${place(event.clientX, tip.offsetWidth, document.documentElement.clientWidth)}px`;
  tip.style.top = `${place(event.clientY, tip.offsetHeight, window.innerHeight)}px`;
}

export function hideTip() {
  document.getElementById("tip").hidden = true;
}

export function onWidthChange(element, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    if (width) requestAnimationFrame(draw);
  }).observe(element);
}
