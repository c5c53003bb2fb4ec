// A call stack to read and to copy, innermost frame first.
import { ownFrames } from "./call_tree.js";
import { html, setChildren } from "./dom.js";
import { baseName, countedText, shortName } from "./format.js";

export function placeElement(name, source) {
  return html("span", { class: "place" }, html("code", { title: name }, shortName(name)),
    source && html("code", { class: "source", title: source }, baseName(source)));
}

function frameElement(frame, isCulprit) {
  const place = frame.source ? baseName(frame.source) : !frame.name.startsWith(frame.module) && frame.module;
  return html("li", { class: isCulprit && "culprit" }, html("code", {}, frame.name),
    place && [" ", html("span", { class: frame.source ? "source" : "hint", title: frame.source }, place)]);
}

function copyButton(list, frames) {
  const text = frames.map((frame) => [frame.name, frame.source || frame.module].filter(Boolean).join("  ")).join("\n");
  const onclick = ({ target }) => {
    const say = (words) => { target.textContent = words; };
    getSelection().selectAllChildren(list);
    Promise.resolve().then(() => navigator.clipboard.writeText(text)).then(() => say("Copied"), () => say("Press Ctrl+C"));
  };
  return html("button", { class: "link copy", onclick }, "Copy");
}

// `onToggle` is called to show all frames, or only the program's own again.
export function stackElement(stack, title, showsAll, onToggle) {
  const own = ownFrames(stack);
  const frames = (showsAll ? stack.frames : own).toReversed();
  const list = html("ol", { class: "frames", tabindex: 0 }, frames.map((frame) => frameElement(frame, frame === stack.culprit)));
  return html("div", { class: "stack" },
    html("div", { class: "heading" }, html("h3", {}, title),
      onToggle && own.length < stack.frames.length && html("button", { class: "link every-frame", onclick: onToggle },
        showsAll ? "Fewer frames" : `All ${countedText(stack.frames.length, "frame")}`),
      copyButton(list, frames)),
    list);
}

// For a row that has only the text of its CALL STACK.
export function stackOfNames(text, name, source) {
  const frames = text.split(" <- ").map((each) => ({ name: each, source: "", module: "" }));
  const culprit = Object.assign(frames.find((frame) => frame.name === name) ?? frames[0], { source });
  return { frames: frames.reverse(), culprit };
}

// Draws it again, and gives the focus back to the control that had it.
export function redrawKeepingFocus(element, selector, ...children) {
  const hadFocus = element.contains(document.activeElement) && document.activeElement.matches(selector);
  setChildren(element, children);
  if (hadFocus) element.querySelector(selector)?.focus({ preventScroll: true });
}
