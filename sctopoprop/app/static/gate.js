// The legend of a continuous color scale: a histogram, and a gate that selects a range of its values.

import { getModifierMode } from "./cells.js";
import { countIndices } from "./coloring.js";
import { createButton, createElement, createHint, formatValue } from "./dom.js";

/**
 * @param {Store} store
 * @param {Coloring} coloring
 * @param {Scale} scale
 */
export function createGate(store, { indices, palette }, { values, factor, min, max }) {
  const counts = countIndices(store, indices, palette.length).subarray(1);
  const maxCount = Math.max(...counts, 1);
  const bars = Array.from(counts, (count, index) => {
    const height = `${100 * Math.sqrt(count / maxCount)}%`;
    return createElement("span", { style: { height, backgroundColor: palette[index + 1] } });
  });
  const histogram = createElement("div", { class: "histogram" }, ...(min < max ? bars : bars.reverse()));
  const [low, high] = [Math.min(min, max) * factor, Math.max(min, max) * factor];
  const [lowerInput, upperInput] = ["Above", "Up to"].map((label) =>
    createElement("input", { type: "number", step: "any", "aria-label": label, placeholder: "any" }),
  );
  const getLimits = () => [Number(lowerInput.value || -Infinity), Number(upperInput.value || Infinity)];

  function shadeBars() {
    const [lower, upper] = getLimits();
    bars.forEach((bar, index) => {
      const value = low + ((index + 0.5) / bars.length) * (high - low);
      bar.classList.toggle("outside", value <= lower || value > upper);
    });
  }

  /** @param {MouseEvent} event */
  function selectRange(event) {
    const [lower, upper] = getLimits();
    store.selectCells(
      (cell) => values[cell] * factor > lower && values[cell] * factor <= upper,
      getModifierMode(event),
    );
  }

  /** @param {PointerEvent} event */
  function getPointerValue({ clientX }) {
    const { left, width } = histogram.getBoundingClientRect();
    return low + ((clientX - left) / width) * (high - low);
  }

  histogram.onpointerdown = (downEvent) => {
    histogram.setPointerCapture(downEvent.pointerId);
    histogram.onpointermove = (event) => {
      const [lower, upper] = [downEvent, event].map(getPointerValue).sort((first, second) => first - second);
      lowerInput.value = lower < low ? "" : lower.toPrecision(3);
      upperInput.value = upper > high ? "" : upper.toPrecision(3);
      shadeBars();
    };
  };
  histogram.onpointerup = (event) => {
    histogram.onpointermove = null;
    selectRange(event);
  };
  if (store.colorSource.kind === "gene" && low === 0) lowerInput.value = "0";
  return createElement(
    "form",
    { class: "gate", oninput: shadeBars, onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
    histogram,
    createElement(
      "div",
      { class: "axis" },
      ...[low, high].map((value) => createElement("span", {}, formatValue(value))),
    ),
    createElement("label", {}, "Above", lowerInput),
    createElement("label", {}, "Up to", upperInput),
    createButton("Select these cells", selectRange, { type: "submit" }),
    createHint("Or drag across the histogram. To combine gates, set the selection mode to Intersect."),
  );
}
