// The catalogue workflow through a client that openapi-typescript generates. `tsc` checks it against those types.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";

/** @typedef {import("../../../target/clients/lookalike.js").paths} Paths */
/** @typedef {import("../../../target/clients/lookalike.js").components["schemas"]} Shapes */

const [baseUrl, ownerKey, ...files] = process.argv.slice(2);
const pictures = await Promise.all(files.map(async (file) => new Blob([new Uint8Array(await readFile(file))])));
const path = { collection: "typescript" };

/** @param {string} key @returns {import("openapi-fetch").Client<Paths>} */
const clientOf = (key) => createClient({ baseUrl, headers: { authorization: `Bearer ${key}` } });

/** @template T @param {Promise<{data?: T, error?: Shapes["Problem"]}>} call @returns {Promise<T>} */
async function ok(call) {
  const { data, error } = await call;
  assert.equal(error, undefined);
  return /** @type {T} */ (data);
}

/** The generator types a file as a string, so the picture goes in here. @param {Blob} image */
const withPicture = (image) => (/** @type {object | undefined} */ fields) => {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) form.append(name, String(value));
  form.set("image", image);
  return form;
};

/** @param {Shapes["Page"]} page */
const idsOf = (page) => page.hits.map(({ id }) => id);

const owner = clientOf(ownerKey);
await ok(owner.PUT("/collections/{collection}", { params: { path } }));
const { key } = await ok(owner.POST("/keys", { body: { ...path, access: "write" } }));
const shop = clientOf(key);
await ok(
  shop.PUT("/collections/{collection}/descriptors/{name}", {
    params: { path: { ...path, name: "own" } },
    body: { dimensions: 1, metric: "euclidean" },
  }),
);

const ids = ["boot", "clog", "mule"];
for (const [index, id] of ids.entries()) {
  const bodySerializer = withPicture(pictures[index]);
  await ok(
    shop.POST("/collections/{collection}/upload", { params: { path }, body: { id, image: [] }, bodySerializer }),
  );
}
const entries = ids.map((id, index) => ({ id, metadata: { price: 10 * index }, vectors: { own: [index] } }));
const imported = await ok(shop.POST("/collections/{collection}/import", { params: { path }, body: { entries } }));
assert(imported.images.every(({ updated }) => updated));

/** @param {Shapes["QueryRequest"]} body */
const query = (body) => ok(shop.POST("/collections/{collection}/query", { params: { path }, body }));
const first = await query({ id: "boot" });
assert.equal(first.hits.length, 2);
/** @type {Shapes["Filter"]} */
const filter = { any: [{ metadata: { price: { gte: 5, lt: 15 } } }, { not: { id: { in: ids } } }] };
assert.deepEqual(idsOf(await query({ id: "boot", filter })), ["clog"]);
const patch = { params: { path: { ...path, id: "mule" } }, body: { metadata: { price: 5 } } };
assert.equal((await ok(shop.PATCH("/collections/{collection}/images/{id}", patch))).metadata.price, 5);
assert.deepEqual(idsOf(await query({ vector: [9], descriptor: "own", filter })), ["mule", "clog"]);

const feedback = { search_id: first.search_id, relevant: ["clog"], irrelevant: ["mule"] };
const { search_id } = await ok(shop.POST("/collections/{collection}/feedback", { params: { path }, body: feedback }));
await ok(shop.POST("/collections/{collection}/annotate", { params: { path }, body: { search_id, add: ["shoe"] } }));
const { labels } = await ok(shop.GET("/collections/{collection}/labels", { params: { path } }));
assert.deepEqual(labels, [{ label: "shoe", count: 1 }]);

const batch = { params: { path }, body: { queries: [{ id: "boot" }, { id: "gone" }] } };
const { results } = await ok(shop.POST("/collections/{collection}/query/batch", batch));
assert.deepEqual(
  results.map((result) => ("hits" in result ? result.hits.length : result.code)),
  [2, "not_found"],
);

const params = { path: { ...path, id: "boot" } };
const thumbnail = await ok(shop.GET("/collections/{collection}/images/{id}/thumbnail", { params, parseAs: "blob" }));
assert.equal(thumbnail.type, "image/jpeg");
const dearest = await ok(
  shop.GET("/collections/{collection}/images", { params: { path, query: { sort: "price", order: "desc" } } }),
);
assert.equal(dearest.images[0].id, "clog");
assert.equal((await shop.POST("/query", { body: { id: "a" } })).error?.code, "forbidden");
