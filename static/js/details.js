// One picture, large, with all that is known of it.

import { currentAddress, href, replace } from "./address.js";
import { annotate, call, imagePath, record } from "./api.js";
import { labelForm, showChanges } from "./controls.js";
import { ask, notify, openDialog } from "./dialogs.js";
import { button, checkbox, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { dropMark } from "./marks.js";
import { overview } from "./overview.js";
import { load, save, thumbnailPath } from "./pictures.js";
import { bytes } from "./words.js";

/** @typedef {import("./api.js").ImageRecord} ImageRecord */

/** @param {string} id */
export async function showDetails(id) {
  const image = await record(id);
  if (document.querySelector("dialog.details")) return;
  let hasChanged = false;

  async function remove() {
    const text = `“${id}” goes to the trash, where it keeps its labels and metadata for 30 days.`;
    if (!(await ask({ title: "Delete this picture?", text, action: "Delete", danger: true }))) return;
    await call("DELETE", `${imagePath(id)}?trash=true`);
    dropMark(id);
    hasChanged = true;
    dialog.close();
    notify(`Deleted ${id}.`);
    if (currentAddress().id === id) replace({});
  }

  // The extension is the true one, so that a saved file never runs as something else.
  const stem = (image.filename ?? id).replace(/^.*[/\\]|\.[^./\\]*$/g, "");
  const actions = h(
    "div",
    { class: "row actions" },
    h("a", { class: "button primary", href: href({ id }) }, icon("search"), "Find similar"),
    overview.canWrite &&
      button({ onclick: () => save(`${imagePath(id)}/file`, `${stem}.${image.format}`) }, icon("download"), "Original"),
    overview.canWrite && button({ class: "quiet destroy", onclick: remove }, icon("trash"), "Delete"),
  );
  const about = h(
    "div",
    { class: "stack about" },
    labelSection(image, () => (hasChanged = true)),
    factSections(image),
    actions,
  );
  const dialog = openDialog(id, "details", viewer(image), about);
  dialog.addEventListener("close", () => hasChanged && showChanges());
}

/** @param {ImageRecord} image */
function viewer({ id, width, height }) {
  const picture = h("img", { alt: id });
  const regions = h("img", { alt: "Its regions, each in its mean colour", class: "regions", hidden: true });
  // The regions are found on a squeezed copy, and are stretched back here.
  regions.style.setProperty("--ratio", String(width / height));
  load(picture, thumbnailPath(id, Math.min(innerWidth, 900)));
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

/** @param {ImageRecord} first @param {() => void} onchange */
function labelSection(first, onchange) {
  const chips = h("div", { class: "row" });
  const adder = labelForm("Add a label", (label) => change({ add: [label] })).element;

  /** @param {{add?: string[], remove?: string[]}} annotation */
  async function change(annotation) {
    await annotate({ ids: [first.id], ...annotation });
    onchange();
    const hadFocus = chips.contains(document.activeElement);
    show(await record(first.id));
    if (hadFocus) adder.querySelector("input")?.focus();
  }

  /** @param {ImageRecord} image */
  function show({ labels, suggested_labels: suggested = [] }) {
    const held = labels.map((label) => {
      const remove = button(
        { "aria-label": `Remove label ${label}`, onclick: () => change({ remove: [label] }) },
        icon("no"),
      );
      return h("span", { class: "chip" }, h("a", { href: href({ in: label }) }, label), overview.canWrite && remove);
    });
    const offered = (overview.canWrite ? suggested : []).map(({ label, confidence }) => {
      const attributes = {
        class: "chip offered",
        title: "Suggested by similar pictures",
        onclick: () => change({ add: [label] }),
      };
      return button(
        attributes,
        icon("add"),
        h("span", { class: "unseen" }, "Add "),
        `${label} · ${Math.round(confidence * 100)}%`,
      );
    });
    fill(chips, held, offered, held.length + offered.length === 0 && h("span", { class: "muted" }, "None yet"));
  }

  show(first);
  return h("div", { class: "stack tight" }, h("h3", {}, "Labels"), chips, overview.canWrite && adder);
}

/** @param {ImageRecord} image */
function factSections({ filename, format, width, height, size, metadata }) {
  /** @param {string} title @param {[string, unknown][]} facts */
  function section(title, facts) {
    const rows = facts.flatMap(([name, value]) => [
      h("dt", {}, name),
      h("dd", {}, typeof value === "string" ? value : JSON.stringify(value)),
    ]);
    return h(
      "div",
      { class: "stack tight" },
      h("h3", {}, title),
      rows.length ? h("dl", { class: "facts" }, rows) : h("p", { class: "muted" }, "None"),
    );
  }
  const file = {
    ...(filename && { Name: filename }),
    Pixels: `${width} × ${height}`,
    Format: format.toUpperCase(),
    Size: bytes(size),
  };
  return [section("Metadata", Object.entries(metadata)), section("File", Object.entries(file))];
}
