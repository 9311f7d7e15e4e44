// The address holds what the page shows. Judgements go in the fragment, which can be long and is never sent.

import { HOME } from "./collection.js";

const FIELDS = /** @type {const} */ ([
  "view",
  "id",
  "picture",
  "label",
  "text",
  "suggest",
  "crop",
  "descriptor",
  "in",
  "judged",
  "page",
  "after",
]);

/**
 * @typedef {{relevant: string[], irrelevant: string[]}} Round
 * @typedef {Partial<Record<(typeof FIELDS)[number], string>> & {rounds?: Round[]}} Address
 * @typedef {{searchId?: string, earlier?: string[]}} Visit What a history entry remembers besides its address.
 */

const MAX_ROUNDS = 1000;

/** Sends `change` whenever the page should be drawn again. */
export const router = new EventTarget();

/** @returns {Address} */
export function currentAddress() {
  const query = new URLSearchParams(location.search);
  const fragment = new URLSearchParams(location.hash.slice(1));
  const rounds = [];
  for (let n = 1; n <= MAX_ROUNDS && (fragment.has(`y${n}`) || fragment.has(`n${n}`)); n++) {
    rounds.push({ relevant: fragment.getAll(`y${n}`), irrelevant: fragment.getAll(`n${n}`) });
  }
  return { ...Object.fromEntries(FIELDS.map((field) => [field, query.get(field) || undefined])), rounds };
}

/** @param {Address} address */
export function href(address) {
  const query = new URLSearchParams(FIELDS.flatMap((field) => (address[field] ? [[field, address[field]]] : [])));
  const judgements = (address.rounds ?? []).flatMap(({ relevant, irrelevant }, index) => [
    ...relevant.map((id) => [`y${index + 1}`, id]),
    ...irrelevant.map((id) => [`n${index + 1}`, id]),
  ]);
  return `${HOME}${query.size ? `?${query}` : ""}${judgements.length ? `#${new URLSearchParams(judgements)}` : ""}`;
}

/** @returns {Visit} */
export const currentVisit = () => history.state ?? {};

/** @param {Address | string} address @param {Visit} visit */
export function go(address, visit = {}) {
  const url = new URL(typeof address === "string" ? address : href(address), location.href).href;
  history[url === location.href ? "replaceState" : "pushState"](visit, "", url);
  redraw();
}

/** Moves to another address without leaving this one in the history. @param {Address} address */
export function replace(address) {
  history.replaceState({}, "", href(address));
  redraw();
}

export function redraw() {
  router.dispatchEvent(new Event("change"));
}

export function followLinks() {
  // A reload searches anew, to take in what was added meanwhile.
  history.replaceState({ earlier: currentVisit().earlier }, "");
  addEventListener("popstate", redraw);
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!link || !isPlain || link.origin !== location.origin || link.pathname !== HOME) return;
    event.preventDefault();
    link.closest("dialog")?.close();
    go(link.href);
  });
}
