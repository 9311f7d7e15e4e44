// The marked pictures in small, so that no mark is out of sight and each can be taken back.

import { button, fill, h, once } from "./dom.js";
import { icon } from "./icons.js";
import { thumbnail, thumbnailPath } from "./pictures.js";
import { number } from "./words.js";

const SHOWN_AT_FIRST = 18;

/** @param {import("./marks.js").Marks} marks */
export function tray(marks) {
  const pictures = h("div", { class: "finds" });
  const more = button({ class: "quiet", onclick: () => show(Infinity) });
  /** @type {Map<string, HTMLImageElement>} */
  const made = new Map();
  let limit = SHOWN_AT_FIRST;

  /** @param {[string, boolean]} mark */
  function entry([id, verdict]) {
    const image = made.get(id) ?? thumbnail(thumbnailPath(id));
    made.set(id, image);
    const [kind, name] = [verdict ? "yes" : "no", `Take back the ${verdict ? "✓" : "✕"} on ${id}`];
    const onclick = once(() => marks.set([id], undefined));
    return button({ class: kind, "aria-label": name, title: name, onclick }, image, icon(verdict ? "yes" : "no"));
  }

  function show(most = limit) {
    limit = most;
    fill(pictures, [...marks.verdicts].reverse().slice(0, limit).map(entry));
    fill(more, `Show all ${number(marks.size)}`);
    more.hidden = marks.size <= limit;
  }
  return { elements: [pictures, more], show };
}
