// An image's metadata, with a field for each value.

import { imagePath } from "./api.js";
import { button, form, h, once } from "./dom.js";
import { icon } from "./icons.js";
import { asTyped, fromTyped, isObject } from "./values.js";

/** @typedef {(work: (change: import("./changes.js").Change) => Promise<string>) => Promise<void>} Edit */

/** A patch merges objects, so it must name the keys that go. @param {unknown} old @param {unknown} next @returns {unknown} */
function replacing(old, next) {
  if (!isObject(old) || !isObject(next)) return next;
  const keys = Object.keys({ ...old, ...next });
  return Object.fromEntries(keys.map((key) => [key, Object.hasOwn(next, key) ? replacing(old[key], next[key]) : null]));
}

/** Each write names one key, so it leaves alone what others have changed. @param {import("./api.js").ImageRecord} image @param {Edit} edit */
export function metadataEditor({ id, metadata }, edit) {
  /** @param {string} key @param {unknown} value */
  const set = (key, value) =>
    edit(async (change) => {
      await change.write("PATCH", imagePath(id), { metadata: { [key]: replacing(metadata[key], value) } });
      return value === null ? `Removed “${key}”.` : `Saved “${key}”.`;
    });

  const rows = Object.entries(metadata).map(([key, value]) => {
    const input = h("input", { value: asTyped(value), "aria-label": `Value of ${key}`, "data-focus": `value ${key}` });
    input.onchange = () => set(key, fromTyped(input.value));
    const remove = { class: "quiet square", "aria-label": `Remove ${key}`, onclick: once(() => set(key, null)) };
    return h(
      "div",
      { class: "entry" },
      h("span", { class: "muted name", title: key }, key),
      input,
      button(remove, icon("no")),
    );
  });
  const key = h("input", { "aria-label": "New key", placeholder: "Key", required: true, "data-focus": "new key" });
  const value = h("input", {
    "aria-label": "New value",
    placeholder: "Value",
    required: true,
    "data-focus": "new value",
  });
  const add = h("button", { class: "quiet square", "aria-label": "Add to the metadata" }, icon("add"));
  return [...rows, form({ class: "entry" }, () => set(key.value.trim(), fromTyped(value.value)), key, value, add)];
}
