// The library, sorted and filtered, beside its labels.

import { adjust, href } from "../address.js";
import { call, labelPath, withParams } from "../api.js";
import { perform, showChangesAt } from "../changes.js";
import { HOME } from "../collection.js";
import { heading, labelForm, linkList, markingBar, message, numberedPager, readOnlyNote } from "../controls.js";
import { askForText } from "../dialogs.js";
import { button, h, menu, once } from "../dom.js";
import { filterButton, filterChips, filterOf } from "../filters.js";
import { icon } from "../icons.js";
import { invitation } from "../intake.js";
import { marksFor } from "../marks.js";
import { overview } from "../overview.js";
import { save } from "../pictures.js";
import { pageOf } from "../searching.js";
import { Grid } from "../tiles.js";
import { count } from "../words.js";
import { modelHint } from "./results.js";

/** @typedef {import("../controls.js").View} View @typedef {import("../address.js").Address} Address */

/** Fills the last row with two to six columns. */
const PAGE = 60;
const KEYS_OFFERED = 30;
const SELECTING = [{ verdict: true, name: "Selected" }];

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<View>} */
export async function libraryView(address, signal) {
  if (overview.isEmpty) return emptyView();
  const fingerprint = () => JSON.stringify([overview.stats?.images, overview.labels]);
  const drawnFrom = fingerprint();
  const { in: label, sort, order } = address;
  const place = { limit: PAGE, offset: (pageOf(address) - 1) * PAGE, sort, order, natural: true };
  /** @type {{images: import("../api.js").ImageRecord[], total: number}} */
  const { images, total } = await call("GET", withParams("/images", { ...place, filter: filterOf(address) }));
  signal.throwIfAborted();

  const marks = marksFor(href({ in: label }));
  const pictures = images.map((image) => ({ ...image, note: image.predicted.length ? "predicted" : undefined }));
  const grid = new Grid(pictures, marks, overview.canWrite ? SELECTING : [], "browse");
  const title = label ?? "Library";
  const all = h("a", { class: "button", href: HOME }, "All pictures");
  const body = h(
    "div",
    { class: "work-area" },
    heading(
      title,
      `${count(total)}${total ? " · Click one to search" : ""}`,
      label && overview.find(label) && labelActions(label),
      numberedPager(pageOf(address), Math.max(1, Math.ceil(total / PAGE))),
    ),
    h("div", { class: "row filters" }, sortMenu(address, images), filterButton(address), filterChips(address)),
    readOnlyNote("Adding, labelling and deleting need the full key."),
    images.length ? grid.element : message("search", "No pictures here", "None fits this label, filter or page.", all),
    images.length === 0 && address.name && modelHint(),
    overview.canWrite && selectionBar(grid, marks, label),
  );
  return {
    title,
    content: h("div", { class: "split library" }, labelList(address), body),
    keys: grid.keys,
    isOutdated: () => fingerprint() !== drawnFrom,
  };
}

/** Offers the metadata keys of the pictures on show. @param {Address} address @param {import("../api.js").ImageRecord[]} images */
function sortMenu({ sort = "", order = "asc" }, images) {
  const facts = overview.canWrite
    ? [
        ["exif.taken", "date taken"],
        ["exif.rating", "rating"],
      ]
    : [];
  const keys = [sort, ...images.flatMap(({ metadata }) => Object.keys(metadata).slice(0, KEYS_OFFERED))];
  const own = [...new Set(keys)].filter((key) => key && !key.startsWith("exif.")).slice(0, KEYS_OFFERED);
  const choices = [["", "name"], ...facts, ...own.map((key) => [key, key])].flatMap(([key, name]) => [
    [`asc ${key}`, `By ${name} ↑`],
    [`desc ${key}`, `By ${name} ↓`],
  ]);
  const select = menu(choices, `${order} ${sort}`, { "aria-label": "Order", "data-focus": "order" });
  select.onchange = () => {
    const [direction, ...key] = select.value.split(" ");
    adjust({ sort: key.join(" "), order: direction === "desc" ? direction : undefined });
  };
  return select;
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

/** @param {Address} address */
function labelList(address) {
  /** @param {string} name @param {Address} place @param {number} [amount] */
  const entry = (name, place, amount) => ({
    name,
    amount,
    link: href({ ...address, in: undefined, unlabelled: undefined, page: undefined, ...place }),
    isCurrent: place.in === address.in && place.unlabelled === address.unlabelled,
  });
  const entries = overview.labels.map(({ label, count }) => entry(label, { in: label }, count));
  const unlabelled = entries.length > 0 ? [entry("Unlabelled", { unlabelled: "on" })] : [];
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
    linkList([entry("All pictures", {}, overview.stats?.images), ...unlabelled, ...entries]),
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
    const text = "If another label has the new name, the two are merged.";
    const question = { title: `Rename “${label}”`, text, action: "Rename" };
    let name = await askForText(question, "New name", { value: label, list: "labels", maxlength: 200 });
    if (!name) return;
    /** @param {import("../changes.js").Change} change */
    async function work(change) {
      name = (await change.write("PATCH", labelPath(label), { name })).label;
      return `Renamed “${label}” to “${name}”.`;
    }
    await perform(work, { done: () => showChangesAt({ in: name }), undone: () => showChangesAt({ in: label }) });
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
  /** @param {{add?: string[], remove?: string[]}} edit @param {(pictures: string) => string} report */
  const apply = (edit, report) =>
    perform(async (change) => {
      const selected = marks.verdicts;
      const { ids } = await change.annotate({ relevant: [...selected.keys()], ...edit });
      marks.settle(selected);
      return report(count(ids.length));
    });
  const give = (/** @type {string} */ label) =>
    apply({ add: [label] }, (pictures) => `Labelled ${pictures} “${label}”.`);
  const take = (/** @type {string} */ label) =>
    apply({ remove: [label] }, (pictures) => `Took “${label}” from ${pictures}.`);
  const bar = markingBar(
    grid,
    marks,
    SELECTING,
    () => (bar.hidden = marks.size === 0),
    button({ class: "quiet", onclick: () => marks.clear() }, "Clear"),
    current && button({ onclick: once(() => take(current)) }, "Remove label"),
    labelForm("Label the selected", give, { "aria-keyshortcuts": "l" }).element,
  );
  marks.onchange();
  return bar;
}
