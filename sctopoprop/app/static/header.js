// The top bar, and the messages below it.

import { createButton, createElement, createIconButton, formatQuantity, replaceChildren } from "./dom.js";
import { openSaveDialog } from "./save-dialog.js";
import { NO_TYPE } from "./store.js";

const MESSAGE_DURATION_MS = 4000;
const ERROR_DURATION_MS = 20_000;

/**
 * @param {Store} store
 * @param {import("./workflow.js").Workflow} workflow
 * @param {() => void} showHelp
 */
export function createHeader(store, workflow, showHelp) {
  const { title, nCells } = store.overview;
  const breadcrumb = createElement("nav", { "aria-label": "Level" });
  store.watch(["scopeId", "types"], () => {
    const scopes = [{ id: NO_TYPE, name: `All ${formatQuantity(nCells, "cell")}` }, ...store.getPath(store.scopeId)];
    const createLink = (/** @type {typeof scopes[0]} */ { id, name }) =>
      createButton(name, () => workflow.openScope(id), { disabled: id === store.scopeId });
    replaceChildren(breadcrumb, ...scopes.map(createLink));
  });
  const undoButton = createIconButton("undo", "Undo (Ctrl+Z)", () => workflow.applyHistoryAction("undo"));
  const redoButton = createIconButton("redo", "Redo (Ctrl+Shift+Z)", () => workflow.applyHistoryAction("redo"));
  const saveState = createElement("small", {});
  store.watch(["status"], () => {
    const { undoStack, redoStack, revision, savedRevision } = store.status;
    undoButton.disabled = !undoStack.length;
    redoButton.disabled = !redoStack.length;
    saveState.textContent = revision === savedRevision ? "Saved" : revision ? "Changes are in the journal" : "";
  });
  return createElement(
    "header",
    { class: "top" },
    createElement("h1", { title }, title),
    breadcrumb,
    saveState,
    undoButton,
    redoButton,
    createIconButton("help", "Keyboard shortcuts (?)", showHelp),
    createButton("Save…", () => openSaveDialog(store), { class: "primary" }),
  );
}

/** @param {Store} store */
export function createMessages(store) {
  const element = createElement("div", { class: "messages" });
  const dismissedNotices = new Set();
  let shownTexts = "";
  let timer = 0;

  /** @type {(text: string, isError: boolean, dismiss?: () => void) => HTMLElement} */
  const createMessage = (text, isError, dismiss) =>
    createElement(
      "div",
      { role: isError ? "alert" : "status" },
      createElement("span", {}, text),
      dismiss && createIconButton("close", "Dismiss", dismiss),
    );

  function renderMessages() {
    const { message, status, isConnected } = store;
    const notices = status.notices?.filter((text) => !dismissedNotices.has(text)) ?? [];
    const texts = JSON.stringify([message, status.error, isConnected, notices]);
    if (texts === shownTexts) return;
    shownTexts = texts;
    replaceChildren(
      element,
      !isConnected &&
        createMessage(
          "The app does not answer. If it has stopped, start it again: your labels are in the journal.",
          true,
        ),
      status.error && createMessage(`The labels could not be spread. ${status.error}`, true),
      ...notices.map((text) => createMessage(text, false, () => dismissedNotices.add(text) && renderMessages())),
      message && createMessage(message.text, message.isError, () => store.update({ message: null })),
    );
  }

  store.watch(["message", "status", "isConnected"], renderMessages);
  store.subscribe(["message"], () => {
    clearTimeout(timer);
    const duration = store.message?.isError ? ERROR_DURATION_MS : MESSAGE_DURATION_MS;
    if (store.message) timer = setTimeout(() => store.update({ message: null }), duration);
  });
  return element;
}
