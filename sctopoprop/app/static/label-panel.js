// The suggestion or the selection that is to be named, with its likely names, genes and explanation.

import {
  createButton,
  createElement,
  createHint,
  createSwatch,
  formatCount,
  formatPercent,
  formatQuantity,
  replaceChildren,
} from "./dom.js";
import { createNameField } from "./name-field.js";

/** @typedef {import("./workflow.js").Workflow} Workflow */

/**
 * @param {Store} store
 * @param {Workflow} workflow
 */
export function createLabelPanel(store, workflow) {
  const nameField = createNameField(store, "Name of the type", "Type a name (N)", (option) =>
    workflow.labelTarget(option),
  );
  const [heading, names, actions, details] = ["heading", "names", "actions", "details"].map((name) =>
    createElement("div", { class: name }),
  );
  store.watch(["target", "queue", "types"], () => {
    const target = store.target;
    nameField.element.hidden = !target;
    names.ariaBusy = String(!target?.names);
    replaceChildren(heading, ...describeTarget(store, target));
    replaceChildren(
      names,
      ...(target?.names ?? []).map((option, index) => createNameButton(store, workflow, option, index)),
      target?.names?.length === 0 && createHint("The built-in markers propose no name."),
    );
    replaceChildren(actions, ...createActions(store, workflow, target));
    replaceChildren(
      details,
      ...(target?.explanation ? createExplanation(store, workflow, target.explanation) : []),
      ...(target ? createGeneTable(store, workflow, target) : []),
    );
  });
  const element = createElement("div", { class: "label-panel" }, heading, names, nameField.element, actions, details);
  return { element, nameInput: nameField.input };
}

/**
 * @param {Store} store
 * @param {Target | null} target
 */
function describeTarget({ queue, result }, target) {
  const createHeading = (/** @type {string} */ title, /** @type {string} */ text) => [
    createElement("h3", {}, title),
    createHint(text),
  ];
  if (!target) {
    return queue
      ? createHeading("No suggestions", "Select cells on the map or in the legend to name them.")
      : createHeading("Choosing cells to label…", "Meanwhile, you can select cells on the map.");
  }
  if (target.suggestion && queue) {
    const { reason, regionSize } = target.suggestion;
    const text = `${reason[0].toUpperCase()}${reason.slice(1)}. It stands for ${formatQuantity(regionSize, "cell")}.`;
    const advice = result?.levelSerials.length ? "" : " Name the circled cell, and its label spreads.";
    return createHeading(`Suggestion ${queue.index + 1} of ${queue.items.length}`, text + advice);
  }
  return target.cells.length === 1
    ? createHeading(target.description?.name ?? "1 cell", "The label of a single cell is always kept.")
    : createHeading(`${formatCount(target.cells.length)} cells selected`, "The label of a group can be overruled.");
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 * @param {NameOption} option
 * @param {number} index
 */
function createNameButton(store, workflow, option, index) {
  const note = option.probability === undefined ? "from markers" : formatPercent(option.probability);
  const content = [
    createSwatch(store.findType(option.name)?.color),
    createElement("span", { class: "name" }, option.name),
    createElement("small", {}, note),
    createElement("kbd", {}, index ? String(index + 1) : "↵"),
  ];
  return createButton(content, () => workflow.labelTarget(option), { title: option.name, class: !index && "first" });
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 * @param {Target | null} target
 */
function createActions(store, workflow, target) {
  if (!target) return [store.queue && createButton("Suggest again", () => workflow.loadSuggestions())];
  const canExplain = target.cells.length === 1 && store.types.length > 0;
  const whyButton =
    canExplain && createButton("Why?", () => workflow.explainTarget(), { title: "Explain the label (W)" });
  if (target.suggestion) {
    return [
      createButton("Back", () => workflow.moveQueue(-1), {
        title: "Previous suggestion (B)",
        disabled: !store.queue?.index,
      }),
      createButton("Skip", () => workflow.moveQueue(1), { title: "Skip this cell (S)" }),
      whyButton,
    ];
  }
  return [
    createButton("Deselect", () => store.update({ selection: null }), { title: "Return to the suggestions (Esc)" }),
    createButton("Unlabel", () => workflow.unlabelCells(target.cells), { title: "Remove their labels (Delete)" }),
    whyButton,
  ];
}

/**
 * @param {Workflow} workflow
 * @param {string} name
 */
function createGeneButton(workflow, name) {
  return createButton(name, () => workflow.setColorSource({ kind: "gene", name }), {
    class: "gene",
    title: `Colour by ${name}`,
  });
}

/**
 * @param {Workflow} workflow
 * @param {string[]} names
 */
export function createGeneList(workflow, names) {
  return createElement("div", { class: "gene-list" }, ...names.map((name) => createGeneButton(workflow, name)));
}

/** @param {number} fraction */
function createBar(fraction) {
  const fill = createElement("span", { style: { width: formatPercent(fraction) } });
  return createElement("td", { class: "bar" }, createElement("div", {}, fill), formatPercent(fraction));
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 * @param {Target} target
 */
function createGeneTable(store, workflow, { cells, description }) {
  if (!store.overview.genes.length) return [createHint("The data have no expression values.")];
  if (!description) return [createHint("Ranking genes…")];
  const titles = ["Marker", cells.length === 1 ? "Neighbours" : "Selected", "Others"];
  const rows = description.genes.map(({ name, fraction, otherFraction }) =>
    createElement(
      "tr",
      {},
      createElement("td", {}, createGeneButton(workflow, name)),
      createBar(fraction),
      createBar(otherFraction),
    ),
  );
  const header = createElement("tr", {}, ...titles.map((title) => createElement("th", {}, title)));
  return [
    description.absentGenes.length > 0 && createElement("h4", {}, "Lacks, unlike similar cells"),
    createGeneList(workflow, description.absentGenes),
    rows.length
      ? createElement("table", { class: "genes", title: "The percentage of positive cells" }, header, ...rows)
      : createHint("No gene is higher than in the other cells."),
  ];
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 * @param {Explanation} explanation
 */
function createExplanation(store, workflow, { types }) {
  return types.map(({ name, genes, labels }, index) => {
    const rows = labels.map(({ cell, name: cellName, isManual, fraction }) => {
      const selectCell = () => store.selectCells((other) => other === cell, "replace");
      const button = createButton(isManual ? cellName : `${cellName} (group)`, selectCell, { class: "gene" });
      return createElement("tr", {}, createElement("td", {}, button), createBar(fraction));
    });
    return createElement(
      "section",
      { class: "card explanation" },
      createElement("h4", {}, createSwatch(store.findType(name)?.color), `${index ? "Runner-up" : "Best"}: ${name}`),
      createHint("The labels that contribute most. The map shows their paths."),
      createElement("table", {}, ...rows),
      createGeneList(workflow, genes),
    );
  });
}
