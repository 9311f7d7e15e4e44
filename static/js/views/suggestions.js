// Reviewing the pictures most likely to deserve a label. Each saved page teaches the next.

import { href, replace } from "../address.js";
import { annotate } from "../api.js";
import { message, tally, undoButton } from "../controls.js";
import { notify } from "../dialogs.js";
import { button, h } from "../dom.js";
import { icon } from "../icons.js";
import { marksFor } from "../marks.js";
import { overview } from "../overview.js";
import { fetchPage } from "../searching.js";
import { Grid } from "../tiles.js";
import { count, number } from "../words.js";
import { wordCard } from "./query.js";
import { resultsHeading, searchOptions } from "./results.js";

const REVIEWING = [
  { verdict: true, name: "Accepted" },
  { verdict: false, name: "Rejected" },
];

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function suggestionsView(address, signal) {
  const page = await fetchPage(address, signal);
  signal.throwIfAborted();
  const label = address.suggest ?? "";
  const marks = marksFor(href({ suggest: label }));
  const grid = new Grid(page.hits, marks, overview.canWrite ? REVIEWING : [], "sixteen");

  async function saveReview() {
    const [accepted, rejected] = [marks.ids(true), marks.ids(false)];
    if (accepted.length) await annotate({ ids: accepted, add: [label] });
    if (rejected.length) await annotate({ ids: rejected, reject: [label] });
    marks.reset();
    notify(`Labelled ${count(accepted.length)} “${label}” and rejected ${number(rejected.length)}.`);
    await overview.refresh();
    if (!signal.aborted) replace({ ...address, page: undefined });
  }

  const counter = tally(grid, REVIEWING);
  const undoer = undoButton(() => marks.undo());
  const saver = button(
    { class: "primary", "aria-keyshortcuts": "r", title: "Save and suggest more (R)", onclick: saveReview },
    icon("yes"),
    "Save",
  );
  marks.onchange = () => {
    grid.showMarks();
    counter.show(marks);
    [undoer.disabled, saver.disabled] = [!marks.canUndo, marks.size === 0];
  };
  marks.onchange();

  const title = `Suggestions for “${label}”`;
  const holders = overview.labels.find((entry) => entry.label.toLowerCase() === label.toLowerCase())?.count ?? 0;
  const labelled = h("a", { href: href({ in: label }) }, `${count(holders)} so far`);
  const hint =
    "Accept those that deserve the label and reject those that do not, then save for more. A rejected picture is not suggested again; an unmarked one may be.";
  const side = h(
    "section",
    { class: "side query", "aria-label": "Label" },
    h("div", { class: "stack tight subject" }, wordCard("label", label), labelled),
    searchOptions(address, page),
    h(
      "p",
      { class: "muted hint progress" },
      overview.canWrite ? hint : "Accepting or rejecting these needs the full key.",
    ),
  );
  const body = h(
    "div",
    { class: "work-area fitted" },
    resultsHeading(title, address, page),
    page.hits.length ? grid.element : message("yes", "All reviewed", "No picture is left to suggest for this label."),
    overview.canWrite && h("div", { class: "bar" }, counter.element, undoer, saver),
  );
  return { title, content: h("div", { class: "split" }, side, body), keys: grid.keys };
}
