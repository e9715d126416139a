// The map with its tools, and its busy, empty and error states.

import { createButton, createElement, createIconButton, formatPercent, replaceChildren } from "./dom.js";

const SELECTION_MODES = { replace: "New selection", add: "Add", intersect: "Intersect", subtract: "Subtract" };

/**
 * @param {Store} store
 * @param {import("./map-view.js").MapView} mapView
 */
export function createMapPanel(store, mapView) {
  const createToolButton = (/** @type {"pan" | "lasso"} */ tool, /** @type {string} */ title) => {
    const button = createIconButton(tool, title, () => store.update({ tool }));
    store.watch(["tool"], () => button.setAttribute("aria-pressed", String(store.tool === tool)));
    return button;
  };
  const modeSelect = createElement(
    "select",
    { "aria-label": "Selection mode" },
    ...Object.entries(SELECTION_MODES).map(([mode, text]) => new Option(text, mode)),
  );
  modeSelect.onchange = () =>
    store.update({ selectionMode: /** @type {keyof typeof SELECTION_MODES} */ (modeSelect.value) });
  const mapSelect = createElement(
    "select",
    { "aria-label": "Map", onchange: () => store.update({ mapKey: mapSelect.value }) },
    ...store.overview.maps.map((key) => new Option(key.replace(/^X_/, ""), key)),
    new Option("Computed UMAP", ""),
  );
  store.watch(["mapKey"], () => {
    mapSelect.value = store.mapKey;
  });
  const toolbar = createElement(
    "div",
    { class: "toolbar" },
    createToolButton("pan", "Pan (P)"),
    createToolButton("lasso", "Lasso (L, or Shift and drag)"),
    createIconButton("fit", "Show the whole map (F)", () => mapView.moveView((viewport) => viewport.reset())),
    modeSelect,
    store.overview.maps.length > 0 && mapSelect,
  );

  const chips = createElement("div", { class: "map-chips" });
  store.watch(["isolation"], () =>
    replaceChildren(
      chips,
      store.isolation &&
        createButton(`Only ${store.isolation.name} ✕`, () => store.update({ isolation: null }), {
          title: "Show all cells",
        }),
    ),
  );

  const activity = createElement("div", { class: "activity", role: "status" });
  store.watch(["status", "coordinates", "mapError"], () => {
    const { task, progress } = store.status;
    const text = (store.coordinates ? task : store.mapError || task || "Loading the map") ?? "";
    activity.hidden = !text;
    activity.classList.toggle("centered", !store.coordinates);
    activity.classList.toggle("busy", !store.mapError);
    activity.textContent = progress === null || store.mapError ? text : `${text}: ${formatPercent(progress)}`;
  });
  return createElement("section", { class: "map", "aria-label": "Map" }, mapView.element, toolbar, chips, activity);
}
