// What is drawn over the points: the cell to name with its neighborhood, the paths of an explanation, and the names.

import { createElement } from "./dom.js";
import { getPointRadius } from "./rasterizer.js";

/** @typedef {import("./viewport.js").Viewport} Viewport */
/** @typedef {{name: string, x: number, y: number, radius: number}} Anchor */

const MAX_ANCHOR_SAMPLE = 30_000;
const MAX_NAMES = 30;
const MAX_NAME_LENGTH = 28;
const CHARACTER_WIDTH = 6.8;
const NAME_HEIGHT = 18;

/**
 * @param {HTMLCanvasElement} canvas its `color` is that of the marks, and its `outline-color` that of their halo
 * @param {Store} store
 * @param {Viewport} viewport
 * @param {Path2D | null} lasso
 */
export function drawOverlay(canvas, store, viewport, lasso) {
  canvas.width = Math.ceil(viewport.width * devicePixelRatio);
  canvas.height = Math.ceil(viewport.height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineJoin = "round";
  const { color, outlineColor } = getComputedStyle(canvas);
  const { coordinates, target } = store;

  /** @type {(path: Path2D, width: number, style?: string) => void} */
  const strokePath = (path, width, style = color) => {
    Object.assign(context, { strokeStyle: outlineColor, lineWidth: width + 2 }).stroke(path);
    Object.assign(context, { strokeStyle: style, lineWidth: width }).stroke(path);
  };

  if (lasso) {
    Object.assign(context, { fillStyle: "#3b6fe022" }).fill(lasso, "evenodd");
    strokePath(lasso, 1.5);
  }
  if (!coordinates || target?.cells.length !== 1 || store.tab !== "label") return;
  const locateCell = (/** @type {number} */ cell) =>
    viewport.toPixels(coordinates[2 * cell], coordinates[2 * cell + 1]);

  /** @type {(cells: number[], radius: number) => Path2D} */
  const createRings = (cells, radius) => {
    const path = new Path2D();
    for (const [x, y] of cells.map(locateCell)) {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    return path;
  };

  const radius = Math.max(getPointRadius(viewport), 2);
  for (const { name, labels } of target.explanation?.types ?? []) {
    const lines = new Path2D();
    for (const { path } of labels)
      path.forEach((cell, step) => void lines[step ? "lineTo" : "moveTo"](...locateCell(cell)));
    strokePath(lines, 2, store.findType(name)?.color);
    strokePath(
      createRings(
        labels.map((label) => label.cell),
        radius + 2,
      ),
      2,
    );
  }
  if (!target.explanation) strokePath(createRings(target.description?.neighbors ?? [], radius), 1);
  strokePath(createRings([target.cells[0]], radius + 9), 2.5);
}

/**
 * Return the cell of each category that is nearest to its median, largest category first.
 * @param {Store} store
 * @returns {Anchor[]}
 */
export function findAnchors(store) {
  const { coloring, coordinates, isolation } = store;
  const isScattered = store.colorSource.kind === "status" || /spatial/i.test(store.mapKey);
  if (!coloring || !coordinates || isScattered) return [];
  const step = Math.ceil(coloring.indices.length / MAX_ANCHOR_SAMPLE);
  const sample = Array.from({ length: coloring.indices.length / step }, (_, index) => index * step);
  const visibleCells = sample.filter((cell) => store.isOnMap(cell) && isolation?.mask[cell] !== 0);
  const cellsByIndex = Map.groupBy(visibleCells, (cell) => coloring.indices[cell]);
  return coloring.categories
    .map(({ name, indices: [index] }) => ({ name, cells: (index && cellsByIndex.get(index)) || [] }))
    .filter(({ cells }) => cells.length)
    .sort((first, second) => second.cells.length - first.cells.length)
    .map(({ name, cells }) => {
      const [xs, ys] = [0, 1].map((axis) => Float32Array.from(cells, (cell) => coordinates[2 * cell + axis]));
      const [medianX, medianY] = [xs, ys].map((values) => values.toSorted()[values.length >> 1]);
      const distances = xs.map((x, index) => Math.hypot(x - medianX, ys[index] - medianY));
      const nearest = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
      return { name, x: xs[nearest], y: ys[nearest], radius: distances.toSorted()[distances.length >> 1] };
    });
}

/**
 * Return an element for each name that is in view, and covers neither a larger category's nor the cell to name.
 * @param {Anchor[]} anchors
 * @param {Viewport} viewport
 * @param {[number, number] | undefined} targetPosition
 */
export function createNames(anchors, viewport, targetPosition) {
  const boxes = targetPosition ? [{ x: targetPosition[0], y: targetPosition[1], width: 2 * NAME_HEIGHT }] : [];
  const elements = [];
  for (const anchor of anchors) {
    const text = anchor.name.length > MAX_NAME_LENGTH ? `${anchor.name.slice(0, MAX_NAME_LENGTH - 1)}…` : anchor.name;
    const width = text.length * CHARACTER_WIDTH + NAME_HEIGHT / 2;
    const [anchorX, anchorY] = viewport.toPixels(anchor.x, anchor.y);
    const y = anchorY - (anchor.radius * viewport.scale < NAME_HEIGHT ? NAME_HEIGHT : 0); // it would hide a small group
    if (anchorX < 0 || anchorX > viewport.width || y < 0 || y > viewport.height) continue;
    const x = Math.min(Math.max(anchorX, width / 2), viewport.width - width / 2);
    if (boxes.some((box) => 2 * Math.abs(box.x - x) < box.width + width && Math.abs(box.y - y) < NAME_HEIGHT)) continue;
    boxes.push({ x, y, width });
    if (elements.push(createElement("span", { style: { left: `${x}px`, top: `${y}px` } }, text)) === MAX_NAMES) break;
  }
  return elements;
}
