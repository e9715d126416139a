// Converts between the coordinates of a map and CSS pixels.

const MARGIN = 48;
const MAX_ZOOM = 2000;
const MIN_ZOOM = 0.5;

export class Viewport {
  width = 1;
  height = 1;
  /** Relative to the view of the whole map. */
  zoom = 1;
  nPoints = 0;
  #center = { x: 0, y: 0 };
  #bounds = { left: 0, right: 0, bottom: 0, top: 0 };

  /** Pixels per unit. */
  get scale() {
    const { left, right, bottom, top } = this.#bounds;
    const [width, height] = [this.width, this.height].map((length) => Math.max(length - 2 * MARGIN, 1));
    return this.zoom / (Math.max((right - left) / width, (top - bottom) / height) || 1);
  }

  /** A point is at `x * scale + offsetX` and `offsetY - y * scale`. */
  get transform() {
    const scale = this.scale;
    return {
      scale,
      offsetX: this.width / 2 - this.#center.x * scale,
      offsetY: this.height / 2 + this.#center.y * scale,
    };
  }

  /** @param {Float32Array} coordinates */
  setPoints(coordinates) {
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    this.nPoints = 0;
    for (let index = 0; index < coordinates.length; index += 2) {
      const [x, y] = [coordinates[index], coordinates[index + 1]];
      if (!Number.isFinite(x + y)) continue;
      left = Math.min(left, x);
      right = Math.max(right, x);
      bottom = Math.min(bottom, y);
      top = Math.max(top, y);
      this.nPoints++;
    }
    if (this.nPoints) this.#bounds = { left, right, bottom, top };
    this.reset();
  }

  reset() {
    const { left, right, bottom, top } = this.#bounds;
    this.#center = { x: (left + right) / 2, y: (bottom + top) / 2 };
    this.zoom = 1;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {[number, number]}
   */
  toPixels(x, y) {
    const { scale, offsetX, offsetY } = this.transform;
    return [x * scale + offsetX, offsetY - y * scale];
  }

  /**
   * @param {number} deltaX
   * @param {number} deltaY
   */
  panBy(deltaX, deltaY) {
    this.#center = { x: this.#center.x - deltaX / this.scale, y: this.#center.y + deltaY / this.scale };
  }

  /**
   * Keep the given pixel in place.
   * @param {number} factor
   */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    this.panBy(this.width / 2 - x, this.height / 2 - y);
    this.zoom = Math.min(Math.max(this.zoom * factor, MIN_ZOOM), MAX_ZOOM);
    this.panBy(x - this.width / 2, y - this.height / 2);
  }

  /**
   * Center the view on a point that is outside it.
   * @param {number} x
   * @param {number} y
   */
  revealPoint(x, y) {
    const [left, top] = this.toPixels(x, y);
    if (left < 0 || top < 0 || left > this.width || top > this.height) this.#center = { x, y };
  }
}
