// The server does not store a query's picture, so the browser keeps the last few for reload and Back.

import { currentAddress, go, redraw, remember } from "./address.js";
import { Problem } from "./api.js";
import { ownName } from "./collection.js";

const KEPT = 12;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @type {Promise<IDBDatabase> | undefined} */
let database;
/** @type {Map<string, File>} */
const inThisTab = new Map();

async function store() {
  database ??= settled(
    Object.assign(indexedDB.open(ownName("lookalike")), {
      /** @this {IDBOpenDBRequest} */
      onupgradeneeded() {
        this.result.createObjectStore("queries");
      },
    }),
  );
  return (await database).transaction("queries", "readwrite").objectStore("queries");
}

/** @param {string} name @param {File} file */
async function keep(name, file) {
  const queries = await store();
  await settled(queries.put(file, name));
  for (const old of (await settled(queries.getAllKeys())).slice(0, -KEPT)) if (old !== name) queries.delete(old);
}

/** The picture that a link lacks goes into that search, which keeps its marks. @param {File} file */
export async function searchWith(file) {
  const linked = currentAddress().picture;
  const isMissed = linked !== undefined && !(await findPicture(linked));
  // Names sort by age.
  const picture = isMissed ? linked : Date.now().toString(36);
  inThisTab.set(picture, file);
  // A private window may refuse to store files; the search then lasts until a reload.
  await keep(picture, file).catch(() => {});
  if (!isMissed) return go({ picture });
  remember({ search: undefined });
  redraw();
}

/** @param {string} name @returns {Promise<File | undefined>} */
export async function findPicture(name) {
  const stored = () => store().then((queries) => settled(queries.get(name)));
  return inThisTab.get(name) ?? (await stored().catch(() => {}));
}

/** @param {string} name */
export async function queryPicture(name) {
  const file = await findPicture(name);
  if (file) return file;
  const words = "This search began with a picture that this browser does not have. Choose it, and any marks go on.";
  throw new Problem("no_picture", words);
}
