// One picture, large, with all that is known of it.

import { currentAddress, href, replace } from "./address.js";
import { imagePath, record } from "./api.js";
import { perform, showChanges } from "./changes.js";
import { labelForm, readOnlyNote } from "./controls.js";
import { ask, openDialog } from "./dialogs.js";
import { button, checkbox, fill, h, once } from "./dom.js";
import { icon } from "./icons.js";
import { metadataEditor } from "./metadata.js";
import { overview } from "./overview.js";
import { load, save, thumbnailPath } from "./pictures.js";
import { asTyped } from "./values.js";
import { bytes, percent } from "./words.js";

/** @typedef {import("./api.js").ImageRecord} ImageRecord @typedef {import("./metadata.js").Edit} Edit */

/** @param {string} id */
export async function showDetails(id) {
  const first = await record(id);
  if (document.querySelector("dialog.details")) return;
  const about = h("div", { class: "stack about" });

  /** @param {ImageRecord} image */
  function show(image) {
    const typing = document.activeElement;
    const metadata = overview.canWrite ? metadataEditor(image, edit) : facts(image.metadata);
    fill(
      about,
      labelSections(image, edit),
      section("Metadata", metadata),
      section("File", facts(fileFacts(image))),
      readOnlyNote("Editing, deleting and the original need the full key."),
      actions(image, dialog),
    );
    const same = about.querySelector(`[data-focus="${CSS.escape(typing?.getAttribute("data-focus") ?? "label")}"]`);
    if (!typing?.isConnected && same instanceof HTMLElement) same.focus();
  }

  async function refresh() {
    if (dialog.open) show(await record(id));
    await showChanges();
  }

  /** @type {Edit} */
  const edit = (work) => perform(work, { done: refresh, undone: refresh });
  const dialog = openDialog(id, "details", viewer(first), about);
  show(first);
}

/** @param {ImageRecord} image @param {HTMLDialogElement} dialog */
function actions({ id, filename, format, hash }, dialog) {
  async function remove() {
    const text = `“${id}” goes to the trash, where it keeps its labels and metadata for 30 days.`;
    if (!(await ask({ title: "Delete this picture?", text, action: "Delete", danger: true }))) return;
    await perform(async (change) => {
      if ((await record(id)).hash !== hash) return `“${id}” has been replaced meanwhile, so nothing was deleted.`;
      await change.write("DELETE", `${imagePath(id)}?trash=true`);
      dialog.close();
      if (currentAddress().id === id) replace({});
      return `Moved ${id} to the trash.`;
    });
  }
  // The extension is the true one, so that a saved file never runs as something else.
  const stem = (filename ?? id).replace(/^.*[/\\]|\.[^./\\]*$/g, "");
  const download = () => save(`${imagePath(id)}/file`, `${stem}.${format}`);
  return h(
    "div",
    { class: "row actions" },
    h("a", { class: "button primary", href: href({ id }) }, icon("search"), "Find similar"),
    overview.stats?.matching &&
      h("a", { class: "button", href: href({ view: "copies", id }) }, icon("copies"), "Find copies"),
    overview.canWrite && button({ onclick: download }, icon("download"), "Original"),
    overview.canWrite && button({ class: "quiet destroy", onclick: once(remove) }, icon("trash"), "Delete"),
  );
}

/** @param {ImageRecord} image */
function viewer({ id, width, height }) {
  const picture = h("img", { alt: id });
  const regions = h("img", { alt: "Its regions, each in its mean colour", class: "regions", hidden: true });
  // The regions are found on a squeezed copy, and are stretched back here.
  regions.style.setProperty("--ratio", String(width / height));
  load(picture, thumbnailPath(id), Math.min(innerWidth, 900));
  function onchange() {
    regions.hidden = !regions.hidden;
    if (!regions.src) load(regions, `${imagePath(id)}/regions`);
  }
  return h(
    "div",
    { class: "stack" },
    h("div", { class: "viewer" }, picture, regions),
    checkbox("Show regions", { onchange }),
  );
}

/** @param {ImageRecord} image @param {Edit} edit */
function labelSections({ id, labels, predicted, rejected, suggested_labels: suggested = [] }, edit) {
  /** @param {"add" | "remove" | "unreject"} verb @param {string} label @param {string} report */
  const annotate = (verb, label, report) =>
    edit((change) => change.annotate({ ids: [id], [verb]: [label] }).then(() => report));
  const give = (/** @type {string} */ label) => annotate("add", label, `Labelled it “${label}”.`);
  /** @param {string} name @param {import("./icons.js").IconName} picture @param {() => unknown} act */
  const small = (name, picture, act) =>
    overview.canWrite && button({ "aria-label": name, title: name, onclick: once(act) }, icon(picture));

  const held = labels.map((label) =>
    h(
      "span",
      { class: "chip" },
      h("a", { href: href({ in: label }) }, label),
      predicted.includes(label) && [h("i", {}, "predicted"), small(`Confirm label ${label}`, "yes", () => give(label))],
      small(`Remove label ${label}`, "no", () => annotate("remove", label, `Took “${label}” from it.`)),
    ),
  );
  const offered = (overview.canWrite ? suggested : []).map(({ label, confidence }) =>
    button(
      { class: "chip offered", title: "Suggested by similar pictures", onclick: once(() => give(label)) },
      icon("add"),
      h("span", { class: "unseen" }, "Add "),
      `${label} · ${percent(confidence)}`,
    ),
  );
  const barred = rejected.map((label) =>
    h(
      "span",
      { class: "chip rejected" },
      label,
      small(`Allow ${label} again`, "no", () => annotate("unreject", label, `“${label}” may be suggested again.`)),
    ),
  );
  const chips = [...held, ...offered];
  return [
    section("Labels", [
      chips.length > 0 ? h("div", { class: "row" }, chips) : h("p", { class: "muted" }, "None yet"),
      overview.canWrite && labelForm("Add a label", give, { "data-focus": "label" }).element,
    ]),
    barred.length > 0 && section("Rejected, and never suggested", [h("div", { class: "row" }, barred)]),
  ];
}

/** @param {ImageRecord} image */
function fileFacts({ filename, format, width, height, size, exif = {} }) {
  const all = {
    Name: filename,
    Pixels: `${width} × ${height}`,
    Format: format.toUpperCase(),
    Size: bytes(size),
    Taken: exif.taken?.replace("T", " "),
    Camera: exif.camera,
    Lens: exif.lens,
    Rating: exif.rating,
    Keywords: exif.keywords?.join(", "),
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value != null));
}

/** @param {Record<string, unknown>} values */
function facts(values) {
  const rows = Object.entries(values).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, asTyped(value))]);
  return [rows.length ? h("dl", { class: "facts" }, rows) : h("p", { class: "muted" }, "None")];
}

/** @param {string} title @param {import("./dom.js").Child[]} content */
const section = (title, content) => h("div", { class: "stack tight" }, h("h3", {}, title), content);
