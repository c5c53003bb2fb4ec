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

export function section(id, title, hint, ...children) {
  return html("section", { id, "aria-labelledby": `${id}-title` },
    html("div", { class: "heading" },
      html("h2", { id: `${id}-title` }, title), hint && html("p", { class: "hint" }, hint)),
    children);
}

// Real radio buttons, so that the arrow keys work. `options` holds [value, label] pairs.
export function choice(name, label, options, onChoose, style = "segments") {
  const inputs = new Map(options.map(([value]) => [value, html("input", {
    type: "radio", name, value, onchange: () => onChoose(value),
  })]));
  return {
    element: html("div", { class: style, role: "radiogroup", "aria-label": label },
      options.map(([value, text]) => html("label", {}, inputs.get(value), html("span", {}, text)))),
    show(value) { inputs.get(value).checked = true; },
  };
}

export function checkbox(id, label, onChange) {
  return html("label", { class: "check" },
    html("input", { id, type: "checkbox", onchange: (event) => onChange(event.target.checked) }), label);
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
    requestAnimationFrame(draw);
  }).observe(element);
}
