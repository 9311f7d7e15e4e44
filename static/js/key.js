// The API key. It lasts as long as the tab and travels only in a header.

import { BASE, ownName } from "./collection.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";

/** @type {Promise<boolean> | undefined} */
let asking;

export const currentKey = () => sessionStorage.getItem(ownName("key"));

/** Resolves to whether the server has accepted a key. Requests that are refused together share one dialog. */
export function askForKey(wasRefused = false) {
  asking ??= prompt(wasRefused).finally(() => (asking = undefined));
  return asking;
}

/** For the server's own key, which opens every collection. @param {string} base */
export function shareKey(base) {
  const key = currentKey();
  if (key) sessionStorage.setItem(ownName("key", base), key);
}

/** Marks stay, since they are someone's work. */
export function forgetKey() {
  for (const name of Object.keys(sessionStorage).filter((name) => /^(\/collections\/[^/]+\/)?key$/.test(name)))
    sessionStorage.removeItem(name);
  location.reload();
}

/** Every key of this collection may read its statistics. @param {string} key */
async function isRefused(key) {
  const response = await fetch(`${BASE}/stats`, { headers: { authorization: `Bearer ${key}` } });
  return response.status === 401 || response.status === 403;
}

/** @param {boolean} wasRefused @returns {Promise<boolean>} */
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
  if (!(await ask({ title: "This library needs a key", text, action: "Unlock", input }))) return false;
  if (await isRefused(input.value.trim())) return prompt(true);
  sessionStorage.setItem(ownName("key"), input.value.trim());
  return true;
}
