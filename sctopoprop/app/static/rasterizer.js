// Draws points into a pixel buffer, which is many times faster than canvas paths and needs no GPU.

import { findCells } from "./cells.js";

const POINT_AREA_FRACTION = 0.15; // of the map, if no points overlapped
const MIN_RADIUS = 0.5;
const MAX_RADIUS = 4;
const MIN_SMOOTH_RADIUS = 1.2; // in device pixels
const OPAQUE = 255;
const UNCERTAIN_ALPHA = 50;
const DIMMED_ALPHA = 36;
const HIDDEN_PIXEL = 0x20c7beb9;
const N_RANKS = 64; // depths per layer
const HASH_MULTIPLIER = 0x9e3779b1;

export class Rasterizer {
  #context;
  #image = new ImageData(1, 1);
  #depths = new Uint8Array(1);
  /** The visible cell at each pixel, plus 1. */
  #owners = new Int32Array(1);

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * A depth buffer puts the cells in a fixed random order, so that the last sample of a file does not hide the others.
   * @param {import("./viewport.js").Viewport} viewport
   * @param {Float32Array} coordinates
   * @param {Coloring} coloring
   * @param {{selected?: Uint8Array, isolated?: Uint8Array, step: number}} options `step` draws a sample of the cells
   */
  drawPoints(
    viewport,
    coordinates,
    { indices, palette, scale: colorScale, certainties },
    { selected, isolated, step },
  ) {
    const { width, height } = this.#clearBuffers(viewport);
    const pixels = new Uint32Array(this.#image.data.buffer);
    const [depths, owners] = [this.#depths, this.#owners];
    const colors = Uint32Array.from(palette, (color) => packColor(color ?? palette[0]));
    const { scale, offsetX, offsetY } = viewport.transform;
    const ratio = devicePixelRatio;
    const { offsets, coverages, reach } = createStamp(getPointRadius(viewport) * ratio, width);

    for (let cell = 0; cell < indices.length; cell += step) {
      const x = (coordinates[2 * cell] * scale + offsetX) * ratio;
      const y = (offsetY - coordinates[2 * cell + 1] * scale) * ratio;
      if (!(x >= reach && y >= reach && x < width - reach && y < height - reach)) continue;
      const index = indices[cell];
      const isHidden = isolated?.[cell] === 0;
      const isDimmed = selected?.[cell] === 0;
      const rank = colorScale ? index : Math.imul(cell, HASH_MULTIPLIER) >>> 26;
      const depth = isHidden ? 0 : (isDimmed ? 1 : index ? 3 : 2) * N_RANKS + rank;
      const certainty = certainties && index ? certainties[cell] / OPAQUE : 1;
      const alpha = isDimmed ? DIMMED_ALPHA : UNCERTAIN_ALPHA + (OPAQUE - UNCERTAIN_ALPHA) * certainty;
      const color = isHidden ? HIDDEN_PIXEL : (colors[index] | (alpha << 24)) >>> 0;
      const center = (y | 0) * width + (x | 0);
      for (let part = 0; part < offsets.length; part++) {
        const pixel = center + offsets[part];
        if (depth < depths[pixel]) continue;
        if (coverages[part] < 1) {
          pixels[pixel] = blendColors(pixels[pixel], color, coverages[part]);
          continue;
        }
        pixels[pixel] = color;
        depths[pixel] = depth;
        owners[pixel] = isHidden ? 0 : cell + 1;
      }
    }
    this.#context.putImageData(this.#image, 0, 0);
  }

  /** Return the cell on top of each pixel, with repetitions. */
  listTopCells() {
    const owners = this.#owners;
    return findCells(owners.length, (pixel) => owners[pixel]).map((pixel) => owners[pixel] - 1);
  }

  /**
   * Return the drawn cell that is nearest to a position in CSS pixels, or -1.
   * @param {number} x
   * @param {number} y
   * @param {number} maxDistance
   */
  findCell(x, y, maxDistance) {
    const { width, height } = this.#image;
    const [column, row, reach] = [x, y, maxDistance].map((value) => Math.round(value * devicePixelRatio));
    let nearest = { cell: -1, distance: reach };
    for (let top = Math.max(row - reach, 0); top < Math.min(row + reach, height); top++) {
      for (let left = Math.max(column - reach, 0); left < Math.min(column + reach, width); left++) {
        const owner = this.#owners[top * width + left];
        const distance = Math.hypot(left - column, top - row);
        if (owner && distance < nearest.distance) nearest = { cell: owner - 1, distance };
      }
    }
    return nearest.cell;
  }

  /** @param {import("./viewport.js").Viewport} viewport */
  #clearBuffers(viewport) {
    const [width, height] = [viewport.width, viewport.height].map((length) => Math.ceil(length * devicePixelRatio));
    if (width !== this.#image.width || height !== this.#image.height) {
      Object.assign(this.#context.canvas, { width, height });
      this.#image = new ImageData(width, height);
      this.#depths = new Uint8Array(width * height);
      this.#owners = new Int32Array(width * height);
    }
    for (const buffer of [this.#image.data, this.#depths, this.#owners]) buffer.fill(0);
    return this.#image;
  }
}

/** @param {import("./viewport.js").Viewport} viewport */
export function getPointRadius({ width, height, nPoints, zoom }) {
  const radius = Math.sqrt((POINT_AREA_FRACTION * width * height * zoom) / (Math.PI * nPoints));
  return Math.min(Math.max(radius, MIN_RADIUS), MAX_RADIUS);
}

/**
 * Return the pixels of a disk as offsets from its center, with the fraction of each that it covers.
 * @param {number} radius
 * @param {number} width of the image
 */
function createStamp(radius, width) {
  const reach = Math.ceil(radius);
  const [offsets, coverages] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
  for (let row = -reach; row <= reach; row++) {
    for (let column = -reach; column <= reach; column++) {
      const coverage = Math.min(radius + 0.5 - Math.hypot(row, column), 1);
      if (coverage <= (radius < MIN_SMOOTH_RADIUS ? 0.3 : 0.05)) continue;
      offsets.push(row * width + column);
      coverages.push(radius < MIN_SMOOTH_RADIUS ? 1 : coverage);
    }
  }
  return { offsets: Int32Array.from(offsets), coverages: Float32Array.from(coverages), reach };
}

/**
 * Return the pixel of a hex color, in the byte order of `ImageData` and with no alpha.
 * @param {string} color
 */
function packColor(color) {
  const [red, green, blue] = Uint8Array.fromHex(color.slice(1));
  return red | (green << 8) | (blue << 16);
}

/**
 * @param {number} below
 * @param {number} above
 * @param {number} coverage of `above`
 */
function blendColors(below, above, coverage) {
  const aboveAlpha = (above >>> 24) * coverage;
  const alpha = aboveAlpha + (below >>> 24) * (1 - coverage);
  let pixel = alpha << 24;
  for (let shift = 0; shift < 24; shift += 8) {
    const channel = (below >>> shift) & 0xff;
    pixel |= (channel + (((above >>> shift) & 0xff) - channel) * (aboveAlpha / alpha)) << shift;
  }
  return pixel;
}
