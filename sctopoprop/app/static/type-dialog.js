// Renames, merges, splits or deletes one type.

import { openDialog } from "./dialog.js";
import { createButton, createElement, createHint } from "./dom.js";
import { createNameField } from "./name-field.js";

/**
 * @param {Store} store
 * @param {import("./workflow.js").Workflow} workflow
 * @param {CellType} type
 */
export function openTypeDialog(store, workflow, type) {
  /** @type {(method: string, params?: object) => void} */
  const editType = (method, params) => {
    dialog.close();
    store.sendEdit(method, { type_id: type.id, ...params });
  };
  const nameField = createNameField(store, "New name", "New name, then Enter", ({ name, origin }) =>
    editType("rename_type", { name, origin }),
  );
  const siblings = store.types
    .filter(({ id, parentId }) => parentId === type.parentId && id !== type.id)
    .sort((first, second) => first.name.localeCompare(second.name));
  const targetSelect = createElement(
    "select",
    { "aria-label": "Type to merge into", disabled: !siblings.length },
    ...siblings.map(({ id, name }) => new Option(name, String(id))),
  );
  const mergeTypes = () => editType("merge_types", { target_id: Number(targetSelect.value) });
  const splitType = () => {
    dialog.close();
    workflow.openScope(type.id);
  };
  const canSplit = store.getPath(type.id).length < store.overview.maxLevels;
  /** @param {...Node} children */
  const createRow = (...children) => createElement("div", { class: "dialog-row" }, ...children);

  const dialog = openDialog(
    store,
    type.name,
    createRow(nameField.element),
    createRow(targetSelect, createButton("Merge into", mergeTypes, { disabled: !siblings.length })),
    createRow(
      createHint(canSplit ? "Embed its cells on their own, and name its subtypes." : "This is the finest level."),
      createButton("Split", splitType, { disabled: !canSplit }),
    ),
    createRow(
      createHint("Remove it with its labels and subtypes. This can be undone."),
      createButton("Delete", () => editType("delete_type"), { class: "danger" }),
    ),
  );
  nameField.input.focus();
}
