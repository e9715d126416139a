// The map: drawing, zoom, pan, hover, click and lasso.

import { findCells, getModifierMode } from "./cells.js";
import { createCategoryTest } from "./coloring.js";
import { createElement, createSwatch, formatPercent, formatValue } from "./dom.js";
import { createNames, drawOverlay, findAnchors } from "./overlay.js";
import { Rasterizer } from "./rasterizer.js";
import { Viewport } from "./viewport.js";

const PICK_DISTANCE = 8;
const MIN_DRAG_DISTANCE = 4;
const MAX_MOVING_POINTS = 150_000; // while the view moves, a sample keeps it smooth
const SETTLE_DELAY_MS = 120;
const WHEEL_ZOOM_RATE = 0.002;
const TOOLTIP_OFFSET = 14;

export class MapView {
  #store;
  #viewport = new Viewport();
  #points = createElement("canvas", { role: "img", "aria-label": "Map of the cells" });
  #overlay = createElement("canvas", { class: "overlay" });
  #names = createElement("div", { class: "map-names", "aria-hidden": "true" });
  #tooltip = createElement("div", { class: "tooltip", hidden: true });
  #rasterizer = new Rasterizer(this.#points);
  element = createElement("div", { class: "map-surface" }, this.#points, this.#overlay, this.#names, this.#tooltip);
  /** @type {import("./overlay.js").Anchor[]} */
  #anchors = [];
  /** @type {{x: number, y: number, distance: number, lasso: Path2D | null} | null} */
  #drag = null;
  /** @type {Set<"points" | "anchors" | "overlay">} */
  #staleParts = new Set();
  #settleTimer = 0;

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    store.subscribe(["coordinates"], () => store.coordinates && this.#viewport.setPoints(store.coordinates));
    store.subscribe(["coloring", "isolation"], () => this.#requestDraw("points", "anchors"));
    store.subscribe(["selection"], () => this.#requestDraw("points"));
    store.subscribe(["tab", "target"], () => this.#requestDraw("overlay"));
    store.subscribe(["queue", "selection"], () => this.#revealTarget());
    store.watch(["tool"], () => this.element.classList.toggle("lasso", store.tool === "lasso"));
    new ResizeObserver(([{ contentRect }]) => {
      Object.assign(this.#viewport, { width: contentRect.width || 1, height: contentRect.height || 1 });
      this.#requestDraw("points");
    }).observe(this.element);

    const surface = this.#overlay;
    surface.onpointerdown = (event) => this.#startDrag(event);
    surface.onpointermove = (event) => (this.#drag ? this.#continueDrag(event) : this.#showTooltip(event));
    surface.onpointerup = (event) => this.#finishDrag(event);
    surface.onpointercancel = surface.onpointerleave = () => {
      this.#tooltip.hidden = true;
      this.#drag = null;
    };
    surface.ondblclick = (event) => this.#selectCategory(event);
    surface.onwheel = (event) => {
      // In a notebook the wheel scrolls the page, until the user has clicked in the app.
      if (surface.closest(".in-notebook:not(:focus-within)")) return;
      event.preventDefault();
      this.moveView((viewport) =>
        viewport.zoomBy(Math.exp(-WHEEL_ZOOM_RATE * event.deltaY), event.offsetX, event.offsetY),
      );
    };
  }

  /** @param {(viewport: Viewport) => void} move */
  moveView(move) {
    move(this.#viewport);
    this.#tooltip.hidden = true;
    clearTimeout(this.#settleTimer);
    this.#settleTimer = setTimeout(() => {
      this.#settleTimer = 0;
      this.#requestDraw("points");
    }, SETTLE_DELAY_MS);
    this.#requestDraw("points");
  }

  /** Of a large data set, only the cells that no other one covers. */
  listVisibleCells() {
    const store = this.#store;
    const isLarge = this.#viewport.nPoints > MAX_MOVING_POINTS;
    return isLarge ? this.#rasterizer.listTopCells() : findCells(store.overview.nCells, (cell) => store.isOnMap(cell));
  }

  /** @param {...("points" | "anchors" | "overlay")} parts */
  #requestDraw(...parts) {
    if (!this.#staleParts.size) requestAnimationFrame(() => this.#draw());
    for (const part of parts) this.#staleParts.add(part);
  }

  #draw() {
    const store = this.#store;
    const { coordinates, coloring } = store;
    const staleParts = this.#staleParts;
    this.#staleParts = new Set();
    this.element.classList.toggle("empty", !coordinates);
    if (!coordinates || !coloring) return;
    if (staleParts.has("anchors")) this.#anchors = findAnchors(store);
    if (staleParts.has("points")) {
      this.#rasterizer.drawPoints(this.#viewport, coordinates, coloring, {
        selected: store.selection && store.selection.cells.length > 1 ? store.selection.mask : undefined,
        isolated: store.isolation?.mask,
        step: this.#settleTimer ? Math.ceil(this.#viewport.nPoints / MAX_MOVING_POINTS) || 1 : 1,
      });
      this.element.dataset.pendingLabels = String(store.pendingLabels.length);
      this.element.dataset.revision = String(store.result?.revision ?? -1);
    }
    drawOverlay(this.#overlay, store, this.#viewport, this.#drag?.lasso ?? null);
    const target = this.#locateTarget();
    this.#names.replaceChildren(
      ...createNames(this.#anchors, this.#viewport, target && this.#viewport.toPixels(...target)),
    );
  }

  /** @returns {[number, number] | undefined} */
  #locateTarget() {
    const { target, coordinates } = this.#store;
    if (target?.cells.length !== 1 || !coordinates) return;
    return [coordinates[2 * target.cells[0]], coordinates[2 * target.cells[0] + 1]];
  }

  #revealTarget() {
    const target = this.#locateTarget();
    if (target && this.#viewport.zoom > 1) this.moveView((viewport) => viewport.revealPoint(...target));
  }

  /** @param {PointerEvent} event */
  #startDrag(event) {
    if (event.button > 1) return;
    this.#overlay.setPointerCapture(event.pointerId);
    const isLasso = event.button === 0 && (this.#store.tool === "lasso" || getModifierMode(event));
    this.#drag = { x: event.offsetX, y: event.offsetY, distance: 0, lasso: isLasso ? new Path2D() : null };
    this.#drag.lasso?.moveTo(event.offsetX, event.offsetY);
    this.#tooltip.hidden = true;
  }

  /** @param {PointerEvent} event */
  #continueDrag({ offsetX: x, offsetY: y }) {
    const drag = this.#drag;
    if (!drag) return;
    const [deltaX, deltaY] = [x - drag.x, y - drag.y];
    Object.assign(drag, { x, y, distance: drag.distance + Math.hypot(deltaX, deltaY) });
    if (drag.lasso) {
      drag.lasso.lineTo(x, y);
      this.#requestDraw("overlay");
    } else this.moveView((viewport) => viewport.panBy(deltaX, deltaY));
  }

  /** @param {PointerEvent} event */
  #finishDrag(event) {
    const drag = this.#drag;
    this.#drag = null;
    if (!drag) return;
    this.#requestDraw("overlay");
    if (drag.distance < MIN_DRAG_DISTANCE) {
      const clickedCell = this.#findCell(event);
      if (clickedCell >= 0) this.#store.selectCells((cell) => cell === clickedCell, getModifierMode(event));
      else if (this.#store.selection && !getModifierMode(event)) this.#store.update({ selection: null });
    } else if (drag.lasso) this.#store.selectCells(this.#createLassoTest(drag.lasso), getModifierMode(event));
  }

  /**
   * Fill the polygon once, so that the test of a cell does not depend on the number of vertices.
   * @param {Path2D} lasso
   */
  #createLassoTest(lasso) {
    const [width, height] = [this.#viewport.width, this.#viewport.height].map(Math.ceil);
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(width, height).getContext("2d")
    );
    context.fill(lasso, "evenodd");
    const pixels = context.getImageData(0, 0, width, height).data;
    const { scale, offsetX, offsetY } = this.#viewport.transform;
    const coordinates = this.#store.coordinates ?? [];
    return (/** @type {number} */ cell) => {
      const x = Math.floor(coordinates[2 * cell] * scale + offsetX);
      const y = Math.floor(offsetY - coordinates[2 * cell + 1] * scale);
      return x >= 0 && x < width && pixels[4 * (y * width + x) + 3] > 127;
    };
  }

  /** @param {MouseEvent} event */
  #findCell(event) {
    return this.#rasterizer.findCell(event.offsetX, event.offsetY, PICK_DISTANCE);
  }

  /** @param {number} cell */
  #findCategory(cell) {
    const coloring = this.#store.coloring;
    return coloring?.categories.find((category) => category.indices[0] === coloring.indices[cell]);
  }

  /** @param {MouseEvent} event */
  #selectCategory(event) {
    const coloring = this.#store.coloring;
    const category = this.#findCategory(this.#findCell(event));
    if (coloring && category) this.#store.selectCells(createCategoryTest(coloring, category), getModifierMode(event));
  }

  /** @param {PointerEvent} event */
  #showTooltip(event) {
    const { result, coloring, colorSource, overview } = this.#store;
    const cell = this.#findCell(event);
    this.#tooltip.hidden = cell < 0;
    if (cell < 0) return;
    const type = result && this.#store.getType(result.typeIds[cell]);
    const lines = [createElement("strong", {}, type && createSwatch(type.color), type?.name ?? "Unassigned")];
    if (result?.levelSerials.length) {
      const probability = type ? `, ${formatPercent(result.probabilities[cell] / 255)}` : "";
      lines.push(createElement("span", {}, overview.statuses[result.statuses[cell]] + probability));
    }
    if (!["type", "status", "confidence"].includes(colorSource.kind)) {
      const value = coloring?.scale ? formatValue(coloring.scale.values[cell]) : this.#findCategory(cell)?.name;
      lines.push(createElement("span", {}, `${colorSource.name ?? colorSource.kind}: ${value}`));
    }
    this.#tooltip.replaceChildren(...lines);
    const { offsetWidth, offsetHeight } = this.#tooltip;
    Object.assign(this.#tooltip.style, {
      left: `${Math.min(event.offsetX + TOOLTIP_OFFSET, this.#viewport.width - offsetWidth)}px`,
      top: `${Math.min(event.offsetY + TOOLTIP_OFFSET, this.#viewport.height - offsetHeight)}px`,
    });
  }
}
