// The keyboard shortcuts, and the dialog that lists them.

import { openDialog } from "./dialog.js";
import { createElement } from "./dom.js";
import { openSaveDialog } from "./save-dialog.js";

const PAN_STEP = 60;
const ZOOM_STEP = 1.5;
const MOUSE_ACTIONS = [
  ["Click", "Select a cell"],
  ["Double-click", "Select its type or cluster"],
  ["Shift, Alt", "Add to or subtract from the selection; with both, intersect"],
];

/**
 * Return the function that shows the list of shortcuts.
 * @param {Store} store
 * @param {import("./workflow.js").Workflow} workflow
 * @param {import("./map-view.js").MapView} mapView
 * @param {Record<"name" | "gene" | "filter", HTMLInputElement>} inputs
 */
export function bindShortcuts(store, workflow, mapView, inputs) {
  /** @param {string} key */
  const acceptName = (key) =>
    store.tab === "label" && workflow.labelTarget(store.target?.names?.[(Number(key) || 1) - 1]);
  /** @param {string} key */
  const panMap = (key) => {
    const [x, y] = { arrowleft: [1, 0], arrowright: [-1, 0], arrowup: [0, 1] }[key] ?? [0, -1];
    mapView.moveView((viewport) => viewport.panBy(PAN_STEP * x, PAN_STEP * y));
  };
  const zoomMap = (/** @type {string} */ key) =>
    mapView.moveView((viewport) => viewport.zoomBy(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP));
  const typeName = () => {
    store.update({ tab: "label" });
    inputs.name.focus();
  };

  /** @type {[string, string, string, (key: string) => unknown][]} The keys, how they are listed, and what they do. */
  const table = [
    ["enter 1 2 3 4 5 6", "Enter, 2–6", "Accept the first name, or another", acceptName],
    ["n", "N", "Type a name", typeName],
    ["s b", "S, B", "Skip the suggestion, or go back", (key) => workflow.moveQueue(key === "s" ? 1 : -1)],
    ["w", "W", "Why does the cell have its label?", () => workflow.explainTarget()],
    ["delete", "Delete", "Remove the labels of the selection", () => workflow.unlabelCells(store.selection?.cells)],
    [
      "escape",
      "Esc",
      "Deselect, then show all cells",
      () => store.update(store.selection ? { selection: null } : { isolation: null }),
    ],
    ["g /", "G, /", "Search for a gene, or in the legend", (key) => inputs[key === "g" ? "gene" : "filter"].focus()],
    [
      "t c",
      "T, C",
      "Colour by type, or by confidence",
      (key) => workflow.setColorSource({ kind: key === "t" ? "type" : "confidence" }),
    ],
    ["l p", "L, P", "Lasso, or pan", (key) => store.update({ tool: key === "l" ? "lasso" : "pan" })],
    ["arrowleft arrowright arrowup arrowdown", "Arrows", "Move the map", panMap],
    ["+ = -", "+, −", "Zoom", zoomMap],
    ["f", "F", "Show the whole map", () => mapView.moveView((viewport) => viewport.reset())],
    [
      "r",
      "R",
      "Review, or return to labelling",
      () => store.update({ tab: store.tab === "review" ? "label" : "review" }),
    ],
    ["ctrl+z", "Ctrl+Z", "Undo", () => workflow.applyHistoryAction("undo")],
    ["ctrl+shift+z ctrl+y", "Ctrl+Shift+Z", "Redo", () => workflow.applyHistoryAction("redo")],
    ["ctrl+s", "Ctrl+S", "Save", () => openSaveDialog(store)],
    ["?", "?", "This list", showHelp],
  ];

  function showHelp() {
    const rows = [...table.map(([, title, text]) => [title, text]), ...MOUSE_ACTIONS].map(([title, text]) =>
      createElement("tr", {}, createElement("td", {}, createElement("kbd", {}, title)), createElement("td", {}, text)),
    );
    openDialog(store, "Keyboard and mouse", createElement("table", { class: "shortcuts" }, ...rows));
  }

  store.root.addEventListener("keydown", (event) => {
    const element = /** @type {HTMLElement} */ (event.target);
    event.stopPropagation(); // a notebook has shortcuts of its own
    if (element.closest("dialog") || event.defaultPrevented || event.altKey) return;
    if (element.matches("input, select")) {
      if (event.key === "Escape") store.root.focus({ preventScroll: true });
      return;
    }
    const modifiers = event.ctrlKey || event.metaKey ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
    const key = modifiers + event.key.toLowerCase();
    const run = table.find(([keys]) => keys.split(" ").includes(key))?.[3];
    if (!run || (key === "enter" && element.matches("button"))) return;
    event.preventDefault();
    if (!event.repeat || run !== acceptName) run(key);
  });
  // After a click or a choice, the keys act on the app again, and not on the control.
  for (const type of ["click", "change"]) {
    store.root.addEventListener(type, (event) => {
      const control = /** @type {Element} */ (event.target).closest(type === "click" ? "button" : "select");
      const isMouse = type === "click" ? /** @type {MouseEvent} */ (event).detail > 0 : control?.matches(":hover");
      if (isMouse && control?.matches(":focus") && !control.closest("dialog"))
        store.root.focus({ preventScroll: true });
    });
  }
  return showHelp;
}
