// A search: mark its hits, refine it round by round, and label what was found.

import { go, href } from "../address.js";
import { annotate } from "../api.js";
import { labelForm, message, showChanges, tally, undoButton } from "../controls.js";
import { showDetails } from "../details.js";
import { notify } from "../dialogs.js";
import { button, checkbox, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { marksFor } from "../marks.js";
import { overview } from "../overview.js";
import { thumbnail } from "../pictures.js";
import { fetchPage, startSearch } from "../searching.js";
import { Grid } from "../tiles.js";
import { count, number } from "../words.js";
import { subject } from "./query.js";
import { resultsHeading, searchOptions } from "./results.js";

/** @typedef {import("../address.js").Address} Address @typedef {import("../marks.js").Marks} Marks */

const JUDGING = [
  { verdict: true, name: "Relevant" },
  { verdict: false, name: "Irrelevant" },
];
const FINDS_SHOWN = 12;

/** Marks belong to a subject and its rounds, whatever the page, the crop or the options. @param {Address} address */
function marksOf({ id, picture, label, text, rounds }) {
  return marksFor(href({ id, picture, label, text, rounds }), rounds);
}

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function searchView(address, signal) {
  const [page, query] = await Promise.all([fetchPage(address, signal), subject(address)]);
  signal.throwIfAborted();
  const { rounds = [] } = address;
  const marks = marksOf(address);
  const grid = new Grid(page.hits, marks, JUDGING, "sixteen");

  function refine() {
    const refined = { ...address, rounds: marks.asRounds(), page: undefined };
    marksOf(refined).reset();
    go(refined);
  }

  function undo() {
    if (marks.canUndo) marks.undo();
    else go({ ...address, rounds: rounds.slice(0, -1), page: undefined });
  }

  // By way of a search, the irrelevant pictures also stop being suggested for the label.
  async function giveLabel(/** @type {string} */ label) {
    const { search_id } = await startSearch({ ...address, rounds: marks.asRounds() });
    const { ids } = await annotate({ search_id, add: [label] });
    notify(`Labelled ${count(ids.length)} “${label}”.`);
    await showChanges();
  }

  const counter = tally(grid, JUDGING);
  const labeller = labelForm("Label the relevant", giveLabel, { "aria-keyshortcuts": "l" });
  const undoer = undoButton(undo);
  const refiner = button(
    { class: "primary", "aria-keyshortcuts": "r", title: "Search again with these marks (R)", onclick: refine },
    icon("refine"),
    "Refine",
  );
  const progress = roundsPanel(address, marks);
  marks.onchange = () => {
    grid.showMarks();
    counter.show(marks);
    progress.show();
    undoer.disabled = !marks.canUndo && rounds.length === 0;
    refiner.disabled = !marks.hasChanged;
    labeller.submit.disabled = marks.ids(true).length === 0;
  };
  marks.onchange();

  const side = h(
    "section",
    { class: "side query", "aria-label": "Query" },
    query.draw(),
    searchOptions(address, page),
    progress.element,
  );
  const bar = h("div", { class: "bar" }, counter.element, overview.canWrite && labeller.element, undoer, refiner);
  const body = h(
    "div",
    { class: "work-area fitted" },
    resultsHeading(query.title, address, page),
    page.hits.length ? grid.element : nothingFound(address),
    bar,
  );
  return { title: query.title, content: h("div", { class: "split" }, side, body), keys: grid.keys };
}

/** @param {Address} address */
function nothingFound(address) {
  const way = (/** @type {string} */ text, /** @type {Address} */ change) =>
    h("a", { class: "button", href: href({ ...address, page: undefined, ...change }) }, text);
  const ways = [address.page && way("First page", {}), address.in && way("Search all labels", { in: undefined })];
  return message("search", "Nothing more to show", "No other picture in the library fits this search.", ...ways);
}

/** The finds of each round, and the latest of them. @param {Address} address @param {Marks} marks */
function roundsPanel(address, marks) {
  const list = h("ol", { class: "rounds" });
  const finds = h("div", { class: "finds" });
  const hint = h(
    "p",
    { class: "muted hint" },
    "Mark a few pictures, then refine. Those you leave unmarked count for nothing.",
  );
  const clear = button(
    { class: "quiet", onclick: () => marks.set([...marks.ids(true), ...marks.ids(false)], undefined) },
    "Clear marks",
  );
  const onchange = () => go({ ...address, judged: address.judged ? undefined : "show", page: undefined });
  const hider = checkbox("Hide what is judged", {
    checked: address.judged !== "show",
    "aria-keyshortcuts": "h",
    "data-focus": "hide",
    onchange,
  });
  /** @type {Map<string, HTMLElement>} */
  const made = new Map();

  /** @param {string} id */
  function find(id) {
    const element =
      made.get(id) ??
      button(
        { "aria-label": `Details of ${id}`, title: id, tabindex: -1, onclick: () => showDetails(id) },
        thumbnail(id),
      );
    made.set(id, element);
    return element;
  }

  function show() {
    const rounds = marks.asRounds();
    const rows = rounds.map(({ relevant, irrelevant }, index) => {
      const judged = relevant.length + irrelevant.length;
      const share = h("progress", { max: judged, value: relevant.length, "aria-hidden": "true" });
      return h(
        "li",
        {},
        h("span", {}, `Round ${index + 1}`),
        share,
        h("span", {}, h("strong", {}, `${number(relevant.length)} found`), ` of ${number(judged)}`),
      );
    });
    fill(list, rows);
    fill(finds, marks.ids(true).slice(-FINDS_SHOWN).reverse().map(find));
    [hint.hidden, clear.hidden] = [rounds.length > 0, rounds.length === 0];
  }
  const top = h("div", { class: "row apart" }, h("h2", {}, "Finds"), clear);
  return {
    element: h("div", { class: "stack tight progress" }, top, hint, list, finds, !!address.rounds?.length && hider),
    show,
  };
}
