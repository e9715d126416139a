// The state of the page, and its synchronization with Python. Views subscribe to the fields that they show.

import { combineSelection, createMask, findCells } from "./cells.js";
import { callMethod, encodeCells, RequestError } from "./protocol.js";

export const NO_TYPE = -1;
const RETRY_DELAY_MS = 2000;
const POLL_TIMEOUT_MS = 30_000; // Python answers sooner, even if nothing has changed

export class Store {
  /** Set by the first reply, before any view exists. */
  overview = /** @type {Overview} */ ({});
  status = /** @type {Status} */ ({ serial: -1 });
  /** @type {CellType[]} Replaced only when a type changes, unlike `status`. */
  types = [];
  /** @type {Result | null} */
  result = null;
  /** @type {{cells: ArrayLike<number>, typeId: number, revision: number}[]} Labels that `result` lacks so far. */
  pendingLabels = [];
  /** The type that is being split. */
  scopeId = NO_TYPE;
  /** An obsm key, or "" for the UMAP of the scope's graph. */
  mapKey = "";
  /** @type {Float32Array | null} Pairs of x and y, which are NaN outside the scope. */
  coordinates = null;
  mapError = "";
  /** @type {ColorSource} */
  colorSource = { kind: "type" };
  /** @type {ColumnData | null} */
  colorData = null;
  /** @type {Coloring | null} */
  coloring = null;
  /** @type {{name: string, mask: Uint8Array} | null} The only cells that are shown and can be selected. */
  isolation = null;
  /** @type {{cells: Int32Array, mask: Uint8Array} | null} */
  selection = null;
  /** @type {import("./cells.js").SelectionMode} */
  selectionMode = "replace";
  /** @type {"pan" | "lasso"} */
  tool = "pan";
  /** @type {{items: Suggestion[], index: number, isSettled: boolean} | null} */
  queue = null;
  /** @type {Target | null} */
  target = null;
  /** @type {"label" | "review" | "history"} */
  tab = "label";
  /** @type {{text: string, isError: boolean} | null} */
  message = null;
  isConnected = true;

  #transport;
  /** @type {{fields: string[], listener: () => unknown}[]} */
  #subscriptions = [];
  /** @type {Map<string, {isRunning: boolean, task?: () => Promise<void>}>} */
  #channels = new Map();
  /** @type {Promise<unknown>} */
  #lastEdit = Promise.resolve();
  #isClosed = false;

  /**
   * @param {HTMLElement} root
   * @param {Transport} transport
   */
  constructor(root, transport) {
    this.root = root;
    this.#transport = transport;
  }

  /**
   * @param {(keyof Store)[]} fields
   * @param {() => unknown} listener
   */
  subscribe(fields, listener) {
    this.#subscriptions.push({ fields, listener });
  }

  /**
   * Call `listener` now, and after each change of one of `fields`.
   * @param {(keyof Store)[]} fields
   * @param {() => unknown} listener
   */
  watch(fields, listener) {
    this.subscribe(fields, listener);
    listener();
  }

  /** @param {Partial<Store>} changes */
  update(changes) {
    Object.assign(this, changes);
    for (const { fields, listener } of [...this.#subscriptions]) if (fields.some((name) => name in changes)) listener();
  }

  /** @param {number} id */
  getType(id) {
    return this.types.find((type) => type.id === id);
  }

  /** @param {string} name */
  findType(name) {
    const key = name.trim().replace(/\s+/g, " ").toLowerCase();
    return this.types.find((type) => type.name.toLowerCase() === key);
  }

  /**
   * @param {number} id
   * @returns {CellType[]} the type's ancestors and itself
   */
  getPath(id) {
    const type = this.getType(id);
    return type ? [...this.getPath(type.parentId), type] : [];
  }

  /** @param {number} cell */
  isOnMap(cell) {
    return !!this.coordinates && Number.isFinite(this.coordinates[2 * cell] + this.coordinates[2 * cell + 1]);
  }

  /** @param {ArrayLike<number>} cells */
  encodeCells(cells) {
    return encodeCells(cells, this.overview.nCells);
  }

  /**
   * @param {(cell: number) => boolean} isMatch
   * @param {import("./cells.js").SelectionMode} mode
   */
  selectCells(isMatch, mode = this.selectionMode) {
    const { nCells } = this.overview;
    const previous = this.selection?.mask;
    const isolated = this.isolation?.mask;
    const effectiveMode = previous || mode === "subtract" ? mode : "replace";
    const cells = findCells(nCells, (cell) =>
      combineSelection(
        effectiveMode,
        !!previous?.[cell],
        isolated?.[cell] !== 0 && this.isOnMap(cell) && isMatch(cell),
      ),
    );
    this.update({ selection: cells.length ? { cells, mask: createMask(cells, nCells) } : null, tab: "label" });
    if (!cells.length) this.showMessage("No cell is selected.");
  }

  /**
   * @param {string} text
   * @param {boolean} isError
   */
  showMessage(text, isError = false) {
    this.update({ message: { text, isError } });
  }

  /** @param {unknown} error */
  showError(error) {
    this.showMessage(error instanceof RequestError ? error.message : "The request did not reach the app.", true);
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  call(method, params = {}) {
    return callMethod(this.#transport, method, params);
  }

  /**
   * Send one request at a time per channel, skip those that a later one replaces, and use only the latest reply.
   * @param {string} name
   * @param {() => Promise<any>} request
   * @param {(reply: any) => unknown} useReply
   * @param {(error: unknown) => unknown} useError
   */
  async requestLatest(name, request, useReply, useError = (error) => this.showError(error)) {
    const channel = this.#channels.get(name) ?? { isRunning: false };
    this.#channels.set(name, channel);
    channel.task = async () => {
      await request().then(
        (reply) => channel.task || useReply(reply),
        (error) => channel.task || useError(error),
      );
    };
    if (channel.isRunning) return;
    channel.isRunning = true;
    while (channel.task) {
      const task = channel.task;
      channel.task = undefined;
      await task().catch(reportError);
    }
    channel.isRunning = false;
  }

  /**
   * Send edits in order. The reply comes once the edit is on disk, and is null if it was refused.
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  sendEdit(method, params = {}) {
    this.#lastEdit = this.#lastEdit.then(async () => {
      try {
        const status = await this.call(method, { base: this.status.revision, ...params });
        this.#receiveStatus(status);
        return status;
      } catch (error) {
        this.showError(error);
        return null;
      }
    });
    return this.#lastEdit;
  }

  /** Load the overview, then follow the status until the page closes. */
  async connect() {
    while (!this.#isClosed) {
      try {
        const { promise: timeout, reject } = Promise.withResolvers(); // a dead kernel gives no error
        const timer = setTimeout(reject, POLL_TIMEOUT_MS, new Error("The status request timed out."));
        const poll = this.call("wait_for_status", { serial: this.isConnected ? this.status.serial : -1 });
        const status = await Promise.race([poll, timeout]).finally(() => clearTimeout(timer));
        const overview = this.overview.nCells ? null : await this.call("get_overview");
        this.#receiveStatus(status);
        if (overview) this.update({ overview, mapKey: overview.defaultMap });
        if (!this.isConnected) this.update({ isConnected: true });
      } catch (error) {
        console.warn(error);
        this.update({ isConnected: false });
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      }
    }
  }

  close() {
    this.#isClosed = true;
  }

  /** @param {Status} status */
  #receiveStatus(status) {
    if (status.serial <= this.status.serial) return;
    const hasNewResult = status.resultRevision > (this.status.resultRevision ?? -1);
    const hasNewTypes = JSON.stringify(status.types) !== JSON.stringify(this.types);
    this.update(hasNewTypes ? { status, types: status.types } : { status });
    if (hasNewResult) {
      this.requestLatest(
        "result",
        () => this.call("get_result"),
        (/** @type {Result} */ result) =>
          this.update({ result, pendingLabels: this.pendingLabels.filter((item) => item.revision > result.revision) }),
      );
    }
  }
}
