// Groups of copies, and keeping one of each.

import { currentVisit } from "../address.js";
import { call, isProblem, record, withParams } from "../api.js";
import { cursorPager, heading, message, showChanges } from "../controls.js";
import { ask, notify } from "../dialogs.js";
import { button, h } from "../dom.js";
import { overview } from "../overview.js";
import { tile } from "../tiles.js";
import { bytes, count, number } from "../words.js";

/** @typedef {import("../api.js").ImageRecord} ImageRecord */

/** Only what is shown can be deleted; the rest of a larger group comes up afterwards. */
const COPIES_SHOWN = 12;
/** A large library that is still being compared shows what has been found so far. */
const WAIT_SECONDS = 5;

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function duplicatesView(address, signal) {
  /** @type {{groups: string[][], next: string | null, total: number, pending: number}} */
  const { groups, next, total, pending } = await call(
    "GET",
    withParams("/duplicates", { after: address.after, wait: WAIT_SECONDS }),
  );
  const records = await Promise.all(groups.map((ids) => stillThere(ids.slice(0, COPIES_SHOWN))));
  signal.throwIfAborted();
  const content = h(
    "div",
    { class: "work-area centred" },
    heading(
      "Duplicates",
      `${count(total, "group")} of copies${pending ? `, with ${count(pending)} still to compare` : ""}`,
      total > 0 && cursorPager(address, currentVisit().earlier ?? [], next),
    ),
    groups.length
      ? h(
          "div",
          { class: "groups" },
          records.map((copies, index) => group(copies, groups[index])),
        )
      : message(
          "yes",
          total ? "No more groups" : "No duplicates",
          "Resized, re-encoded and slightly brightened copies show up here.",
        ),
  );
  return { title: "Duplicates", content };
}

/** @param {string[]} ids */
async function stillThere(ids) {
  const records = await Promise.all(
    ids.map((id) => record(id).catch((error) => (isProblem(error, "not_found") ? [] : Promise.reject(error)))),
  );
  return records.flat();
}

/** @param {ImageRecord[]} copies @param {string[]} ids */
function group(copies, ids) {
  const size = ids.length;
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
  const dismisser =
    overview.canWrite &&
    button(
      { "aria-label": `Not duplicates: ${ids[0]} and its group`, onclick: () => dismiss(copies) },
      "Not duplicates",
    );
  return h("div", { class: "group" }, h("h2", {}, title), h("ul", { class: "grid copies" }, tiles), dismisser);
}

/** @param {ImageRecord} kept @param {ImageRecord[]} others */
async function keepOnly(kept, others) {
  const names = others.map(({ id }) => `“${id}”`).join(", ");
  const text = `This moves ${names} to the trash for 30 days. Labels and metadata pass to “${kept.id}”.`;
  if (!(await ask({ title: `Delete ${count(others.length)}?`, text, action: "Delete", danger: true }))) return;
  try {
    /** @type {{conflicts: {key?: string, label?: string}[]}} */
    const { conflicts } = await call("POST", "/duplicates/merge", { keep: kept.id, ids: others.map(({ id }) => id) });
    const disputed = [...new Set(conflicts.map(({ key, label }) => `“${key ?? label}”`))].join(", ");
    notify(`Kept ${kept.id} and deleted ${count(others.length)}.${disputed && ` They disagreed on ${disputed}.`}`);
  } finally {
    await showChanges();
  }
}

/** @param {ImageRecord[]} copies */
async function dismiss(copies) {
  await call("POST", "/duplicates/dismiss", { ids: copies.map(({ id }) => id) });
  notify(`These ${count(copies.length)} will not be grouped again.`);
  await showChanges();
}
