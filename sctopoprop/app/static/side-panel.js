// The right panel: its tabs, the history, and the summary of how much is confident.

import { countIndices, STATUS_COLORS } from "./coloring.js";
import {
  createButton,
  createElement,
  createHint,
  formatCount,
  formatPercent,
  formatQuantity,
  replaceChildren,
} from "./dom.js";
import { createReviewPanel } from "./review-panel.js";

/**
 * @param {Store} store
 * @param {import("./workflow.js").Workflow} workflow
 * @param {HTMLElement} labelPanel
 */
export function createSidePanel(store, workflow, labelPanel) {
  const reviewCount = createElement("span", { class: "badge" });
  store.watch(["result"], () => {
    const count = store.result ? store.result.populations.length + store.result.suspects.length : 0;
    Object.assign(reviewCount, { hidden: !count, textContent: formatCount(count) });
  });
  /** @type {{tab: Store["tab"], title: (string | Node)[], panel: HTMLElement}[]} */
  const tabs = [
    { tab: "label", title: ["Label"], panel: labelPanel },
    { tab: "review", title: ["Review", reviewCount], panel: createReviewPanel(store, workflow) },
    { tab: "history", title: ["History"], panel: createHistoryPanel(store) },
  ];
  const buttons = tabs.map(({ tab, title, panel }) => {
    const button = createButton(title, () => store.update({ tab }), { role: "tab" });
    store.watch(["tab"], () => {
      button.ariaSelected = String(store.tab === tab);
      panel.hidden = store.tab !== tab;
    });
    return button;
  });
  return createElement(
    "aside",
    { class: "side", "aria-label": "Labelling" },
    createElement("div", { role: "tablist" }, ...buttons),
    createElement("div", { role: "tabpanel" }, ...tabs.map(({ panel }) => panel)),
    createSummary(store),
  );
}

/** @param {Store} store */
function createHistoryPanel(store) {
  const panel = createElement("div", { class: "history-panel" });
  store.watch(["status", "tab"], () => {
    if (store.tab !== "history") return;
    const { undoStack, redoStack } = store.status;
    const items = [
      ...redoStack.map((text) => createElement("li", {}, createElement("del", {}, text))),
      ...undoStack.toReversed().map((text) => createElement("li", {}, text)),
    ];
    panel.replaceChildren(
      createHint(items.length ? "The latest change is first." : "No changes yet."),
      createElement("ul", {}, ...items),
    );
  });
  return panel;
}

/** @param {Store} store */
function createSummary(store) {
  const [meter, text, advice] = ["meter", "summary-text", "advice"].map((name) =>
    createElement("div", { class: name }),
  );
  store.watch(["result", "coordinates"], () => {
    const { result, overview, status } = store;
    if (!result?.levelSerials.length || !store.coordinates) {
      meter.replaceChildren();
      return text.replaceChildren(result && store.coordinates ? "No labels yet" : "…");
    }
    const counts = countIndices(store, result.statuses, overview.statuses.length);
    const total = counts.reduce((sum, count) => sum + count) || 1;
    const getCount = (/** @type {string} */ name) => counts[overview.statuses.indexOf(name)];
    meter.replaceChildren(
      ...overview.statuses.map((name) =>
        createElement("span", {
          title: `${formatCount(getCount(name))} ${name}`,
          style: { flexGrow: getCount(name) / total, backgroundColor: STATUS_COLORS[name] },
        }),
      ),
    );
    const cellLabels = formatQuantity(status.nCellLabels, "cell label");
    const labels = status.nGroupLabels ? `${status.nCellLabels ? `${cellLabels}, and` : "Only"} groups` : cellLabels;
    const hasOneType = store.types.filter((type) => type.parentId === store.scopeId).length < 2;
    const headline =
      getCount("confident") || !getCount("ambiguous")
        ? `${formatPercent((getCount("given") + getCount("confident")) / total)} confident`
        : "Too few labels to be sure";
    replaceChildren(
      text,
      createElement("strong", {}, hasOneType ? "Name two types or more" : headline),
      createElement("span", {}, labels),
    );
  });
  store.watch(["queue"], () => {
    advice.textContent = store.queue?.isSettled ? "More labels are unlikely to change much." : "";
  });
  return createElement("footer", { class: "summary" }, text, meter, advice);
}
