// Saves the outputs, and shows the calls that reproduce the result.

import { openDialog } from "./dialog.js";
import { createButton, createElement, createHint } from "./dom.js";

/** @type {Record<string, string>} */
const OUTPUT_TITLES = { data: "Data with results", labels: "Label table", model: "Model", report: "Report" };

/** @param {Store} store */
export function openSaveDialog(store) {
  const { outputs, journal } = store.overview;
  const rows = (outputs.length ? outputs : [{ name: "data", path: "the AnnData in memory" }]).map(({ name, path }) => {
    const outcome = createElement("small", { role: "status" }, path);
    const button = createButton("Save", saveOutput, { "aria-label": `Save ${OUTPUT_TITLES[name].toLowerCase()}` });

    async function saveOutput() {
      button.disabled = true;
      Object.assign(outcome, { className: "", textContent: "Saving…" });
      try {
        await store.call("save_output", { name });
        Object.assign(outcome, { className: "success", textContent: `Saved to ${path}` });
      } catch (error) {
        Object.assign(outcome, { className: "failure", textContent: /** @type {Error} */ (error).message });
      }
      button.disabled = false;
    }

    const text = createElement("div", {}, createElement("strong", {}, OUTPUT_TITLES[name]), outcome);
    return createElement("div", { class: "dialog-row" }, text, button);
  });
  const code = createElement("pre", { tabindex: 0 }, "…");
  store.requestLatest(
    "calls",
    () => store.call("get_calls"),
    (text) => code.replaceChildren(text),
  );
  const dialog = openDialog(
    store,
    "Save",
    ...rows,
    createHint(`Every change is already in ${journal}.`),
    createElement("h4", {}, "To reproduce the result from the saved data"),
    code,
  );
  dialog.querySelectorAll("button")[1].focus();
}
