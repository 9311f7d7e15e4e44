// Groups of copies, and keeping one of each.

import { adjust, href } from "../address.js";
import { call, isProblem, records, withParams } from "../api.js";
import { perform } from "../changes.js";
import { compare, sizeOf } from "../compare.js";
import { cursorPager, heading, message, readOnlyNote } from "../controls.js";
import { ask, notify } from "../dialogs.js";
import { button, checkbox, h, once } from "../dom.js";
import { filterButton, filterChips, filterOf } from "../filters.js";
import { icon } from "../icons.js";
import { overview } from "../overview.js";
import { tile } from "../tiles.js";
import { count, number } from "../words.js";

/**
 * @typedef {import("../api.js").ImageRecord} ImageRecord
 * @typedef {import("../address.js").Address} Address
 * @typedef {{groups: string[][], next: string | null, total: number, pending: number}} Groups
 */

/** Only what is shown can be deleted; the rest of a larger group comes up afterwards. */
const COPIES_SHOWN = 12;
/** The most that the server lists or merges at once. */
const LONGEST_LIST = 1000;
/** A large library that is still being compared shows what has been found so far. */
const WAIT_SECONDS = 5;

/** @param {Address} address @param {object} fields @returns {Promise<Groups>} */
const listGroups = (address, fields) =>
  call("GET", withParams("/duplicates", { filter: filterOf(address), ...fields }));

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function duplicatesView(address, signal) {
  const edited = !!address.edited;
  const { groups, next, total, pending } = await listGroups(address, {
    after: address.after,
    wait: WAIT_SECONDS,
    edited,
  });
  const members = await Promise.all(groups.map((ids) => records(ids.slice(0, COPIES_SHOWN))));
  signal.throwIfAborted();
  const widen = checkbox("Edited copies too", {
    checked: edited,
    "data-focus": "edited",
    onchange: () => adjust({ edited: edited ? undefined : "on" }),
  });
  const merger = button({ class: "primary", onclick: once(() => mergeAll(address)) }, "Merge all");
  const title = total ? "No more groups" : pending ? "None so far" : "No duplicates";
  const content = h(
    "div",
    { class: "work-area centred" },
    heading(
      "Duplicates",
      `${count(total, "group")} of copies${pending ? `, with ${count(pending)} still to compare` : ""}`,
      h(
        "div",
        { class: "row" },
        overview.stats?.matching && widen,
        filterButton(address),
        total > 0 && !edited && overview.canWrite && merger,
      ),
      total > 0 && cursorPager(address, next, "after"),
    ),
    h("div", { class: "row filters" }, filterChips(address)),
    readOnlyNote("Merging or dismissing copies needs the full key."),
    groups.length
      ? h(
          "div",
          { class: "groups" },
          members.map((copies, index) => copies.length > 1 && group(copies, groups[index].length, edited)),
        )
      : message("yes", title, "The same picture in another size, format or quality shows up here."),
  );
  return { title: "Duplicates", content };
}

/** Edited copies are not merged, since each may show what the others lack. @param {ImageRecord[]} copies @param {number} size @param {boolean} edited */
function group(copies, size, edited) {
  const tiles = copies.map((copy, index) => {
    const element = tile(copy);
    const others = copies.filter((other) => other !== copy);
    const keeper = button(
      { "aria-label": `Keep only this: ${copy.id}`, onclick: once(() => keepOnly(copy, others)) },
      "Keep only this",
    );
    const outliner = h("a", { class: "button", href: href({ view: "copies", id: copy.id }) }, "Show shared parts");
    const facts = h("p", { class: "muted" }, sizeOf(copy));
    element.append(h("div", { class: "stack tight verdict" }, facts, edited ? outliner : overview.canWrite && keeper));
    if (index === 0 && !edited) element.append(h("span", { class: "badge best" }, "Best"));
    return element;
  });
  const title = size > COPIES_SHOWN ? `${copies.length} of ${number(size)} copies` : `${copies.length} copies`;
  const named = (/** @type {string} */ action) => `${action}: ${copies[0].id} and its group`;
  const actions = h(
    "div",
    { class: "row" },
    button(
      { "aria-label": named("Side by side"), onclick: () => compare(copies, !edited) },
      icon("enlarge"),
      "Side by side",
    ),
    overview.canWrite &&
      button({ "aria-label": named("Not duplicates"), onclick: once(() => dismiss(copies)) }, "Not duplicates"),
  );
  return h("div", { class: "group" }, h("h2", {}, title), h("ul", { class: "grid copies" }, tiles), actions);
}

/**
 * The server checks again that they are duplicates. Resolves to the keys and labels that they disagreed on, or to nothing
 * if they have changed since they were listed.
 * @param {import("../changes.js").Change} change @param {string} keep @param {string[]} ids
 */
async function merge(change, keep, ids) {
  try {
    /** @type {{conflicts: {key?: string, label?: string}[]}} */
    const { conflicts } = await change.write("POST", "/duplicates/merge", { keep, ids });
    return conflicts.map(({ key, label }) => `“${key ?? label}”`);
  } catch (error) {
    if (!isProblem(error, "conflict") && !isProblem(error, "not_found")) throw error;
  }
}

/** @param {string[]} disputed */
const dispute = (disputed) =>
  disputed.length ? ` They disagreed on ${[...new Set(disputed)].join(", ")}, where the kept one’s stands.` : "";

/** @param {ImageRecord} kept @param {ImageRecord[]} others */
async function keepOnly(kept, others) {
  const ids = others.map(({ id }) => id);
  const text = `This moves “${ids.join("”, “")}” to the trash for 30 days. Labels and metadata pass to “${kept.id}”.`;
  if (!(await ask({ title: `Delete ${count(ids.length)}?`, text, action: "Delete", danger: true }))) return;
  await perform(async (change) => {
    const disputed = await merge(change, kept.id, ids);
    if (!disputed) return "These pictures have changed meanwhile, so nothing was deleted.";
    return `Kept ${kept.id} and moved ${count(ids.length)} to the trash.${dispute(disputed)}`;
  });
}

/** @param {Address} address */
async function mergeAll(address) {
  /** @type {string[][]} */
  const groups = [];
  for (let next = true; next;) {
    const page = await listGroups(address, { limit: LONGEST_LIST, after: groups.at(-1)?.[0], wait: 0 });
    groups.push(...page.groups.map((ids) => ids.slice(0, LONGEST_LIST)));
    next = !!page.next;
  }
  const spare = groups.flat().length - groups.length;
  const text = `The best of each group stays, and takes the labels and metadata of the others. Those go to the trash for 30 days: ${count(spare)} in all.`;
  if (!(await ask({ title: `Merge ${count(groups.length, "group")}?`, text, action: "Merge", danger: true }))) return;
  await perform(async (change) => {
    const outcomes = [];
    for (const [best, ...others] of groups) {
      notify(`Merging group ${number(outcomes.length + 1)} of ${number(groups.length)}…`);
      outcomes.push(await merge(change, best, others));
    }
    const merged = outcomes.filter((disputed) => disputed !== undefined);
    const left = groups.length - merged.length;
    return `Merged ${count(merged.length, "group")}${left ? `, and left ${number(left)} that had changed` : ""}.${dispute(merged.flat())}`;
  });
}

/** @param {ImageRecord[]} copies */
function dismiss(copies) {
  return perform(async (change) => {
    await change.write("POST", "/duplicates/dismiss", { ids: copies.map(({ id }) => id) });
    return `These ${count(copies.length)} will not be grouped again.`;
  });
}
