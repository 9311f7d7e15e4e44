// Single-key shortcuts. A control takes one by naming it in `aria-keyshortcuts`; a view adds those that have no control.

import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";

/** @typedef {Record<string, () => unknown>} Keys An action that returns false leaves the key to the browser. */

/** @type {[string[], string][]} */
const HELP = [
  [["←", "↑", "↓", "→"], "Move between pictures"],
  [["Enter"], "Find pictures like this one"],
  [["I"], "Show its details"],
  [["Y", "N"], "Mark relevant or irrelevant, and move on"],
  [["A", "X"], "Mark the rest of the page relevant or irrelevant"],
  [["R"], "Refine, save or accept"],
  [["U"], "Undo a mark, then a round"],
  [["Z"], "Undo the last change to the library"],
  [["H"], "Hide or show what is judged"],
  [["L"], "Label the marked pictures"],
  [["F"], "Filter"],
  [["[", "]"], "Previous and next page, or class"],
  [["G"], "Label everything; then 1, 2 and 3 are its steps"],
  [["/"], "Search"],
  [["Esc"], "Leave a field or a dialog"],
];

export function showKeys() {
  const rows = HELP.flatMap(([keys, action]) => [
    h(
      "dt",
      {},
      keys.map((key) => h("kbd", {}, key)),
    ),
    h("dd", {}, action),
  ]);
  openDialog("Keys", "narrow", h("dl", { class: "facts keys" }, rows));
}

/** @param {() => Keys | undefined} viewKeys */
export function listenForKeys(viewKeys) {
  addEventListener("keydown", (event) => {
    // Many layouts type brackets with AltGr, which also reports Ctrl and Alt.
    const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isChord || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (event.target instanceof HTMLElement && event.target.matches("input:not([type=checkbox]), select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (control instanceof HTMLInputElement && control.type !== "checkbox") control.focus();
    else if (control instanceof HTMLElement) control.click();
    else {
      const action = viewKeys()?.[key];
      if (!action || action() === false) return;
    }
    event.preventDefault();
  });
}
