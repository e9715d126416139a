// Builds elements. A string always becomes a text node, so no name is ever parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

const ICON_PATHS = {
  undo: "M9 14 4 9l5-5M4 9h10a6 6 0 0 1 0 12h-3",
  redo: "m15 14 5-5-5-5M20 9H10a6 6 0 0 0 0 12h3",
  pan: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  lasso: "M7 15c-2-1-4-3-4-5 0-4 4-7 9-7s9 3 9 7-4 7-9 7H8M8 17a2 2 0 1 1-1-2c1 1 1 5-2 6",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  edit: "M4 20h4L20 8l-4-4L4 16zM13 7l4 4",
  close: "M6 6l12 12M18 6 6 18",
  help: "M9 9a3 3 0 1 1 5 2c-1 1-2 1-2 3M12 18v.1",
};

/** @param {Child[]} children */
function filterChildren(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes `style` is an object, and a function is an event handler
 * @param {...Child} children
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...filterChildren(children));
  return element;
}

/**
 * @param {Child | Child[]} content
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {Record<string, any>} attributes
 */
export function createButton(content, onclick, attributes = {}) {
  return createElement("button", { type: "button", onclick, ...attributes }, ...[content].flat());
}

/**
 * @param {keyof typeof ICON_PATHS} icon
 * @param {string} title
 * @param {() => unknown} onclick
 * @param {Record<string, any>} attributes
 */
export function createIconButton(icon, title, onclick, attributes = {}) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", ICON_PATHS[icon]);
  return createButton(svg, onclick, { class: "icon", title, "aria-label": title, ...attributes });
}

/**
 * Keep the keyboard focus on the control with the same text, or else in the app.
 * @param {HTMLElement} parent
 * @param {...Child} children
 */
export function replaceChildren(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...filterChildren(children));
  if (!focused || focused === document.activeElement) return;
  const getText = (/** @type {Element} */ element) => element.ariaLabel ?? element.textContent;
  const successor = [...parent.querySelectorAll("button")].find((button) => getText(button) === getText(focused));
  const root = /** @type {HTMLElement | null} */ (parent.closest(".stp-app"));
  (successor && !successor.disabled ? successor : root)?.focus({ preventScroll: true });
}

/** @param {string | undefined} color */
export function createSwatch(color) {
  return createElement("span", { class: color ? "swatch" : "swatch new", style: { backgroundColor: color ?? "" } });
}

/** @param {string} text */
export function createHint(text) {
  return createElement("p", { class: "hint" }, text);
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatQuantity(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} fraction */
export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** @param {number} value */
export function formatValue(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}
