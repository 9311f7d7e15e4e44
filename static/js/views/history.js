// The changes that can be undone, and the trash.

import { href } from "../address.js";
import { call, isProblem, withParams } from "../api.js";
import { perform, undoneInWords } from "../changes.js";
import { cursorPager, heading, lockedView, message } from "../controls.js";
import { askForText } from "../dialogs.js";
import { button, h, once } from "../dom.js";
import { icon } from "../icons.js";
import { overview } from "../overview.js";
import { thumbnail } from "../pictures.js";
import { count, day, numbered, when } from "../words.js";

/**
 * @typedef {import("../controls.js").View} View
 * @typedef {import("../address.js").Address} Address
 * @typedef {{id: string, time: string, action: string, images: number}} Entry
 * @typedef {import("../api.js").ImageRecord & {entry: number, expires: string | null}} Trashed
 */

const PAGE = 60;
/** @type {Record<string, string | undefined>} */
const ACTIONS = {
  upload: "Added or replaced",
  import: "Imported",
  patch: "Edited",
  annotate: "Changed labels of",
  rename: "Renamed a label of",
  merge: "Merged a label of",
  trash: "Deleted",
  restore: "Restored",
  undo: "Undid a change to",
  deduplicate: "Merged copies:",
  dismiss: "Not duplicates:",
  accept: "Accepted predictions for",
};

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<View>} */
export async function historyView(address, signal) {
  if (!overview.canWrite) return lockedView("History");
  /** @type {{changes: Entry[], next: string | null, limits: {days: number}}} */
  const { changes, next, limits } = await call("GET", withParams("/history", { limit: PAGE, before: address.after }));
  signal.throwIfAborted();
  const body = changes.length
    ? h("ol", { class: "changes" }, changes.map(changeRow))
    : message("undo", "No changes yet", "Whatever you add, label or delete shows up here.");
  return frame(address, "History", `A change can be undone for ${limits.days} days. Later work stays.`, next, body);
}

/** @param {Entry} entry */
function changeRow({ id, time, action, images }) {
  const words = `${ACTIONS[action] ?? action} ${count(images)}`;
  const undo = () =>
    perform(async (change) => undoneInWords((await change.write("POST", `/history/${id}/undo`)).skipped));
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, words), h("p", { class: "muted" }, when(time))),
    button({ "aria-label": `Undo: ${words}`, "data-focus": `undo ${id}`, onclick: once(undo) }, icon("undo"), "Undo"),
  );
}

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<View>} */
export async function trashView(address, signal) {
  if (!overview.canWrite) return lockedView("Trash");
  /** @type {{images: Trashed[], next: string | null}} */
  const { images, next } = await call("GET", withParams("/trash", { limit: PAGE, before: address.after }));
  signal.throwIfAborted();
  const body = images.length
    ? h("ul", { class: "grid browse" }, images.map(trashedTile))
    : message("trash", "The trash is empty", "Deleted and replaced pictures wait here.");
  return frame(address, "Trash", "Each comes back with its labels and metadata.", next, body);
}

/** @param {Trashed} image */
function trashedTile(image) {
  const { id, entry, labels, expires } = image;
  const badges = labels.slice(0, 2).map((label) => h("span", { class: "badge" }, label));
  const restorer = button({ "aria-label": `Restore ${id}`, onclick: once(() => restore(image)) }, "Restore");
  return h(
    "li",
    { class: "tile", "data-id": id },
    h(
      "div",
      { class: "frame" },
      thumbnail(withParams(`${trashPath(id)}/thumbnail`, { entry })),
      h("span", { class: "badges" }, badges),
    ),
    h("div", { class: "caption" }, h("span", { class: "name", title: id }, h("bdi", {}, id))),
    h(
      "div",
      { class: "stack tight verdict" },
      h("p", { class: "muted" }, expires ? `Until ${day(expires)}` : "Comes back with its file"),
      expires && restorer,
    ),
  );
}

/** @param {string} id */
const trashPath = (id) => `/trash/${encodeURIComponent(id)}`;

/** @param {Trashed} image @param {string} name */
async function restore(image, name = image.id) {
  try {
    await perform(async (change) => {
      await change.write("POST", `${trashPath(image.id)}/restore`, { entry: image.entry, as: name });
      return `Restored ${name}.`;
    });
  } catch (error) {
    if (!isProblem(error, "conflict")) throw error;
    const question = {
      title: "That name is taken",
      text: `Another picture is called “${name}” now.`,
      action: "Restore",
    };
    const other = await askForText(question, "New name", { value: numbered(name, 2) });
    if (other) await restore(image, other);
  }
}

/** @param {Address} address @param {string} title @param {string} summary @param {string | null} next @param {HTMLElement} body */
function frame(address, title, summary, next, body) {
  const tab = (/** @type {string} */ view, /** @type {string} */ name) =>
    h("a", { href: href({ view }), "aria-current": view === address.view && "page" }, name);
  const tabs = h(
    "nav",
    { class: "tabs", "aria-label": "History and trash" },
    tab("history", "Changes"),
    tab("trash", "Trash"),
  );
  const top = heading(title, summary, tabs, (next || address.after) && cursorPager(address, next, "before"));
  return { title, content: h("div", { class: "work-area centred" }, top, body) };
}
