// The field for the name of a type, which completes from the existing types, the built-in sets and the ontology.

import { createCombobox } from "./combobox.js";
import { createSwatch } from "./dom.js";

const MAX_EXISTING_TYPES = 6;

/**
 * The first option is always the text as it was typed, so Enter never picks a name that the user has not seen.
 * @param {Store} store
 * @param {string} label
 * @param {string} placeholder
 * @param {(option: NameOption) => unknown} choose
 */
export function createNameField(store, label, placeholder, choose) {
  /** @param {CellType} type */
  const describeType = (type) => ({ name: type.name, origin: "existing", swatch: createSwatch(type.color) });

  return createCombobox({
    label,
    placeholder,
    choose,
    complete(text, show) {
      const exactType = store.findType(text);
      const matches = store.types.filter(
        (type) => type !== exactType && type.name.toLowerCase().includes(text.toLowerCase()),
      );
      const options = [
        exactType ? describeType(exactType) : { name: text, origin: "new type", swatch: createSwatch(undefined) },
        ...matches.slice(0, MAX_EXISTING_TYPES).map(describeType),
      ];
      show(options);
      store.requestLatest(
        "completion",
        () => store.call("complete_name", { text }),
        (/** @type {NameOption[]} */ known) => {
          const others = known.filter(({ name }) => !store.findType(name));
          const listed = others.map((option) => ({ ...option, swatch: createSwatch(undefined) }));
          const typed = listed.find(({ name }) => name === text) ?? options[0];
          show([typed, ...options.slice(1), ...listed.filter((option) => option !== typed)]);
        },
      );
    },
  });
}
