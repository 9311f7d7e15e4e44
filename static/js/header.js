// The bar at the top: the search field, the ways around, and background work.

import { currentAddress, go, href, router } from "./address.js";
import { Problem, answerOf, findRecord, send } from "./api.js";
import { BASE, HOME, baseOf } from "./collection.js";
import { enterFullKey } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { button, fill, form, h, menu, part } from "./dom.js";
import { icon } from "./icons.js";
import { chooseQuery, invitation } from "./intake.js";
import { currentKey, forgetKey, shareKey } from "./key.js";
import { showKeys } from "./keyboard.js";
import { overview } from "./overview.js";
import { count, number } from "./words.js";

/** A label or an id if there is one of that name; then words, if the model reads them; then a part of a name. @param {string} typed */
async function searchFor(typed) {
  const label = overview.find(typed)?.label;
  if (label) return go({ label });
  const id = (await findRecord(typed))?.id;
  if (id) return go({ id });
  go(overview.stats?.model?.text ? { text: typed } : { name: typed });
}

/** Only the server's own key may list the collections. */
async function collectionChooser() {
  const response = await send("GET", "/collections", undefined, "").catch((error) => {
    if (!(error instanceof Problem)) throw error;
  });
  /** @type {{collections: {name: string}[]}} */
  const { collections } = response ? await answerOf(response) : { collections: [] };
  const options = collections.map(({ name }) => [baseOf(name), name]);
  const chooser = menu(options, BASE, { class: "collections", "aria-label": "Collection" });
  chooser.onchange = () => {
    shareKey(chooser.value);
    location.assign(`${chooser.value}/`);
  };
  return collections.length > 1 && chooser;
}

/** @param {import("./api.js").Stats} stats */
function describeWork({ images, work, watched_folder: folder }) {
  if (folder === "away") return "Waiting for the watched folder";
  if (work.imports) return `Importing: ${number(images)} so far`;
  if (work.recomputing) return `Describing ${count(work.recomputing)}`;
  if (work.comparing > 1) return `Checking ${count(work.comparing)} for copies`;
  return work.refits ? "Tuning the ranking" : "";
}

export function buildHeader() {
  const field = h("input", {
    type: "search",
    list: "labels",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    autocomplete: "off",
    enterkeyhint: "search",
  });
  const byPicture = button(
    { class: "quiet", title: "Or drop or paste one anywhere", onclick: chooseQuery },
    icon("picture"),
    h("span", { class: "word" }, "By picture"),
  );
  const search = form(
    { class: "search", role: "search" },
    () => field.value.trim() && searchFor(field.value.trim()),
    icon("search"),
    field,
    byPicture,
  );
  const work = h("p", { class: "work muted" });
  const places = {
    library: h("a", { href: HOME }, "Library"),
    label: h("a", { href: href({ view: "label" }), "aria-keyshortcuts": "g" }, "Label all"),
    duplicates: h("a", { href: href({ view: "duplicates" }) }, "Duplicates"),
    history: h("a", { href: href({ view: "history" }) }, "History"),
  };
  const collection = h("div", { class: "collection" });
  const lock = button({ class: "quiet", hidden: true, title: "Forget the key", onclick: forgetKey }, "Lock");
  const keys = button({ class: "quiet with-keyboard", "aria-keyshortcuts": "?", onclick: showKeys }, "Keys");
  const readOnly = button({ hidden: true, title: "Enter the full key", onclick: enterFullKey }, "Read only");
  const showAdd = () =>
    openDialog("Add pictures", "narrow", h("p", {}, "Drop pictures or a folder here, or choose them."), invitation());
  const add = button(
    { class: "primary add", hidden: true, onclick: showAdd },
    icon("add"),
    h("span", { class: "word" }, "Add pictures"),
  );
  const nav = h("nav", { "aria-label": "Main" }, Object.values(places), h("a", { href: "/docs" }, "API"), keys);
  part(".top").append(collection, search, work, nav, lock, readOnly, add);

  /** @type {string | null | undefined} */
  let listedWith;
  overview.addEventListener("change", async () => {
    if (!overview.canWrite || listedWith === currentKey()) return;
    listedWith = currentKey();
    fill(collection, await collectionChooser());
  });
  let completions = "";
  overview.addEventListener("change", () => {
    const { stats, labels } = overview;
    field.placeholder = stats?.model?.text ? "Search by words or label" : "Search by label or name";
    work.textContent = stats ? describeWork(stats) : "";
    [add.hidden, readOnly.hidden, lock.hidden] = [!overview.canWrite, overview.canWrite, !currentKey()];
    // Replacing the options closes the list under someone who is choosing from it.
    const names = labels.map(({ label }) => label);
    if (names.join("\n") !== completions)
      fill(
        part("#labels"),
        names.map((value) => h("option", { value })),
      );
    completions = names.join("\n");
  });
  router.addEventListener("change", () => {
    const { view, id, picture, label, text, suggest, name } = currentAddress();
    if (document.activeElement !== field) field.value = text ?? label ?? name ?? "";
    const place =
      view === "trash" ? "history" : (view ?? ((id ?? picture ?? label ?? text ?? suggest) ? "" : "library"));
    for (const [name, link] of Object.entries(places)) link.ariaCurrent = name === place ? "page" : null;
  });
}
