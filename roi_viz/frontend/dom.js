// Element construction. Strings always become text nodes, so a user's text is never parsed as markup.

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createButton(label, onclick, className = "button") {
  return createElement("button", { type: "button", className, onclick }, label);
}

// Leaves children that are already in position alone, because moving an element takes its focus away.
export function setChildren(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

// Writes only what differs, because a write makes the browser recompute styles even if the value is the same.
export function updateProperties(target, properties) {
  for (const [name, value] of Object.entries(properties)) if (target[name] !== value) target[name] = value;
}

export function setText(element, text = "") {
  if (element.textContent !== text) element.textContent = text;
}

const renderedTexts = new WeakMap();

// `text` is a RichText of roi_viz/scene/text.py: a string, a Span, or an array of those.
export function setRichText(element, text, client) {
  const json = JSON.stringify(text ?? "");
  if (renderedTexts.get(element) === json) return;
  renderedTexts.set(element, json);
  element.replaceChildren(...[text ?? ""].flat().map((part) => (part.type ? createSpan(part, client) : part)));
}

function createSpan({ text = "", is_bold, is_italic, color, tooltip, changes }, client) {
  if (changes) return createButton(text, () => client.commitAction({ changes }), "inline-link");
  const span = createElement(is_bold ? "b" : is_italic ? "i" : "span", tooltip ? { title: tooltip } : {}, text);
  if (color) {
    span.className = "colored";
    span.style.setProperty("--color", color);
  }
  return span;
}

export function saveFile(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
