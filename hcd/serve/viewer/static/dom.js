// Making and updating elements. Strings only ever become text nodes, so no id can become markup.

export const byId = (id) => document.getElementById(id);

const present = (value) => value !== null && value !== undefined && value !== false;
const nodesOf = (children) => children.flat(Infinity).filter(present);

/** `element("a.row", {href}, ...children)`. Null, undefined and false attributes and children are left out. */
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) setAttribute(made, name, value);
  }
  if (classes.length) made.classList.add(...classes);
  made.append(...nodesOf(children));
  return made;
}

/** Give `parent` these children, keeping the elements that are there: a new version disturbs no focus or click. */
export function fill(parent, ...children) {
  patchChildren(parent, element("div", {}, children));
}

function patchChildren(kept, wanted) {
  const children = [...wanted.childNodes];
  while (kept.childNodes.length > children.length) kept.lastChild.remove();
  children.forEach((child, index) => {
    const old = kept.childNodes[index];
    if (!old) kept.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (child instanceof Element) patchElement(old, child);
    else if (old.data !== child.data) old.data = child.data;
  });
}

function patchElement(kept, wanted) {
  for (const name of kept.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (kept.getAttribute(name) !== value) setAttribute(kept, name, value);
  }
  patchChildren(kept, wanted);
}

function setAttribute(target, name, value) {
  // The page's policy forbids style attributes, but not the style object.
  if (name === "style") target.style.cssText = value;
  else target.setAttribute(name, value);
}

/** Call `action` for a key pressed anywhere but in a field. */
export function shortcut(key, action) {
  document.addEventListener("keydown", (event) => {
    // Many layouts need AltGr, which may read as Ctrl and Alt, for brackets.
    const commanded = event.metaKey || (event.ctrlKey && !event.altKey);
    if (event.key !== key || commanded || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    action();
  });
}
