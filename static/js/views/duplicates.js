// Groups of copies, and keeping one of each.

import { currentVisit } from "../address.js";
import { annotate, call, imagePath, isProblem, record, withParams } from "../api.js";
import { cursorPager, heading, message, showChanges } from "../controls.js";
import { ask, notify } from "../dialogs.js";
import { button, h } from "../dom.js";
import { overview } from "../overview.js";
import { tile } from "../tiles.js";
import { bytes, count, number } from "../words.js";

/** @typedef {import("../api.js").ImageRecord} ImageRecord */

/** Only what is shown can be deleted; the rest of a larger group comes up afterwards. */
const COPIES_SHOWN = 12;

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function duplicatesView(address, signal) {
  /** @type {{groups: string[][], next: string | null, total: number}} */
  const { groups, next, total } = await call("GET", withParams("/duplicates", { after: address.after }));
  const records = await Promise.all(groups.map((ids) => bestFirst(ids.slice(0, COPIES_SHOWN))));
  signal.throwIfAborted();
  const content = h(
    "div",
    { class: "work-area centred" },
    heading(
      "Duplicates",
      `${count(total, "group")} of likely copies`,
      total > 0 && cursorPager(address, currentVisit().earlier ?? [], next),
    ),
    groups.length
      ? h(
          "div",
          { class: "groups" },
          records.map((copies, index) => group(copies, groups[index].length)),
        )
      : message(
          "yes",
          total ? "No more groups" : "No duplicates",
          "Resized, re-encoded and slightly brightened copies show up here.",
        ),
  );
  return { title: "Duplicates", content };
}

/** The most pixels first, without those that were deleted meanwhile. @param {string[]} ids */
async function bestFirst(ids) {
  const records = await Promise.all(
    ids.map((id) => record(id).catch((error) => (isProblem(error, "not_found") ? [] : Promise.reject(error)))),
  );
  return records.flat().sort((a, b) => b.width * b.height - a.width * a.height || b.size - a.size);
}

/** @param {ImageRecord[]} copies @param {number} size */
function group(copies, size) {
  const tiles = copies.map((copy) => {
    const element = tile(copy);
    const onclick = () =>
      keepOnly(
        copy,
        copies.filter((other) => other !== copy),
      );
    const keeper =
      overview.canWrite && button({ "aria-label": `Keep only this: ${copy.id}`, onclick }, "Keep only this");
    element.append(
      h(
        "div",
        { class: "stack tight verdict" },
        h("p", { class: "muted" }, `${copy.width} × ${copy.height} · ${bytes(copy.size)}`),
        keeper,
      ),
    );
    return element;
  });
  const title = size > copies.length ? `${copies.length} of ${number(size)} copies` : `${size} copies`;
  return h("div", { class: "group" }, h("h2", {}, title), h("ul", { class: "grid copies" }, tiles));
}

/** @param {ImageRecord} kept @param {ImageRecord[]} others */
async function keepOnly(kept, others) {
  const names = others.map(({ id }) => `“${id}”`).join(", ");
  const text = `This moves ${names} to the trash for 30 days, with any metadata. Labels pass to “${kept.id}”.`;
  if (!(await ask({ title: `Delete ${count(others.length)}?`, text, action: "Delete", danger: true }))) return;
  try {
    const add = [...new Set(others.flatMap(({ labels }) => labels))];
    // Either request fails if the one to keep has gone meanwhile, which spares the others.
    await (add.length ? annotate({ ids: [kept.id], add }) : record(kept.id));
    for (const { id } of others) await call("DELETE", `${imagePath(id)}?trash=true`);
    notify(`Kept ${kept.id} and deleted ${count(others.length)}.`);
  } finally {
    await showChanges();
  }
}
