// Deciding on files whose names are taken, with both pictures in view.

import { openDialog } from "./dialogs.js";
import { button, h, once } from "./dom.js";
import { thumbnail, thumbnailPath } from "./pictures.js";
import { count } from "./words.js";

/** @typedef {import("./uploads.js").Upload} Upload @typedef {import("./uploads.js").Decision} Decision */

/** @type {[Decision, string, string][]} */
const CHOICES = [
  ["keep both", "Keep both", "Keep both for all"],
  ["replace", "Replace", "Replace all"],
  ["skip", "Skip", "Skip all"],
];

/** A row stays where it is once decided, so that no other slides under the pointer. @param {Upload[]} uploads @param {(uploads: Upload[], decision: Decision) => void} decide */
export function showClashes(uploads, decide) {
  const open = new Set(uploads);

  /** @param {Upload[]} chosen @param {Decision} decision */
  function choose(chosen, decision) {
    decide(
      chosen.filter((upload) => open.delete(upload)),
      decision,
    );
    if (open.size === 0) dialog.close();
  }

  /** @param {string} name @param {import("./pictures.js").Source} source */
  const figure = (name, source) =>
    h("figure", {}, h("div", { class: "frame" }, thumbnail(source)), h("figcaption", { class: "muted" }, name));

  const rows = uploads.map((upload) => {
    const buttons = CHOICES.map(([decision, name]) => {
      function onclick() {
        for (const other of buttons) other.ariaDisabled = "true";
        if (open.has(upload)) own.classList.add("chosen");
        choose([upload], decision);
      }
      const own = button({ "aria-label": `${name}: ${upload.path}`, onclick: once(onclick) }, name);
      return own;
    });
    return h(
      "li",
      { class: "clash" },
      h("strong", {}, upload.path),
      figure("In the library", thumbnailPath(upload.path)),
      figure("New", upload.file ?? ""),
      h("div", { class: "row" }, buttons),
    );
  });
  const forAll = CHOICES.map(([decision, , name]) => button({ onclick: once(() => choose(uploads, decision)) }, name));
  const dialog = openDialog(
    `${count(uploads.length, "name")} taken`,
    "wide",
    h("p", { class: "muted" }, "Keeping both adds a number to the new name. A replaced picture goes to the trash."),
    uploads.length > 1 && h("div", { class: "row for-all" }, forAll),
    h("ul", { class: "stack" }, rows),
  );
}
