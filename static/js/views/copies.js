// The copies of one picture, with the part that each shares outlined on both.

import { href } from "../address.js";
import { call, multipart } from "../api.js";
import { heading, message } from "../controls.js";
import { showDetails } from "../details.js";
import { button, h } from "../dom.js";
import { icon, shape } from "../icons.js";
import { load, thumbnailPath } from "../pictures.js";
import { queryPicture } from "../query-pictures.js";
import { cropOf } from "../searching.js";
import { count, number } from "../words.js";

/** @typedef {{id: string, kind: string, mirrored: boolean, query_corners: number[][], image_corners: number[][]}} Match */

const SHOWN = 48;
const PIXELS = 384;

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function copiesView(address, signal) {
  const { id, picture, crop } = address;
  const file = picture ? await queryPicture(picture) : undefined;
  const fields = { id, crop: cropOf(address), limit: SHOWN + 1 };
  const query = h("img");
  /** @type {[{matches: Match[], pending: number}, unknown]} */
  const [{ matches, pending }] = await Promise.all([
    call("POST", "/match", file ? multipart(file, fields) : fields),
    load(query, file ?? thumbnailPath(id ?? ""), PIXELS),
  ]);
  signal.throwIfAborted();
  const title = `Copies of ${id ?? file?.name}`;
  const found = matches.length > SHOWN ? `The best ${SHOWN} of more` : `${number(matches.length)} found`;
  const similar = h("a", { class: "button", href: href({ id, picture, crop }) }, icon("search"), "Find similar");
  const content = h(
    "div",
    { class: "work-area centred" },
    heading(title, `${found}${pending ? `, with ${count(pending)} still to check` : ""}`, similar),
    matches.length
      ? h(
          "ul",
          { class: "matches" },
          matches.slice(0, SHOWN).map((match) => pair(query, match)),
        )
      : message(
          "copies",
          pending ? "None so far" : "No copies",
          "Cropped, turned, framed and recoloured ones would show up here too.",
        ),
  );
  return { title, content };
}

/** @param {HTMLImageElement} query @param {Match} match */
function pair(query, { id, kind, mirrored, query_corners: own, image_corners: theirs }) {
  // The query's blob is gone once it has loaded, so each pair gets a drawing of it.
  const drawing = h("canvas", {
    width: query.naturalWidth,
    height: query.naturalHeight,
    role: "img",
    "aria-label": "This picture",
  });
  if (query.naturalWidth) drawing.getContext("2d")?.drawImage(query, 0, 0);
  const copy = h("img", { alt: id });
  load(copy, thumbnailPath(id), PIXELS);
  const words = `${kind === "duplicate" ? "Duplicate" : "Edited"}${mirrored ? ", mirrored" : ""}`;
  const details = button(
    { class: "quiet square", "aria-label": `Details of ${id}`, onclick: () => showDetails(id) },
    icon("info"),
  );
  return h(
    "li",
    { class: "match", "data-id": id },
    outlined(drawing, own),
    outlined(copy, theirs),
    h(
      "div",
      { class: "caption" },
      h("strong", {}, words),
      h("span", { class: "name", title: id }, h("bdi", {}, id)),
      details,
    ),
  );
}

/** @param {HTMLElement} picture @param {number[][]} corners */
function outlined(picture, corners) {
  const outline = shape("0 0 1 1", `M${corners.join(" ")}z`);
  outline.setAttribute("preserveAspectRatio", "none");
  return h("div", { class: "centre" }, h("div", { class: "outlined" }, picture, outline));
}
