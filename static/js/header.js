// The bar at the top: the search field, the ways around, and background work.

import { currentAddress, go, href, router } from "./address.js";
import { isProblem, record } from "./api.js";
import { HOME } from "./collection.js";
import { showChanges } from "./controls.js";
import { notify, openDialog } from "./dialogs.js";
import { button, fill, form, h, part } from "./dom.js";
import { icon } from "./icons.js";
import { chooseQuery, invitation } from "./intake.js";
import { askForKey, currentKey, forgetKey } from "./key.js";
import { showKeys } from "./keyboard.js";
import { overview } from "./overview.js";
import { count, number } from "./words.js";

/** A label if there is one of that name; then words, if the model reads them; then an id. @param {string} typed */
async function searchFor(typed) {
  const label = overview.labels.find(({ label }) => label.toLowerCase() === typed.toLowerCase())?.label;
  if (label) return go({ label });
  if (overview.stats?.model?.text) return go({ text: typed });
  try {
    go({ id: (await record(typed)).id });
  } catch (error) {
    if (!isProblem(error, "not_found")) throw error;
    notify(
      `No label or picture is called “${typed}”. To search by words, start the server with --model siglip.`,
      "error",
    );
  }
}

/** @param {import("./api.js").Stats} stats */
function describeWork({ images, work }) {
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
  const library = h("a", { href: HOME }, "Library");
  const duplicates = h("a", { href: href({ view: "duplicates" }) }, "Duplicates");
  const lock = button({ class: "quiet", hidden: true, title: "Forget the key", onclick: forgetKey }, "Lock");
  const keys = button({ class: "quiet with-keyboard", "aria-keyshortcuts": "?", onclick: showKeys }, "Keys");
  const readOnly = button(
    { hidden: true, title: "Enter the full key", onclick: async () => (await askForKey()) && showChanges() },
    "Read only",
  );
  const showAdd = () =>
    openDialog("Add pictures", "narrow", h("p", {}, "Drop pictures or a folder here, or choose them."), invitation());
  const add = button(
    { class: "primary add", hidden: true, onclick: showAdd },
    icon("add"),
    h("span", { class: "word" }, "Add pictures"),
  );
  const nav = h(
    "nav",
    { "aria-label": "Main" },
    library,
    duplicates,
    h("a", { href: "/docs" }, "API"),
    keys,
    lock,
    readOnly,
  );
  part(".top").append(search, work, nav, add);

  let completions = "";
  overview.addEventListener("change", () => {
    const { stats, labels } = overview;
    field.placeholder = stats?.model?.text ? "Search by words or label" : "Search by label or id";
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
    const { view, id, picture, label, text, suggest } = currentAddress();
    if (document.activeElement !== field) field.value = text ?? label ?? "";
    duplicates.ariaCurrent = view === "duplicates" ? "page" : null;
    library.ariaCurrent = (view ?? id ?? picture ?? label ?? text ?? suggest) ? null : "page";
  });
}
