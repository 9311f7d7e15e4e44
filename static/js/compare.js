// Copies side by side, at one scale, scrolling together.

import { openDialog } from "./dialogs.js";
import { checkbox, h } from "./dom.js";
import { load, thumbnailPath } from "./pictures.js";
import { bytes } from "./words.js";

/** @typedef {import("./api.js").ImageRecord} ImageRecord */

/** @param {ImageRecord} copy */
export const sizeOf = ({ width, height, size }) => `${width} × ${height} · ${bytes(size)}`;

/** @param {ImageRecord[]} copies @param {boolean} isBestFirst */
export function compare(copies, isBestFirst) {
  const panes = copies.map(({ id }) => {
    const image = h("img", { alt: id });
    load(image, thumbnailPath(id), Infinity);
    const pane = h("div", { class: "pane", tabindex: 0, role: "group", "aria-label": id }, image);
    pane.onscroll = () => panes.forEach((other) => other.scrollTo(pane.scrollLeft, pane.scrollTop));
    return pane;
  });
  const figures = copies.map((copy, index) => {
    const best = isBestFirst && index === 0 && h("span", { class: "badge best" }, "Best");
    const words = [h("strong", {}, copy.id), best, h("span", { class: "muted" }, sizeOf(copy))];
    return h("figure", { class: "stack tight" }, panes[index], h("figcaption", { class: "row" }, words));
  });
  const all = h("div", { class: "panes full" }, figures);
  all.style.setProperty("--width", `${copies[0].width}px`);
  const onchange = () => all.classList.toggle("full");
  openDialog("Side by side", "details compare", checkbox("Full size", { checked: true, onchange }), all);
}
