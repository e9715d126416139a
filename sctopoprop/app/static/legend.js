// The left panel: what the colors show, and their searchable legend.

import { createMask, findCells, getModifierMode } from "./cells.js";
import { createCategoryTest } from "./coloring.js";
import { createCombobox } from "./combobox.js";
import {
  createButton,
  createElement,
  createHint,
  createIconButton,
  createSwatch,
  formatCount,
  replaceChildren,
} from "./dom.js";
import { createGate } from "./gate.js";
import { openTypeDialog } from "./type-dialog.js";

/** @typedef {import("./workflow.js").Workflow} Workflow */

const MAX_ROWS = 300;
const MAX_GENE_OPTIONS = 10;
const INDENT = 14;
const BUILT_IN_SOURCES = {
  type: "Cell type",
  confidence: "Confidence",
  status: "Status",
  novelty: "Novelty",
  clusters: "Density clusters",
};

/**
 * @param {Store} store
 * @param {Workflow} workflow
 */
export function createLegend(store, workflow) {
  const geneField = createGeneField(store, workflow);
  const filter = createElement("input", {
    type: "search",
    "aria-label": "Filter the legend",
    placeholder: "Filter (/)",
  });
  const body = createElement("div", { class: "legend-body" });
  /** @type {Scale["values"] | undefined} */
  let gatedValues;

  function renderBody() {
    const coloring = store.coloring;
    filter.hidden = !coloring?.categories.length;
    if (coloring?.scale && coloring.scale.values === gatedValues) return; // keeps what the user has typed
    gatedValues = coloring?.scale?.values;
    if (!coloring || !store.coordinates) return replaceChildren(body);
    if (coloring.scale) return replaceChildren(body, createGate(store, coloring, coloring.scale));
    const categories = coloring.categories.filter(({ name }) =>
      name.toLowerCase().includes(filter.value.toLowerCase()),
    );
    replaceChildren(
      body,
      createElement(
        "ul",
        {},
        ...categories.slice(0, MAX_ROWS).map((item) => createRow(store, workflow, coloring, item)),
      ),
      categories.length > MAX_ROWS &&
        createHint(`Filter to see the other ${formatCount(categories.length - MAX_ROWS)}.`),
      coloring.certainties && categories.length > 0 && createHint("A paler cell is less certain."),
      !categories.length && createHint(filter.value ? "No name matches." : "The types that you name appear here."),
    );
  }

  filter.oninput = renderBody;
  store.subscribe(["colorSource"], () => {
    filter.value = "";
  });
  store.subscribe(["coordinates"], () => {
    gatedValues = undefined;
    renderBody();
  });
  store.watch(["coloring", "colorSource"], renderBody);
  const element = createElement(
    "aside",
    { class: "legend", "aria-label": "Legend" },
    createElement("h2", {}, "Colour by"),
    createSourceSelect(store, workflow),
    store.overview.genes.length > 0 && geneField.element,
    filter,
    body,
  );
  return { element, geneInput: geneField.input, filter };
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 */
function createSourceSelect(store, workflow) {
  const createOption = (/** @type {string} */ text, /** @type {object} */ source) =>
    new Option(text, JSON.stringify(source));
  const columnOptions = store.overview.columns.map((name) => createOption(name, { kind: "column", name }));
  const geneOption = createElement("option", { hidden: true });
  const select = createElement(
    "select",
    { "aria-label": "Colour by", onchange: () => workflow.setColorSource(JSON.parse(select.value)) },
    ...Object.entries(BUILT_IN_SOURCES).map(([kind, text]) => createOption(text, { kind })),
    columnOptions.length > 0 && createElement("optgroup", { label: "Columns of obs" }, ...columnOptions),
    geneOption,
  );
  store.watch(["colorSource"], () => {
    const value = JSON.stringify(store.colorSource);
    if (store.colorSource.kind === "gene") Object.assign(geneOption, { value, text: store.colorSource.name });
    select.value = value;
  });
  return select;
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 */
function createGeneField(store, workflow) {
  return createCombobox({
    label: "Colour by a gene",
    placeholder: "Gene (G)",
    choose: ({ name }) => workflow.setColorSource({ kind: "gene", name }),
    complete(text, show) {
      const prefix = text.toLowerCase();
      const names = store.overview.genes
        .filter((name) => name.toLowerCase().startsWith(prefix))
        .sort((first, second) => first.length - second.length)
        .slice(0, MAX_GENE_OPTIONS);
      show(names.length ? names.map((name) => ({ name, origin: "" })) : [{ name: text, origin: "look up" }]);
    },
  });
}

/**
 * @param {Store} store
 * @param {Workflow} workflow
 * @param {Coloring} coloring
 * @param {Category} category
 */
function createRow(store, workflow, coloring, category) {
  const { name, type } = category;
  const { nCells } = store.overview;
  const isMember = createCategoryTest(coloring, category);
  const toggleIsolation = () =>
    store.update({
      isolation:
        store.isolation?.name === name ? null : { name, mask: createMask(findCells(nCells, isMember), nCells) },
    });
  return createElement(
    "li",
    { style: { paddingLeft: `${INDENT * category.depth}px` } },
    createButton(
      [createSwatch(category.color), createElement("span", { class: "name" }, name)],
      (event) => store.selectCells(isMember, getModifierMode(event)),
      { class: "row", title: `Select ${name}` },
    ),
    createElement("span", { class: "count" }, formatCount(category.count)),
    createElement(
      "span",
      { class: "row-actions" },
      createIconButton("eye", `Show only ${name}`, toggleIsolation),
      type && createIconButton("edit", `Edit ${name}`, () => openTypeDialog(store, workflow, type)),
    ),
  );
}
