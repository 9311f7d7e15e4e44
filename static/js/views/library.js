// The library in the order of its ids, beside its labels.

import { currentVisit, href, replace } from "../address.js";
import { annotate, call, labelPath, withParams } from "../api.js";
import { HOME } from "../collection.js";
import { cursorPager, heading, labelForm, message, showChanges, tally } from "../controls.js";
import { ask, notify } from "../dialogs.js";
import { button, h } from "../dom.js";
import { icon } from "../icons.js";
import { invitation } from "../intake.js";
import { marksFor } from "../marks.js";
import { overview } from "../overview.js";
import { save } from "../pictures.js";
import { filterOf } from "../searching.js";
import { Grid } from "../tiles.js";
import { count, number } from "../words.js";

/** @typedef {import("../controls.js").View} View */

/** Fills the last row with two to six columns. */
const PAGE = 60;
const SELECTING = [{ verdict: true, name: "Selected" }];

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<View>} */
export async function libraryView(address, signal) {
  if (overview.isEmpty) return emptyView();
  const fingerprint = () => JSON.stringify([overview.stats?.images, overview.labels]);
  const drawnFrom = fingerprint();
  /** @type {{images: import("../api.js").Picture[], next: string | null, total: number}} */
  const { images, next, total } = await call(
    "GET",
    withParams("/images", { limit: PAGE, after: address.after, filter: filterOf(address) }),
  );
  signal.throwIfAborted();

  const label = address.in;
  const marks = marksFor(href({ in: label }));
  const grid = new Grid(images, marks, overview.canWrite ? SELECTING : [], "browse");
  const title = label ?? "Library";
  const summary = `${count(total)}${total ? " · Click one to search" : ""}`;
  const body = h(
    "div",
    { class: "work-area" },
    heading(
      title,
      summary,
      label && total > 0 && labelActions(label),
      cursorPager(address, currentVisit().earlier ?? [], next),
    ),
    images.length
      ? grid.element
      : message(
          "label",
          "No pictures here",
          "They may have been deleted or relabelled.",
          h("a", { class: "button", href: HOME }, "All pictures"),
        ),
    overview.canWrite && selectionBar(grid, marks, label),
  );
  return {
    title,
    content: h("div", { class: "split library" }, labelList(label), body),
    keys: grid.keys,
    isOutdated: () => fingerprint() !== drawnFrom,
  };
}

/** @returns {View} */
function emptyView() {
  const isImporting = () => !!overview.stats?.work.imports;
  const wasImporting = isImporting();
  const [title, text] = wasImporting
    ? ["Importing your pictures", "They appear here as they arrive."]
    : overview.canWrite
      ? ["Drop pictures or a folder here", "Then click any of them to find the ones that look like it."]
      : ["This library is empty", "Adding pictures needs the full key."];
  const art = h(
    "div",
    { class: "fan" },
    [0, 1, 2].map(() => h("span", {}, icon("picture"))),
  );
  const welcome = h(
    "div",
    { class: "welcome" },
    art,
    h("h1", { tabindex: -1 }, title),
    h("p", { class: "muted" }, text),
    overview.canWrite && invitation(),
  );
  return {
    title: "Library",
    content: h("div", { class: "alone" }, welcome),
    isOutdated: () => !overview.isEmpty || isImporting() !== wasImporting,
  };
}

/** @param {string | undefined} current */
function labelList(current) {
  /** @param {string | undefined} label @param {number} amount */
  const entry = (label, amount) => {
    const attributes = {
      href: href({ in: label }),
      title: label,
      "aria-current": label === current && "page",
      "data-focus": `label ${label ?? ""}`,
    };
    return h(
      "li",
      {},
      h(
        "a",
        attributes,
        h("span", { class: "name" }, label ?? "All pictures"),
        h("span", { class: "muted" }, number(amount)),
      ),
    );
  };
  const entries = overview.labels.map(({ label, count }) => entry(label, count));
  const exporter = (/** @type {string} */ format, /** @type {string} */ name) =>
    button(
      {
        class: "quiet",
        "aria-label": `Export ${name}`,
        onclick: () => save(`/export?format=${format}`, `lookalike.${format}`),
      },
      icon("download"),
      name,
    );
  return h(
    "nav",
    { class: "side", "aria-label": "Labels" },
    h("h2", {}, "Labels"),
    h("ul", { class: "label-list" }, entry(undefined, overview.stats?.images ?? 0), entries),
    entries.length === 0 &&
      overview.canWrite &&
      h(
        "p",
        { class: "muted hint" },
        "No labels yet. Tick a few pictures and name them; Lookalike then suggests more.",
      ),
    overview.canWrite &&
      h("div", { class: "export" }, h("h2", {}, "Export"), exporter("csv", "CSV"), exporter("jsonl", "JSON Lines")),
  );
}

/** @param {string} label */
function labelActions(label) {
  async function rename() {
    const input = h("input", {
      value: label,
      list: "labels",
      "aria-label": "New name",
      required: true,
      autofocus: true,
      maxlength: 200,
    });
    const text = "If another label has the new name, the two are merged.";
    if (!(await ask({ title: `Rename “${label}”`, text, action: "Rename", input }))) return;
    const renamed = await call("PATCH", labelPath(label), { name: input.value });
    await overview.refresh();
    replace({ in: renamed.label });
  }
  return h(
    "div",
    { class: "row" },
    overview.canWrite && button({ class: "quiet", onclick: rename }, "Rename"),
    h("a", { class: "button", href: href({ suggest: label }) }, icon("refine"), "Review suggestions"),
  );
}

/** @param {Grid} grid @param {import("../marks.js").Marks} marks @param {string | undefined} current */
function selectionBar(grid, marks, current) {
  /** @param {{add?: string[], remove?: string[]}} change @param {(pictures: string) => string} report */
  async function apply(change, report) {
    const { ids } = await annotate({ ids: marks.ids(true), ...change });
    marks.reset();
    notify(report(count(ids.length)));
    await showChanges();
  }
  const counter = tally(grid, SELECTING);
  const give = (/** @type {string} */ label) =>
    apply({ add: [label] }, (pictures) => `Labelled ${pictures} “${label}”.`);
  const bar = h(
    "div",
    { class: "bar" },
    counter.element,
    button({ class: "quiet", onclick: () => marks.reset() }, "Clear"),
    current &&
      button(
        { onclick: () => apply({ remove: [current] }, (pictures) => `Took “${current}” from ${pictures}.`) },
        "Remove label",
      ),
    labelForm("Label the selected", give, { "aria-keyshortcuts": "l" }).element,
  );
  marks.onchange = () => {
    grid.showMarks();
    counter.show(marks);
    bar.hidden = marks.size === 0;
  };
  marks.onchange();
  return bar;
}
