// The address holds what the page shows, and the history entry what only this tab needs to come back to it.

import { HOME } from "./collection.js";

export const FILTER_FIELDS = /** @type {const} */ ([
  "in",
  "unlabelled",
  "predicted",
  "name",
  "folder",
  "from",
  "to",
  "rating",
  "key",
  "value",
]);
const FIELDS = /** @type {const} */ ([
  "view",
  "id",
  "picture",
  "label",
  "text",
  "suggest",
  "crop",
  "descriptor",
  ...FILTER_FIELDS,
  "sort",
  "order",
  "step",
  "classes",
  "least",
  "edited",
  "judged",
  "page",
  "after",
]);

/**
 * @typedef {Partial<Record<(typeof FIELDS)[number], string>>} Address
 * @typedef {object} Visit What a history entry remembers besides its address.
 * @property {number} [rounds] How many of a search's rounds its hits follow. A link that was just opened has none.
 * @property {{id: string, request: string}} [search] The server's search, and what it was asked.
 * @property {string[]} [earlier] The cursors of the pages before.
 * @property {number} [scroll]
 */

const SCROLL_REST_MS = 150;

/** Sends `change` whenever the page should be drawn again; its `detail` says whether that is a new place. */
export const router = new EventTarget();

/** @returns {Address} */
export function currentAddress() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FIELDS.map((field) => [field, query.get(field) || undefined]));
}

/** @param {Address} address */
export function href(address) {
  const query = new URLSearchParams(FIELDS.flatMap((field) => (address[field] ? [[field, address[field]]] : [])));
  return `${HOME}${query.size ? `?${query}` : ""}`;
}

/** @returns {Visit} */
export const currentVisit = () => history.state ?? {};

/** @param {Visit} visit */
export function remember(visit) {
  history.replaceState({ ...currentVisit(), ...visit }, "");
}

/** Brings the address up to date with what is on show. @param {string} url */
export function showUrl(url) {
  if (new URL(url, location.href).href !== location.href) history.replaceState(history.state, "", url);
}

/** @param {Address | string} address @param {Visit} visit */
export function go(address, visit = {}) {
  const url = new URL(typeof address === "string" ? address : href(address), location.href).href;
  const isSame = url === location.href.split("#")[0] && visit.rounds === currentVisit().rounds;
  remember({ scroll: scrollY });
  history[isSame ? "replaceState" : "pushState"](visit, "", url);
  redraw({ isNewPlace: true });
}

/** Moves to another address without leaving this one in the history. @param {Address} address */
export function replace(address) {
  history.replaceState({}, "", href(address));
  redraw({ isNewPlace: true });
}

/** The same view with other options, from its first page. @param {Address} change @param {Visit} visit */
export function adjust(change, visit = {}) {
  go(
    { ...currentAddress(), page: undefined, after: undefined, ...change },
    { rounds: currentVisit().rounds, ...visit },
  );
}

export function redraw({ isNewPlace = false } = {}) {
  router.dispatchEvent(new CustomEvent("change", { detail: isNewPlace }));
}

export function followLinks() {
  // A reload searches anew, to take in what was added meanwhile.
  remember({ search: undefined });
  addEventListener("popstate", () => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    redraw({ isNewPlace: true });
  });
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!link || !isPlain || link.origin !== location.origin || link.pathname !== HOME) return;
    event.preventDefault();
    link.closest("dialog")?.close();
    go(link.href);
  });
  keepScrollPosition();
}

/** The browser would restore it before the view is there. */
function keepScrollPosition() {
  history.scrollRestoration = "manual";
  let timer = 0;
  addEventListener("scroll", () => {
    clearTimeout(timer);
    if (document.querySelector("main[aria-busy=true]")) return;
    timer = setTimeout(() => remember({ scroll: scrollY }), SCROLL_REST_MS);
  });
  router.addEventListener("change", () => clearTimeout(timer));
}
