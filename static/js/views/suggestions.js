// Reviewing the pictures most likely to deserve a label. Each saved page teaches the next.

import { adjust, href } from "../address.js";
import { perform, showChangesAt } from "../changes.js";
import { mainButton, markingBar, message, readOnlyNote } from "../controls.js";
import { askForText } from "../dialogs.js";
import { button, h } from "../dom.js";
import { NO_FILTER, filterOf } from "../filters.js";
import { idsWith, marksFor } from "../marks.js";
import { overview } from "../overview.js";
import { fetchPage } from "../searching.js";
import { Grid } from "../tiles.js";
import { tray } from "../tray.js";
import { count, number } from "../words.js";
import { wordCard } from "./query.js";
import { resultsHeading, searchOptions } from "./results.js";

/** @typedef {import("../address.js").Address} Address */

const REVIEWING = [
  { verdict: true, name: "Accepted" },
  { verdict: false, name: "Rejected" },
];

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function suggestionsView(address, signal) {
  const page = await fetchPage(address, new Map(), signal);
  signal.throwIfAborted();
  const label = address.suggest ?? "";
  const marks = marksFor(href({ suggest: label }));
  const grid = new Grid(page.hits, marks, overview.canWrite ? REVIEWING : [], "sixteen");

  async function saveReview() {
    const saved = marks.verdicts;
    const suggest = await presentName(label);
    if (!suggest) return;
    const showMore = () => showChangesAt({ ...address, suggest, page: undefined }, signal);
    /** @param {import("../changes.js").Change} change */
    async function work(change) {
      const judged = { relevant: idsWith(saved, true), irrelevant: idsWith(saved, false) };
      const { ids, rejected } = await change.annotate({ ...judged, add: [suggest] });
      marks.settle(saved);
      return `Labelled ${count(ids.length)} “${suggest}” and rejected ${number(rejected.length)}.`;
    }
    await perform(work, { done: showMore });
  }

  const marked = tray(marks);
  const saver = mainButton("Save", "Save and suggest more", saveReview);
  const onchange = () => {
    saver.disabled = marks.size === 0;
    marked.show();
  };
  const bar = markingBar(grid, marks, REVIEWING, onchange, saver);
  marks.onchange();

  const title = `Suggestions for “${label}”`;
  const labelled = h("a", { href: href({ in: label }) }, `${count(overview.find(label)?.count ?? 0)} so far`);
  const hint =
    "Accept those that deserve the label and reject those that do not, then save for more. A rejected picture is not suggested again; an unmarked one may be.";
  const side = h(
    "section",
    { class: "side query", "aria-label": "Label" },
    h("div", { class: "stack tight subject" }, wordCard("label", label), labelled),
    searchOptions(address, page),
    h(
      "div",
      { class: "stack tight progress" },
      readOnlyNote("Accepting or rejecting these needs the full key.") || h("p", { class: "muted hint" }, hint),
      marked.elements,
    ),
  );
  const body = h(
    "div",
    { class: "work-area fitted" },
    resultsHeading(title, address, page),
    page.hits.length ? grid.element : nothingLeft(address),
    overview.canWrite && bar,
  );
  return { title, content: h("div", { class: "split" }, side, body), keys: grid.keys };
}

/** Saving under a label that has been renamed would bring it back. @param {string} label */
async function presentName(label) {
  await overview.refresh();
  if (overview.find(label)) return label;
  const text = "It has been renamed or removed meanwhile. Which label are these marks for?";
  return askForText({ title: `“${label}” is no longer in use`, text, action: "Save" }, "Label", { list: "labels" });
}

/** @param {Address} address */
function nothingLeft(address) {
  if (address.page) {
    const first = button({ onclick: () => adjust({}) }, "First page");
    return message("search", "No more on this page", "Earlier pages may hold some that are not reviewed.", first);
  }
  if (filterOf(address)) {
    const all = button({ onclick: () => adjust(NO_FILTER) }, "Drop the filter");
    return message("search", "None with this filter", "There may be more without it.", all);
  }
  if (overview.stats?.work.recomputing)
    return message("search", "None yet", "More pictures can be suggested once they have been described.");
  return message("yes", "All reviewed", "Every picture has this label or has rejected it.");
}
