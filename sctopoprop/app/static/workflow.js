// The labelling loop: what to load when the scope, the queue or the selection changes, and the user's actions.

import { createColoring } from "./coloring.js";
import { formatQuantity } from "./dom.js";
import { NO_TYPE } from "./store.js";

export class Workflow {
  #store;
  #mapView;
  /** @type {number[]} */
  #skippedCells = [];
  /** Identifies the map that was requested last. */
  #mapSignature = "";
  #isLabeling = false;

  /**
   * @param {Store} store
   * @param {import("./map-view.js").MapView} mapView
   */
  constructor(store, mapView) {
    this.#mapView = mapView;
    this.#store = store;
    store.subscribe(["types"], () => {
      if (store.scopeId !== NO_TYPE && !store.getType(store.scopeId)) this.openScope(NO_TYPE);
    });
    store.watch(["scopeId", "mapKey", "result"], () => this.#loadMap());
    store.subscribe(["result", "types", "pendingLabels", "colorData", "coordinates"], () =>
      store.update({ coloring: createColoring(store) }),
    );
    store.subscribe(["selection", "queue"], () => this.#updateTarget());
    store.subscribe(["result", "types"], () => this.#loadNames());
    this.loadSuggestions();
  }

  /** @param {number} scopeId the type to split on its own embedding, or NO_TYPE for all cells */
  openScope(scopeId) {
    const store = this.#store;
    const mapKey = scopeId === NO_TYPE ? store.overview.defaultMap : "";
    store.update({ scopeId, mapKey, coordinates: null, selection: null, isolation: null, queue: null, tab: "label" });
    this.setColorSource({ kind: "type" });
    this.loadSuggestions();
  }

  /** @param {ColorSource} source */
  setColorSource(source) {
    const store = this.#store;
    const requests = {
      column: () => store.call("get_column", { name: source.name }),
      gene: () => store.call("get_gene", { name: source.name }),
      clusters: () => store.call("get_clusters", { scope_id: store.scopeId }),
    };
    store.requestLatest(
      "color",
      requests[/** @type {keyof typeof requests} */ (source.kind)] ?? (async () => null),
      (colorData) => store.update({ colorSource: { ...source, name: colorData?.name ?? source.name }, colorData }),
      (error) => {
        store.showError(error);
        store.update({ colorSource: store.colorSource });
      },
    );
  }

  loadSuggestions() {
    const store = this.#store;
    store.update({ queue: null });
    store.requestLatest(
      "suggestions",
      () => store.call("suggest_cells", { scope_id: store.scopeId, skipped: this.#skippedCells }),
      (reply) => store.update({ queue: { ...reply, index: 0 } }),
      (error) => {
        store.showError(error);
        store.update({ queue: { items: [], index: 0, isSettled: false } });
      },
    );
  }

  /** @param {number} step 1 skips the suggestion, and -1 returns to the previous one */
  moveQueue(step) {
    const { queue, selection } = this.#store;
    if (selection || !queue?.items.length) return;
    if (step > 0) this.#skippedCells = [...this.#skippedCells.slice(-200), queue.items[queue.index].cell];
    this.#showSuggestion(Math.max(queue.index + step, 0));
  }

  /** @param {NameOption | undefined} option */
  async labelTarget(option) {
    const store = this.#store;
    const { target, queue, selection } = store;
    if (!target || !option || this.#isLabeling) return;
    this.#isLabeling = true; // a repeated key must not label the same cells twice
    const isDone = await this.labelCells(target.cells, option, store.scopeId);
    this.#isLabeling = false;
    if (!isDone) return;
    if (selection && selection === store.selection) store.update({ selection: null });
    else if (target.suggestion && queue && queue === store.queue) this.#showSuggestion(queue.index + 1);
  }

  /**
   * @param {ArrayLike<number>} cells
   * @param {NameOption} option
   * @param {number} scopeId
   */
  async labelCells(cells, { name, origin }, scopeId) {
    const store = this.#store;
    const reply = await store.sendEdit("label_cells", {
      scope_id: scopeId,
      cells: store.encodeCells(cells),
      name,
      origin,
    });
    if (!reply) return false;
    if (store.message?.isError) store.update({ message: null });
    const { labeledTypeId: typeId, revision, nKeptLabels } = reply;
    if (nKeptLabels)
      store.showMessage(`The group keeps ${formatQuantity(nKeptLabels, "single-cell label")} of another type.`);
    this.#showPendingLabel({ cells, typeId, revision });
    const visibleCells = this.#mapView.listVisibleCells();
    if (visibleCells.length) {
      store.requestLatest(
        "preview",
        () => store.call("preview_type", { type_id: typeId, cells: store.encodeCells(visibleCells) }),
        (/** @type {{cells: Int32Array}} */ preview) => {
          const ownIds = new Set(
            store.types.map(({ id }) => id).filter((id) => store.getPath(id).some((type) => type.id === typeId)),
          );
          const newCells = preview.cells.filter((cell) => !ownIds.has(store.result?.typeIds[cell] ?? NO_TYPE));
          this.#showPendingLabel({ cells: newCells, typeId, revision });
        },
        () => {}, // the type was deleted meanwhile
      );
    }
    return true;
  }

  /** @param {Store["pendingLabels"][0]} label */
  #showPendingLabel(label) {
    const store = this.#store;
    if (label.revision > (store.result?.revision ?? -1))
      store.update({ pendingLabels: [...store.pendingLabels, label] });
  }

  /**
   * @param {ArrayLike<number> | undefined} cells
   * @param {number} scopeId
   */
  async unlabelCells(cells, scopeId = this.#store.scopeId) {
    const store = this.#store;
    if (cells && (await store.sendEdit("unlabel_cells", { scope_id: scopeId, cells: store.encodeCells(cells) }))) {
      store.update({ selection: null });
    }
  }

  /** @param {"undo" | "redo"} action */
  async applyHistoryAction(action) {
    const store = this.#store;
    const description = store.status[`${action}Stack`].at(-1);
    if (description && (await store.sendEdit(`${action}_edit`))) {
      store.showMessage(`${action === "undo" ? "Undone" : "Redone"}: ${description}`);
    }
  }

  explainTarget() {
    const store = this.#store;
    const target = store.target;
    if (target?.cells.length !== 1) return;
    store.requestLatest(
      "explanation",
      () => store.call("explain_cell", { cell: target.cells[0] }),
      (explanation) => this.#extendTarget(target, { explanation }),
    );
  }

  /** @param {number} index */
  #showSuggestion(index) {
    const queue = this.#store.queue;
    if (queue && index < queue.items.length) this.#store.update({ queue: { ...queue, index } });
    else this.loadSuggestions();
  }

  /** The cells of a scope change with the result of the level above it. */
  #loadMap() {
    const store = this.#store;
    const params = { scope_id: store.scopeId, key: store.mapKey };
    const signature = JSON.stringify([params, store.result?.levelSerials[store.getPath(store.scopeId).length - 1]]);
    if (signature === this.#mapSignature && (store.coordinates || !store.mapError)) return;
    this.#mapSignature = signature;
    store.update({ mapError: "" });
    store.requestLatest(
      "map",
      () => store.call("get_map", params),
      ({ coordinates }) => store.update({ coordinates }),
      (error) => store.update({ coordinates: null, mapError: /** @type {Error} */ (error).message }),
    );
  }

  #updateTarget() {
    const store = this.#store;
    const cells = store.selection?.cells;
    const suggestion = store.queue?.items[store.queue.index];
    if (cells && cells === store.target?.cells) return;
    const target = cells ? { cells } : suggestion && { cells: [suggestion.cell], suggestion, description: suggestion };
    store.update({ target: target ?? null });
    this.#loadNames();
    if (target && cells) {
      store.requestLatest(
        "description",
        () => store.call("describe_cells", { scope_id: store.scopeId, cells: store.encodeCells(cells) }),
        (description) => {
          this.#extendTarget(target, { description });
          this.#loadNames();
        },
      );
    }
  }

  #loadNames() {
    const store = this.#store;
    const target = store.target;
    if (!target?.description) return; // its proposal decides which name comes first
    const params = { scope_id: store.scopeId, cells: store.encodeCells(target.cells) };
    store.requestLatest(
      "names",
      () => store.call("rank_names", { ...params, proposal: target.description?.proposal }),
      (/** @type {NameOption[]} */ names) => {
        // A name keeps its key while it is shown, so that a late result cannot change what a key press means.
        const shownNames = store.target?.names?.map((option) => option.name) ?? [];
        const getRank = (/** @type {NameOption} */ { name }) => [...shownNames, name].indexOf(name);
        this.#extendTarget(target, { names: names.toSorted((first, second) => getRank(first) - getRank(second)) });
      },
    );
  }

  /**
   * @param {Target} target
   * @param {Partial<Target>} fields
   */
  #extendTarget(target, fields) {
    const current = this.#store.target;
    if (current?.cells === target.cells) this.#store.update({ target: { ...current, ...fields } });
  }
}
