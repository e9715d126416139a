// A text field with a list of completions, which the arrow keys and Enter operate.

import { createElement } from "./dom.js";

/** @typedef {NameOption & {swatch?: Node}} Completion */

/**
 * @param {{
 *   label: string,
 *   placeholder: string,
 *   complete: (text: string, show: (options: Completion[]) => void) => void,
 *   choose: (option: Completion) => unknown,
 * }} settings `complete` may call `show` again when it has more options
 */
export function createCombobox({ label, placeholder, complete, choose }) {
  const id = `stp-options-${Math.random().toString(36).slice(2)}`;
  const list = createElement("ul", { id, role: "listbox", hidden: true });
  const input = createElement("input", {
    role: "combobox",
    "aria-label": label,
    "aria-controls": id,
    placeholder,
    autocomplete: "off",
    spellcheck: "false",
  });
  /** @type {Completion[]} */
  let options = [];
  let activeIndex = 0;

  function renderOptions() {
    list.hidden = !options.length;
    input.ariaExpanded = String(!list.hidden);
    list.replaceChildren(
      ...options.map((option, index) =>
        createElement(
          "li",
          {
            role: "option",
            "aria-selected": String(index === activeIndex),
            onpointerdown: (/** @type {Event} */ event) => event.preventDefault(), // the field keeps the focus
            onclick: () => chooseOption(option),
          },
          option.swatch,
          createElement("span", { class: "name" }, option.name),
          createElement("small", {}, option.origin),
        ),
      ),
    );
    input.ariaActiveDescendantElement = list.children[activeIndex] ?? null;
    list.children[activeIndex]?.scrollIntoView({ block: "nearest" });
  }

  function closeList() {
    options = [];
    renderOptions();
  }

  /** @param {Completion} option */
  function chooseOption(option) {
    input.value = "";
    closeList();
    /** @type {HTMLElement | null} */ (input.closest("dialog, .stp-app"))?.focus({ preventScroll: true });
    choose(option);
  }

  input.onblur = closeList;
  input.oninput = () => {
    const text = input.value.trim();
    activeIndex = 0;
    if (!text) return closeList();
    complete(text, (completions) => {
      if (text !== input.value.trim() || !input.matches(":focus")) return;
      options = completions;
      renderOptions();
    });
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !options.length) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      activeIndex = (activeIndex + step + options.length) % options.length;
      renderOptions();
    } else if (event.key === "Enter") chooseOption(options[activeIndex]);
    else return;
    event.preventDefault();
  };
  return { input, element: createElement("div", { class: "combobox" }, input, list) };
}
