// A search: mark its hits, refine it round by round, and label what was found.

import { adjust, currentAddress, currentVisit, redraw, remember } from "../address.js";
import { perform, showChanges } from "../changes.js";
import { labelForm, markingBar, message, readOnlyNote } from "../controls.js";
import { button, checkbox, fill, h } from "../dom.js";
import { NO_FILTER, filterOf } from "../filters.js";
import { icon } from "../icons.js";
import { marksOfSearch, readLink, roundsShown, showInLink } from "../linked-marks.js";
import { idsWith } from "../marks.js";
import { labelKey } from "../overview.js";
import { findPicture } from "../query-pictures.js";
import { fetchPage } from "../searching.js";
import { Grid } from "../tiles.js";
import { tray } from "../tray.js";
import { count, number } from "../words.js";
import { missingSubject, subject } from "./query.js";
import { modelHint, resultsHeading, searchOptions } from "./results.js";

/** @typedef {import("../address.js").Address} Address @typedef {import("../marks.js").Marks} Marks */

const JUDGING = [
  { verdict: true, name: "Relevant" },
  { verdict: false, name: "Irrelevant" },
];

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function searchView(address, signal) {
  const marks = marksOfSearch(address);
  readLink(marks);
  const rounds = roundsShown(marks);
  const applied = marks.asRefined(rounds);
  // Someone else's link comes without their picture, and one of their finds takes its place.
  const standIn = address.picture && !(await findPicture(address.picture)) && idsWith(applied, true)[0];
  const asked = standIn ? { ...address, id: standIn, picture: undefined, crop: undefined } : address;
  const [page, query] = await Promise.all([
    fetchPage(asked, applied, signal),
    standIn ? missingSubject() : subject(address),
  ]);
  signal.throwIfAborted();
  const grid = new Grid(page.hits, marks, JUDGING, "sixteen");

  function refine() {
    marks.refine();
    adjust({}, { rounds: marks.rounds });
  }

  const labeller = labelForm("Label the relevant", (label) => giveLabel(address, marks, label), {
    "aria-keyshortcuts": "l",
  });
  const refiner = button(
    { class: "primary", "aria-keyshortcuts": "r", title: "Search again with these marks (R)", onclick: refine },
    icon("refine"),
    "Refine",
  );
  const progress = roundsPanel(address, marks, rounds);
  const labelling = readOnlyNote("Labelling needs the full key.") || labeller.element;
  const bar = markingBar(grid, marks, JUDGING, onchange, labelling, refiner);

  function onchange() {
    progress.show();
    refiner.disabled = !marks.differsFrom(applied);
    labeller.submit.disabled = marks.ids(true).length === 0 && !marks.hasCorrection;
    // This view stays in use while the next one loads, which may be another search's.
    if (!isOnShow(marks)) return;
    const isRoundUndone = marks.rounds < (currentVisit().rounds ?? 0);
    if (isRoundUndone) remember({ rounds: marks.rounds });
    showInLink(marks);
    if (isRoundUndone) redraw();
  }
  remember({ rounds: roundsShown(marks) });
  marks.onchange();

  const side = h(
    "section",
    { class: "side query", "aria-label": "Query" },
    query.draw(),
    searchOptions(address, page),
    progress.element,
    modelHint(),
  );
  const body = h(
    "div",
    { class: "work-area fitted" },
    resultsHeading(query.title, address, page),
    page.hits.length ? grid.element : nothingFound(address),
    bar,
  );
  return { title: query.title, content: h("div", { class: "split" }, side, body), keys: grid.keys };
}

/** @param {Marks} marks */
const isOnShow = (marks) => !currentAddress().view && marksOfSearch(currentAddress()) === marks;

/**
 * The query has the label too, unless only a part of it was meant. A picture that got the label from this search, and
 * has been corrected since, loses it.
 * @param {Address} address @param {Marks} marks @param {string} label
 */
function giveLabel(address, marks, label) {
  const query = address.id && !address.crop && marks.get(address.id) === undefined ? [address.id] : [];
  const judged = { relevant: [...query, ...marks.ids(true)], irrelevant: marks.ids(false) };
  const memory = `${marks.key} labelled ${labelKey(label)}`;
  /** @type {string[]} */
  const earlier = JSON.parse(sessionStorage.getItem(memory) ?? "[]");
  const corrected = earlier.filter((id) => marks.isCorrected(id));
  const keep = (/** @type {string[]} */ ids) => sessionStorage.setItem(memory, JSON.stringify([...new Set(ids)]));

  /** @param {import("../changes.js").Change} change */
  async function work(change) {
    if (corrected.length > 0) await change.annotate({ relevant: corrected, remove: [label] });
    const { ids } = await change.annotate({ ...judged, add: [label] });
    keep([...ids, ...earlier.filter((id) => !corrected.includes(id))]);
    const whom = ids.includes(query[0]) ? `the query and ${count(ids.length - 1)}` : count(ids.length);
    return `Labelled ${whom} “${label}”${corrected.length ? `, and took it from ${number(corrected.length)}` : ""}.`;
  }
  function undone() {
    keep(earlier);
    return showChanges();
  }
  return perform(work, { undone });
}

/** @param {Address} address */
function nothingFound(address) {
  const ways = [
    address.page && button({ onclick: () => adjust({}) }, "First page"),
    filterOf(address) && button({ onclick: () => adjust(NO_FILTER) }, "Drop the filter"),
  ];
  return message("search", "Nothing more to show", "No other picture in the library fits this search.", ...ways);
}

/** The finds of each round, and the marked pictures. @param {Address} address @param {Marks} marks @param {number} rounds */
function roundsPanel(address, marks, rounds) {
  const list = h("ol", { class: "rounds" });
  const marked = tray(marks);
  const hint = h(
    "p",
    { class: "muted hint" },
    "Mark a few pictures, then refine. Those you leave unmarked count for nothing.",
  );
  const clear = button({ class: "quiet", onclick: () => marks.clear() }, "Clear marks");
  const hider = checkbox("Hide what is judged", {
    checked: address.judged !== "show",
    "aria-keyshortcuts": "h",
    "data-focus": "hide",
    onchange: () => adjust({ judged: address.judged ? undefined : "show" }),
  });

  /** @param {import("../marks.js").Verdicts} verdicts @param {number} index */
  function row(verdicts, index) {
    const found = idsWith(verdicts, true).length;
    const share = h("progress", { max: verdicts.size, value: found, "aria-hidden": "true" });
    const words = h("span", {}, h("strong", {}, `${number(found)} found`), ` of ${number(verdicts.size)}`);
    return verdicts.size > 0 && h("li", {}, h("span", {}, `Round ${index + 1}`), share, words);
  }

  function show() {
    fill(list, marks.byRound().map(row));
    marked.show();
    [hint.hidden, clear.hidden] = [marks.size > 0, marks.size === 0];
  }
  const top = h("div", { class: "row apart" }, h("h2", {}, "Marks"), clear);
  return {
    element: h("div", { class: "stack tight progress" }, top, hint, list, marked.elements, rounds > 0 && hider),
    show,
  };
}
