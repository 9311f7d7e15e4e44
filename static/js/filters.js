// Narrowing any view: the address's fields as the API's filter, and the controls that set them.

import { FILTER_FIELDS, adjust } from "./address.js";
import { openDialog } from "./dialogs.js";
import { button, checkbox, field, form, h, menu } from "./dom.js";
import { icon } from "./icons.js";
import { overview } from "./overview.js";
import { fromTyped } from "./values.js";

/** @typedef {import("./address.js").Address} Address */

/** @type {Address} */
export const NO_FILTER = Object.fromEntries(FILTER_FIELDS.map((name) => [name, undefined]));

/** The metadata may hold 5 or "5". @param {string | undefined} value */
function valueTest(value) {
  const typed = value && fromTyped(value);
  return value ? { in: [value, ...(/^[[{]/.test(value) ? [] : [typed])] } : { exists: true };
}

/** @param {Address} address @returns {object | undefined} */
export function filterOf(address) {
  const { unlabelled, predicted, name, folder, from, to, rating, key, value } = address;
  // Macs write accents apart from their letters.
  const idTests = ["NFC", "NFD"].map((form) => ({
    id: { contains: name?.normalize(form), prefix: folder?.normalize(form).replace(/\/*$/, "/") },
  }));
  const isAccented = JSON.stringify(idTests[0]) !== JSON.stringify(idTests[1]);
  const exif = {
    ...((from || to) && { taken: { gte: from, lte: to } }),
    ...(rating && { rating: { gte: Number(rating) } }),
  };
  const filter = {
    ...(address.in && { labels: [address.in] }),
    ...(unlabelled && { labelled: false }),
    ...(predicted && { predicted: true }),
    ...((name || folder) && (isAccented ? { any: idTests } : idTests[0])),
    ...((from || to || rating) && { exif }),
    ...(key && { metadata: { [key]: valueTest(value) } }),
  };
  return Object.keys(filter).length > 0 ? filter : undefined;
}

/** What is set, in words, each with a way to drop it. @param {Address} address */
export function filterChips(address) {
  const { unlabelled, predicted, name, folder, from, to, rating, key, value } = address;
  /** @type {[string | undefined, Address][]} */
  const set = [
    [unlabelled && "Unlabelled", { unlabelled: undefined }],
    [predicted && "Predicted", { predicted: undefined }],
    [name && `Name has “${name}”`, { name: undefined }],
    [folder && `In ${folder}`, { folder: undefined }],
    [from && `From ${from}`, { from: undefined }],
    [to && `Until ${to}`, { to: undefined }],
    [rating && `${rating} ★ or more`, { rating: undefined }],
    [key && (value ? `${key}: ${value}` : `Has ${key}`), { key: undefined, value: undefined }],
  ];
  return set.flatMap(([words, without]) => {
    const drop = button({ "aria-label": `Drop the filter ${words}`, onclick: () => adjust(without) }, icon("no"));
    return words ? [h("span", { class: "chip" }, words, drop)] : [];
  });
}

/** @param {Address} address */
export function filterButton(address) {
  const attributes = { "aria-keyshortcuts": "f", "data-focus": "filter", onclick: () => showFilters(address) };
  return button(attributes, icon("filter"), "Filter");
}

/** The folders of the pictures on show, and those above them. */
function foldersAtHand() {
  const ids = [...document.querySelectorAll(".tile")].map((tile) => tile.getAttribute("data-id") ?? "");
  return new Set(ids.flatMap((id) => [...id.matchAll(/\//g)].map(({ index }) => id.slice(0, index))));
}

/** @param {Address} address */
function showFilters(address) {
  /** @param {keyof Address} name @param {import("./dom.js").Attributes} attributes */
  const input = (name, attributes = {}) => h("input", { name, value: address[name], ...attributes });
  const stars = [["", "Any"], ...["1", "2", "3", "4", "5"].map((least) => [least, `${least} ★ or more`])];
  const folders = [...foldersAtHand()].map((value) => h("option", { value }));
  // What a file says is not for read keys.
  const facts = [
    field("Taken from", input("from", { type: "date" })),
    field("Taken until", input("to", { type: "date" })),
    field("Rating", menu(stars, address.rating, { name: "rating" })),
  ];
  function apply() {
    const given = [...new FormData(fields)].map(([name, value]) => [name, String(value).trim()]);
    dialog.close();
    adjust({ ...NO_FILTER, in: address.in, ...Object.fromEntries(given) });
  }
  const fields = form(
    { class: "stack" },
    apply,
    h(
      "div",
      { class: "pairs" },
      field("Part of the name", input("name", { autofocus: true })),
      field("Folder", input("folder", { list: "folders" })),
      field("Metadata key", input("key")),
      field("Its value", input("value", { placeholder: "Any" })),
      overview.canWrite && facts,
    ),
    h("datalist", { id: "folders" }, folders),
    h(
      "div",
      { class: "stack tight" },
      checkbox("Only unlabelled pictures", { name: "unlabelled", checked: !!address.unlabelled }),
      checkbox("Only those with a predicted label", { name: "predicted", checked: !!address.predicted }),
    ),
    h("div", { class: "row end" }, h("button", { class: "primary" }, "Apply")),
  );
  const dialog = openDialog("Filter", "narrow", fields);
}
