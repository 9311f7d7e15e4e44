// A grid of pictures to open and mark. Tab visits one tile, and the arrow keys move between them.

import { href } from "./address.js";
import { showDetails } from "./details.js";
import { announce } from "./dialogs.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";
import { thumbnail, thumbnailPath } from "./pictures.js";

/**
 * @typedef {import("./api.js").Picture & {note?: string}} Picture
 * @typedef {{verdict: boolean, name: string}} Choice A mark that tiles offer.
 */

const LABELS_SHOWN = 2;

/** A picture that is already on the page moves to its new tile, which spares a blink. @param {string} id */
function tileThumbnail(id) {
  const shown = document.querySelector(`.tile[data-id="${CSS.escape(id)}"] > a > img.loaded`);
  return thumbnail(thumbnailPath(id), shown instanceof HTMLImageElement ? shown : undefined);
}

/** @param {Picture} picture @param {...import("./dom.js").Child} footer */
export function tile({ id, labels, distance, duplicate, note }, ...footer) {
  const badges = labels.slice(0, LABELS_SHOWN).map((label) => h("span", { class: "badge" }, label));
  if (labels.length > LABELS_SHOWN) badges.push(h("span", { class: "badge" }, `+${labels.length - LABELS_SHOWN}`));
  if (duplicate) badges.unshift(h("span", { class: "badge copy" }, "Copy"));
  const name = `Find pictures like ${id}${labels.length ? `, labelled ${labels.join(", ")}` : ""}`;
  const details = {
    class: "quiet square",
    "aria-label": `Details of ${id}`,
    title: "Details (I)",
    onclick: () => showDetails(id),
  };
  return h(
    "li",
    { class: "tile", "data-id": id },
    h(
      "a",
      { href: href({ id }), "aria-label": name, "data-focus": `tile ${id}`, draggable: "false" },
      tileThumbnail(id),
      h("span", { class: "badges" }, badges),
      distance !== undefined && h("span", { class: "badge distance", title: "Distance" }, distance.toFixed(3)),
    ),
    note && h("span", { class: "badge note" }, note),
    h(
      "div",
      { class: "caption" },
      h("span", { class: "name", title: id }, h("bdi", {}, id)),
      button(details, icon("info")),
      footer,
    ),
  );
}

export class Grid {
  #current = 0;
  #pictures;
  #marks;
  #choices;
  #tiles;

  /** @param {Picture[]} pictures @param {import("./marks.js").Marks} marks @param {Choice[]} choices @param {string} kind */
  constructor(pictures, marks, choices, kind) {
    this.#pictures = pictures;
    this.#marks = marks;
    this.#choices = choices;
    this.#tiles = pictures.map((picture, index) => {
      const element = tile(picture, ...choices.map((choice) => this.#markButton(picture.id, choice)));
      element.addEventListener("focusin", () => this.#makeCurrent(index));
      return element;
    });
    this.element = h("ul", { class: `grid ${kind}`, "aria-label": "Pictures" }, this.#tiles);
    this.#makeCurrent(0);
  }

  /** @returns {import("./keyboard.js").Keys} */
  get keys() {
    const columns = () => getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    return {
      ArrowLeft: () => this.#move(-1),
      ArrowRight: () => this.#move(1),
      // Outside the grid these two still scroll.
      ArrowUp: () => this.#hasFocus && this.#move(-columns()),
      ArrowDown: () => this.#hasFocus && this.#move(columns()),
      y: () => this.#markCurrent(true),
      n: () => this.#markCurrent(false),
      a: () => this.markRest(true),
      x: () => this.markRest(false),
      i: () => this.#hasFocus && showDetails(this.#pictures[this.#current].id),
    };
  }

  /** Marks this page's unmarked pictures. @param {boolean} verdict */
  markRest(verdict) {
    const rest = this.#pictures.map(({ id }) => id).filter((id) => this.#marks.get(id) === undefined);
    if (this.#choices.some((choice) => choice.verdict === verdict)) this.#marks.set(rest, verdict);
  }

  showMarks() {
    this.#tiles.forEach((element, index) => {
      const verdict = this.#marks.get(this.#pictures[index].id);
      element.classList.toggle("yes", verdict === true);
      element.classList.toggle("no", verdict === false);
      element.querySelectorAll(".mark").forEach((mark, n) => {
        mark.setAttribute("aria-pressed", String(verdict === this.#choices[n].verdict));
      });
    });
  }

  get #hasFocus() {
    return this.element.contains(document.activeElement);
  }

  /** @param {string} id @param {Choice} choice */
  #markButton(id, choice) {
    const kind = choice.verdict ? "yes" : "no";
    const title = `${choice.name} (${kind[0].toUpperCase()})`;
    const onclick = () => this.#toggle(id, choice);
    return button({ class: `mark square ${kind}`, "aria-label": `${choice.name}: ${id}`, title, onclick }, icon(kind));
  }

  /** @param {string} id @param {Choice} choice */
  #toggle(id, { verdict, name }) {
    const takesBack = this.#marks.get(id) === verdict;
    this.#marks.set([id], takesBack ? undefined : verdict);
    announce(`${takesBack ? "Unmarked" : name}: ${id}`);
    return !takesBack;
  }

  /** @param {boolean} verdict */
  #markCurrent(verdict) {
    const choice = this.#choices.find((choice) => choice.verdict === verdict);
    if (!choice || this.#tiles.length === 0) return;
    this.#focus(this.#current);
    if (this.#toggle(this.#pictures[this.#current].id, choice)) this.#move(1);
  }

  /** @param {number} step */
  #move(step) {
    this.#focus(this.#current + (this.#hasFocus ? step : 0));
  }

  /** @param {number} index */
  #focus(index) {
    this.#tiles[index]?.querySelector("a")?.focus();
  }

  /** @param {number} current */
  #makeCurrent(current) {
    this.#current = current;
    this.#tiles.forEach((element, index) => {
      for (const control of element.querySelectorAll("a, button"))
        control.setAttribute("tabindex", index === current ? "0" : "-1");
    });
  }
}
