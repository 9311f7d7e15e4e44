// The subject of a search, as it stands beside the hits.

import { go, href } from "../address.js";
import { cropper } from "../crop.js";
import { showDetails } from "../details.js";
import { button, h } from "../dom.js";
import { icon } from "../icons.js";
import { overview } from "../overview.js";
import { load, thumbnailPath } from "../pictures.js";
import { queryPicture } from "../query-pictures.js";
import { cropOf } from "../searching.js";

/** @typedef {import("../address.js").Address} Address */

const PANEL_PIXELS = 300;

/** @type {{name: string, image: Promise<HTMLImageElement | undefined>} | undefined} */
let latest;

/** Loaded once for all of a search's pages. @param {string} name @param {string | Blob} source */
function preview(name, source) {
  if (latest?.name !== name) {
    const image = h("img", { alt: "The query", draggable: "false" });
    latest = { name, image: load(image, source).then((isShown) => (isShown ? image : undefined)) };
  }
  return latest.image;
}

/** @param {import("../icons.js").IconName} picture @param {string} text */
export const wordCard = (picture, text) => h("div", { class: "word-card" }, icon(picture), h("p", {}, text));

/**
 * Loads what the subject needs. `draw` takes the picture from the view on show, so it is called last.
 * @param {Address} address @returns {Promise<{title: string, draw: () => HTMLElement}>}
 */
export async function subject(address) {
  const { id, picture, label, text = "" } = address;
  /** @param {...import("../dom.js").Child} parts */
  const panel = (...parts) => h("div", { class: "stack tight subject" }, parts);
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
  const image = await preview(href({ id, picture }), file ?? thumbnailPath(id ?? "", PANEL_PIXELS));
  const title = `Like ${id ?? file?.name}`;
  if (!image)
    return {
      title,
      draw: () =>
        panel(
          wordCard("picture", "No preview"),
          h("p", { class: "muted" }, "This browser cannot show the picture; the search still uses it."),
        ),
    };

  const cropTo = (/** @type {string | undefined} */ crop) => go({ ...address, crop, page: undefined });
  const draw = () => {
    const stage = cropper(image, cropOf(address), cropTo);
    stage.style.setProperty("--ratio", String(image.naturalWidth / image.naturalHeight));
    return panel(
      h("div", { class: "crop-frame" }, stage),
      h(
        "div",
        { class: "row apart under-crop" },
        address.crop
          ? button({ class: "quiet", onclick: () => cropTo(undefined) }, icon("no"), "Clear crop")
          : h("span", { class: "muted" }, "Drag a box to crop"),
        id &&
          button(
            {
              class: "quiet square",
              "aria-label": "Details of the query",
              title: "Details",
              "data-focus": "details",
              onclick: () => showDetails(id),
            },
            icon("info"),
          ),
      ),
    );
  };
  return { title, draw };
}
