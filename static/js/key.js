// The API key. It lasts as long as the tab and travels only in a header.

import { ownName } from "./collection.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";

/** @type {Promise<boolean> | undefined} */
let asking;

export const currentKey = () => sessionStorage.getItem(ownName("key"));

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export function askForKey(wasRefused = false) {
  asking ??= prompt(wasRefused).finally(() => (asking = undefined));
  return asking;
}

export function forgetKey() {
  sessionStorage.clear();
  location.reload();
}

/** @param {boolean} wasRefused */
async function prompt(wasRefused) {
  const input = h("input", {
    type: "password",
    "aria-label": "Key",
    autocomplete: "current-password",
    // A header can carry nothing else.
    pattern: "[ -~]+",
    title: "ASCII letters, digits and signs",
    required: true,
    autofocus: true,
  });
  const text = wasRefused
    ? "The server did not accept that key. Check it and try again."
    : "Enter a key of this collection, or the one that the server was started with. It is kept until you close this tab.";
  const given = await ask({ title: "This library needs a key", text, action: "Unlock", input });
  if (given) sessionStorage.setItem(ownName("key"), input.value.trim());
  return given;
}
