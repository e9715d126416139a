// Assembles the app.

import { createElement } from "./dom.js";
import { createHeader, createMessages } from "./header.js";
import { bindShortcuts } from "./keyboard.js";
import { createLabelPanel } from "./label-panel.js";
import { createLegend } from "./legend.js";
import { createMapPanel } from "./map-panel.js";
import { MapView } from "./map-view.js";
import { createSidePanel } from "./side-panel.js";
import { Store } from "./store.js";
import { Workflow } from "./workflow.js";

/**
 * @param {HTMLElement} parent
 * @param {Transport} transport
 */
export function mountApp(parent, transport) {
  const store = new Store(parent.appendChild(createElement("div", { class: "stp-app", tabindex: -1 })), transport);
  const messages = createMessages(store);
  store.root.append(createElement("div", { class: "activity centered busy" }, "Connecting"), messages);
  store.subscribe(["overview"], () => {
    const mapView = new MapView(store);
    const workflow = new Workflow(store, mapView);
    const legend = createLegend(store, workflow);
    const labelPanel = createLabelPanel(store, workflow);
    const mapPanel = createMapPanel(store, mapView);
    const inputs = { name: labelPanel.nameInput, gene: legend.geneInput, filter: legend.filter };
    const header = createHeader(store, workflow, bindShortcuts(store, workflow, mapView, inputs));
    mapPanel.append(messages);
    store.root.replaceChildren(header, legend.element, mapPanel, createSidePanel(store, workflow, labelPanel.element));
  });
  store.connect();
  return store;
}
