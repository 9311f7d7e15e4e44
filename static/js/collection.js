// The collection that the page shows: the one in its address, or `default` at the root.

/** What the paths of its routes begin with. */
export const BASE = /^\/collections\/[^/]+/.exec(location.pathname)?.[0] ?? "";

export const HOME = `${BASE}/`;

/** A name in the browser's storage, which all collections of a server share. @param {string} name */
export const ownName = (name, base = BASE) => (base ? `${base}/${name}` : name);

/** @param {string} name */
export const baseOf = (name) => (name === "default" ? "" : `/collections/${encodeURIComponent(name)}`);
