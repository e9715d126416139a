// A modal dialog.

import { createElement, createIconButton } from "./dom.js";

/**
 * @param {Store} store
 * @param {string} title
 * @param {...import("./dom.js").Child} children
 */
export function openDialog(store, title, ...children) {
  const closeButton = createIconButton("close", "Close", () => dialog.close());
  const header = createElement("header", {}, createElement("h3", {}, title), closeButton);
  const dialog = createElement("dialog", { "aria-label": title, closedby: "any" }, header, ...children);
  dialog.onclose = () => {
    dialog.remove();
    store.root.focus({ preventScroll: true });
  };
  store.root.appendChild(dialog).showModal();
  return dialog;
}
