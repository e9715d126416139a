// Sets of cells, as sorted indices or as a mask with a byte per cell.

/** @typedef {"replace" | "add" | "intersect" | "subtract"} SelectionMode */

/**
 * @param {number} nCells
 * @param {(cell: number) => unknown} isMember
 */
export function findCells(nCells, isMember) {
  const cells = new Int32Array(nCells);
  let count = 0;
  for (let cell = 0; cell < nCells; cell++) if (isMember(cell)) cells[count++] = cell;
  return cells.slice(0, count);
}

/**
 * @param {ArrayLike<number>} cells
 * @param {number} nCells
 */
export function createMask(cells, nCells) {
  const mask = new Uint8Array(nCells);
  for (let index = 0; index < cells.length; index++) mask[cells[index]] = 1;
  return mask;
}

/**
 * @param {SelectionMode} mode
 * @param {boolean} wasSelected
 * @param {boolean} isMatch
 */
export function combineSelection(mode, wasSelected, isMatch) {
  if (mode === "add") return wasSelected || isMatch;
  if (mode === "intersect") return wasSelected && isMatch;
  return mode === "subtract" ? wasSelected && !isMatch : isMatch;
}

/** @param {MouseEvent} event */
export function getModifierMode(event) {
  if (event.shiftKey) return event.altKey ? "intersect" : "add";
  return event.altKey ? "subtract" : undefined;
}
