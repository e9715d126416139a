// The unknown populations and the doubtful labels.

import { createButton, createElement, createHint, formatQuantity, replaceChildren } from "./dom.js";
import { createGeneList } from "./label-panel.js";

/**
 * @param {Store} store
 * @param {import("./workflow.js").Workflow} workflow
 */
export function createReviewPanel(store, workflow) {
  const panel = createElement("div", { class: "review-panel" });

  /** @type {(population: Result["populations"][0], id: number) => HTMLElement} */
  const createPopulationCard = ({ name, nCells, nearestType, genes, note }, id) =>
    createElement(
      "section",
      { class: "card" },
      createElement("h4", {}, `${name}: ${formatQuantity(nCells, "cell")}`),
      createHint(`Nearest to ${nearestType}. ${note}`),
      createGeneList(workflow, genes ? genes.split(", ") : []),
      createButton("Select to name", () =>
        store.selectCells((cell) => store.result?.populationIds[cell] === id, "replace"),
      ),
    );

  /** @param {Result["suspects"][0]} suspect */
  const createSuspectCard = ({ cell, name, label, likelier, scopeId }) =>
    createElement(
      "section",
      { class: "card" },
      createElement("h4", {}, name),
      createHint(
        likelier ? `Labelled ${label}, but more like ${likelier}.` : `Labelled ${label}, unlike its neighbours.`,
      ),
      createElement(
        "div",
        { class: "actions" },
        createButton("Show", () => store.selectCells((other) => other === cell, "replace")),
        likelier && createButton("Relabel", () => workflow.labelCells([cell], { name: likelier, origin: "" }, scopeId)),
        createButton("Unlabel", () => workflow.unlabelCells([cell], scopeId)),
      ),
    );

  store.watch(["result"], () => {
    const { populations = [], suspects = [], levelSerials = [] } = store.result ?? {};
    if (!levelSerials.length)
      return replaceChildren(panel, createHint("There is nothing to review before the first label."));
    replaceChildren(
      panel,
      createElement("h3", {}, "Unknown populations"),
      createHint(populations.length ? "These groups match no labelled type." : "None is detected."),
      ...populations.map(createPopulationCard),
      createElement("h3", {}, "Doubtful labels"),
      createHint(suspects.length ? "Your other labels make these unlikely." : "None is detected."),
      ...suspects.map(createSuspectCard),
    );
  });
  return panel;
}
