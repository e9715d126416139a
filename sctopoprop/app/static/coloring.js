// Turns a color source into an index per cell, a palette and the entries of the legend.

import { NO_TYPE } from "./store.js";

const MISSING_COLOR = "#b9bec7";
const N_SCALE_COLORS = 63;
/** @type {Record<string, string>} */
export const STATUS_COLORS = {
  given: "#1e4fa8",
  confident: "#2f9e77",
  ambiguous: "#f0a830",
  unknown: "#c0489b",
  "no data": MISSING_COLOR,
  "low quality": "#7c6f64",
  doublet: "#e5533d",
};
const MAX_PROBABILITY_BYTE = 255;
const MAX_QUANTILE_SAMPLE = 50_000;
const UPPER_QUANTILE = 0.995; // so that a few extreme cells do not take up the scale
const SCALE_STOPS = [
  [250, 222, 140],
  [246, 150, 74],
  [214, 69, 102],
  [133, 36, 143],
  [66, 40, 150],
];
const SCALE_COLORS = Array.from({ length: N_SCALE_COLORS }, (_, index) => {
  const position = (index / (N_SCALE_COLORS - 1)) * (SCALE_STOPS.length - 1);
  const [low, high] = [SCALE_STOPS[Math.floor(position)], SCALE_STOPS[Math.ceil(position)]];
  const channels = low.map((value, channel) => Math.round(value + (position % 1) * (high[channel] - value)));
  return `#${Uint8Array.from(channels).toHex()}`;
});

/**
 * @param {Store} store
 * @returns {Coloring}
 */
export function createColoring(store) {
  const { colorSource, colorData, result, overview } = store;
  if (colorData && "codes" in colorData)
    return colorCategories(store, colorData.codes, colorData.names, colorData.colors);
  if (colorData) return colorValues(colorData.values, colorSource.kind === "gene");
  if (!result?.levelSerials.length || colorSource.kind === "type") return colorTypes(store);
  if (colorSource.kind === "novelty") return colorValues(result.novelty, false);
  if (colorSource.kind === "status") {
    const colors = overview.statuses.map((name) => STATUS_COLORS[name]);
    return colorCategories(store, result.statuses, overview.statuses, colors);
  }
  // The least confident cells get the strongest color, and are drawn on top.
  const scale = { values: result.probabilities, factor: 1 / MAX_PROBABILITY_BYTE, min: MAX_PROBABILITY_BYTE, max: 0 };
  return colorScale(scale, false);
}

/** @param {Store} store */
function colorTypes(store) {
  const indices = new Uint16Array(store.overview.nCells);
  const palette = [MISSING_COLOR];
  for (const type of store.types) palette[type.id + 1] = type.color;
  const typeIds = store.result?.typeIds ?? [];
  for (let cell = 0; cell < typeIds.length; cell++) if (palette[typeIds[cell] + 1]) indices[cell] = typeIds[cell] + 1;
  const counts = countIndices(store, indices, palette.length); // a preview covers only a part of the cells
  for (const { cells, typeId } of store.pendingLabels) {
    if (palette[typeId + 1]) for (let index = 0; index < cells.length; index++) indices[cells[index]] = typeId + 1;
  }
  const childrenById = Map.groupBy(store.types, (type) => type.parentId);

  /** @type {(parentId: number, depth: number) => Category[]} */
  const listSubtree = (parentId, depth) =>
    (childrenById.get(parentId) ?? [])
      .toSorted((first, second) => first.name.localeCompare(second.name, "en", { numeric: true }))
      .flatMap((type) => {
        const descendants = listSubtree(type.id, depth + 1);
        const members = [type.id + 1, ...descendants.map((category) => category.indices[0])];
        const count = members.reduce((sum, index) => sum + counts[index], 0);
        return [{ name: type.name, color: type.color, indices: members, count, depth, type }, ...descendants];
      });

  const categories = listSubtree(store.scopeId, 0);
  const scope = store.getType(store.scopeId);
  if (scope && counts[scope.id + 1]) {
    const index = scope.id + 1;
    categories.push({
      name: `${scope.name}, not split`,
      color: scope.color,
      indices: [index],
      count: counts[index],
      depth: 0,
    });
  }
  if (counts[0] && (store.types.length || store.scopeId !== NO_TYPE)) {
    categories.push({ name: "Unassigned", color: MISSING_COLOR, indices: [0], count: counts[0], depth: 0 });
  }
  return {
    indices,
    palette,
    categories,
    certainties: store.result?.levelSerials.length ? store.result.probabilities : undefined,
  };
}

/**
 * @param {Store} store
 * @param {ArrayLike<number>} codes -1 for a missing value
 * @param {string[]} names
 * @param {string[]} colors
 */
function colorCategories(store, codes, names, colors) {
  const indices = new Uint16Array(codes.length);
  for (let cell = 0; cell < codes.length; cell++) indices[cell] = codes[cell] + 1;
  const palette = [MISSING_COLOR, ...colors];
  const counts = countIndices(store, indices, palette.length);
  const [missing, ...categories] = ["Missing", ...names].map((name, index) => ({
    name,
    color: palette[index],
    indices: [index],
    count: counts[index],
    depth: 0,
  }));
  return { indices, palette, categories: [...categories, missing].filter((category) => category.count) };
}

/**
 * @param {Float32Array} values
 * @param {boolean} isExpression zero then means undetected, unless the values are scaled
 */
function colorValues(values, isExpression) {
  let min = Infinity;
  const nonzero = new Float32Array(values.length);
  let count = 0;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    if (value < min) min = value;
    if (value) nonzero[count++] = value;
  }
  const step = Math.ceil(count / MAX_QUANTILE_SAMPLE);
  const sample = nonzero
    .subarray(0, count)
    .filter((_, index) => index % step === 0)
    .sort();
  const max = sample[Math.ceil(UPPER_QUANTILE * (sample.length - 1))] ?? 0;
  if (!Number.isFinite(min)) min = 0;
  return colorScale({ values, factor: 1, min, max: max > min ? max : min + 1 }, isExpression && min === 0);
}

/**
 * @param {Scale} scale
 * @param {boolean} isZeroMissing
 */
function colorScale(scale, isZeroMissing) {
  const { values, min, max } = scale;
  const indices = new Uint16Array(values.length);
  for (let cell = 0; cell < values.length; cell++) {
    const fraction = Math.min((values[cell] - min) / (max - min), 1);
    if (fraction > 0 || (fraction === 0 && !isZeroMissing)) indices[cell] = 1 + fraction * (N_SCALE_COLORS - 1);
  }
  return { indices, palette: [MISSING_COLOR, ...SCALE_COLORS], categories: [], scale };
}

/**
 * Count the cells that are on the map.
 * @param {Store} store
 * @param {ArrayLike<number>} indices
 * @param {number} nColors
 */
export function countIndices(store, indices, nColors) {
  const counts = new Uint32Array(nColors);
  for (let cell = 0; cell < indices.length; cell++) if (store.isOnMap(cell)) counts[indices[cell]]++;
  return counts;
}

/**
 * @param {Coloring} coloring
 * @param {Category} category
 */
export function createCategoryTest(coloring, category) {
  const members = new Set(category.indices);
  return (/** @type {number} */ cell) => members.has(coloring.indices[cell]);
}
