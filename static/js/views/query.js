// The subject of a search, as it stands beside the hits.

import { go, href } from "../address.js";
import { isProblem } from "../api.js";
import { cropper } from "../crop.js";
import { showDetails } from "../details.js";
import { notify, openDialog } from "../dialogs.js";
import { button, h } from "../dom.js";
import { icon } from "../icons.js";
import { chooseQuery } from "../intake.js";
import { marksOfSearch } from "../linked-marks.js";
import { overview } from "../overview.js";
import { load, thumbnailPath } from "../pictures.js";
import { queryPicture } from "../query-pictures.js";
import { cropOf } from "../searching.js";
import { count } from "../words.js";

/** @typedef {import("../address.js").Address} Address @typedef {{title: string, draw: () => HTMLElement}} Subject */

const PANEL_PIXELS = 300;

/** @type {{source: import("../pictures.js").Source, image: HTMLImageElement} | undefined} */
let latest;

/** A file is sent once for all of a search's pages. A stored picture may change. @param {import("../pictures.js").Source} source */
async function preview(source) {
  if (latest?.source !== source) latest = { source, image: h("img", { alt: "The query", draggable: "false" }) };
  const { image } = latest;
  const isKnown = source instanceof Blob && image.classList.contains("loaded");
  return { image, problem: isKnown ? undefined : await load(image, source, PANEL_PIXELS) };
}

/** @param {import("../icons.js").IconName} picture @param {string} text */
export const wordCard = (picture, text) => h("div", { class: "word-card" }, icon(picture), h("p", {}, text));

/** @param {...import("../dom.js").Child} parts */
const panel = (...parts) => h("div", { class: "stack tight subject" }, parts);

/** @returns {Subject} */
export function missingSubject() {
  const words = "A link does not carry its sender’s picture, so these hits follow the marks alone.";
  const choose = button({ onclick: chooseQuery }, "Choose the picture");
  return {
    title: "Like the marked pictures",
    draw: () => panel(wordCard("picture", "No picture"), h("p", { class: "muted" }, words), choose),
  };
}

/** Marks that were made for one object would go on finding it, so each crop has its own. @param {Address} address @param {string} [crop] */
function cropTo(address, crop) {
  const cropped = { ...address, crop, page: undefined };
  const [old, fresh] = [marksOfSearch(address), marksOfSearch(cropped)];
  go(cropped, { rounds: 0 });
  if (old.size === 0 || old === fresh) return;
  const run = () => {
    fresh.adopt(old.steps);
    notify("Refine to use them.");
  };
  notify(`This crop starts afresh. The one before keeps its ${count(old.size, "mark")}.`, "done", {
    name: "Use them here",
    run,
  });
}

/** @param {Address} address @param {import("../pictures.js").Source} source */
async function cropInLarge(address, source) {
  const image = h("img", { alt: "The query", draggable: "false" });
  const problem = await load(image, source, Math.min(innerWidth, 1100));
  if (problem) throw problem;
  const stage = cropper(image, cropOf(address), (crop) => {
    dialog.close();
    cropTo(address, crop);
  });
  const dialog = openDialog("Drag a box to crop", "wide cropping", stage);
}

/**
 * Loads what the subject needs. `draw` takes the picture from the view on show, so it is called last.
 * @param {Address} address @returns {Promise<Subject>}
 */
export async function subject(address) {
  const { id, picture, label, text = "", crop } = address;
  if (label) {
    const review = h("a", { href: href({ suggest: label }) }, "Review suggestions");
    const asWords = overview.stats?.model?.text && h("a", { href: href({ text: label }) }, "Search as words");
    return {
      title: `“${label}” and the like`,
      draw: () => panel(wordCard("label", label), h("div", { class: "row apart" }, review, asWords)),
    };
  }
  if (!id && !picture) return { title: `Pictures of “${text}”`, draw: () => panel(wordCard("search", text)) };

  const file = picture ? await queryPicture(picture) : undefined;
  const source = file ?? thumbnailPath(id ?? "");
  const { image, problem } = await preview(source);
  const title = `Like ${id ?? file?.name}`;
  if (problem) {
    const words = isProblem(problem, "not_found") ? "This picture is no longer in the library." : problem.message;
    return { title, draw: () => panel(wordCard("picture", "No picture"), h("p", { class: "muted" }, words)) };
  }

  /** @param {string} name @param {import("../icons.js").IconName} picture @param {() => unknown} onclick */
  const tool = (name, picture, onclick) =>
    button({ class: "quiet square", "aria-label": name, title: name, "data-focus": picture, onclick }, icon(picture));
  const copies = { class: "button quiet square", href: href({ view: "copies", id, picture, crop }) };
  const draw = () =>
    panel(
      cropper(image, cropOf(address), (crop) => cropTo(address, crop)),
      h(
        "div",
        { class: "row under-crop" },
        crop
          ? button({ class: "quiet", onclick: () => cropTo(address) }, icon("no"), "Clear crop")
          : h("span", { class: "muted" }, "Drag to crop"),
        tool("Crop in a larger view", "enlarge", () => cropInLarge(address, source)),
        overview.stats?.matching &&
          h("a", { ...copies, "aria-label": "Find copies", title: "Find copies" }, icon("copies")),
        id && tool("Details of the query", "info", () => showDetails(id)),
      ),
    );
  return { title, draw };
}
