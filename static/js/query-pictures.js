// The server does not store a query's picture, so the browser keeps the last few for reload and Back.

import { go } from "./address.js";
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
  for (const old of (await settled(queries.getAllKeys())).slice(0, -KEPT)) queries.delete(old);
}

/** @param {File} file */
export async function searchWith(file) {
  // Names sort by age.
  const picture = Date.now().toString(36);
  inThisTab.set(picture, file);
  // A private window may refuse to store files; the search then lasts until a reload.
  await keep(picture, file).catch(() => {});
  go({ picture });
}

/** @param {string} name @returns {Promise<File>} */
export async function queryPicture(name) {
  const file =
    inThisTab.get(name) ??
    (await store()
      .then((queries) => settled(queries.get(name)))
      .catch(() => {}));
  if (file) return file;
  throw new Problem("no_picture", "This search began with a picture that this browser does not have. Choose it again.");
}
