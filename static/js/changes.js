// Every write of the page goes through here, so that each can be undone.

import { redraw, replace } from "./address.js";
import { answerOf, call, send } from "./api.js";
import { notify } from "./dialogs.js";
import { overview } from "./overview.js";
import { count } from "./words.js";

/** Shows the library as it is after a write. */
export async function showChanges() {
  await overview.refresh();
  redraw();
}

/** The same at another address, unless the person has moved on. @param {import("./address.js").Address} address @param {AbortSignal} [signal] */
export async function showChangesAt(address, signal) {
  await overview.refresh();
  if (!signal?.aborted) replace(address);
}

/** One thing that a person did, however many requests it takes. */
export class Change {
  /** @type {string[]} */
  ids = [];

  /** @param {string} method @param {string} path @param {object} [body] */
  async write(method, path, body) {
    const response = await send(method, path, body);
    const id = response.headers.get("lookalike-change");
    if (id) this.ids.push(id);
    return answerOf(response);
  }

  /** @param {object} annotation @returns {Promise<{ids: string[], rejected: string[]}>} */
  annotate(annotation) {
    return this.write("POST", "/annotate", annotation);
  }

  /** Resolves to words for what happened. After a failure, another call goes on from there. */
  async undo() {
    let skipped = 0;
    for (let id; (id = this.ids.at(-1)); this.ids.pop()) skipped += (await call("POST", `/history/${id}/undo`)).skipped;
    return undoneInWords(skipped);
  }
}

/** @param {number} skipped */
export const undoneInWords = (skipped) =>
  skipped ? `Undone, except in ${count(skipped)} that changed again since.` : "Undone.";

/**
 * Does some writing, says what it did, and offers to undo it.
 * @param {(change: Change) => Promise<string>} work
 * @param {{done?: () => unknown, undone?: () => unknown}} [views] What to show afterwards, in place of the same view anew.
 */
export async function perform(work, { done = showChanges, undone = showChanges } = {}) {
  const change = new Change();
  async function run() {
    notify(await change.undo());
    await undone();
  }
  const offer = () => (change.ids.length > 0 ? { name: "Undo", key: "z", run } : undefined);
  try {
    notify(await work(change), "done", offer());
  } catch (error) {
    if (change.ids.length === 0) throw error;
    notify(`Only a part was done. ${/** @type {Error} */ (error).message}`, "error", offer());
  }
  await done();
}
