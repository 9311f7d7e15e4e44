// The query's picture, with a box to drag on it. Boxes are [left, top, width, height] in fractions of the picture.

import { h } from "./dom.js";

const SMALLEST = 0.04;
const STEP = 0.05;
const CORNERS = [
  [0, 0],
  [1, 0],
  [0, 1],
  [1, 1],
];
const FIRST_BOX = [0.25, 0.25, 0.5, 0.5];
/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number[]} box @param {number} dx @param {number} dy */
function moved([left, top, width, height], dx, dy) {
  return [clamp(left + dx, 0, 1 - width), clamp(top + dy, 0, 1 - height), width, height];
}

/** @param {number[]} box @param {number} dx @param {number} dy */
function resized([left, top, width, height], dx, dy) {
  return [left, top, clamp(width + dx, SMALLEST, 1 - left), clamp(height + dy, SMALLEST, 1 - top)];
}

/** @param {HTMLImageElement} image @param {number[] | undefined} applied @param {(crop: string) => void} apply */
export function cropper(image, applied, apply) {
  const handles = CORNERS.map(([x, y]) =>
    h("span", { class: `handle ${x ? "east" : "west"} ${y ? "south" : "north"}` }),
  );
  const outline = h("div", { class: "crop-box" }, handles);
  // The shade ends with the picture, while a handle at its edge reaches beyond.
  const shade = h("div", { class: "crop-shade" });
  const name = "Crop the query: arrows move the box, Shift and arrows resize it, Enter searches";
  const stage = h(
    "div",
    { class: "crop", tabindex: 0, role: "application", "aria-label": name, "data-focus": "crop" },
    h("div", { class: "crop-picture" }, image, shade),
    outline,
  );
  let box = applied;

  /** @param {number[] | undefined} next */
  function show(next) {
    box = next;
    const [left, top, width, height] = (box ?? FIRST_BOX).map((fraction) => `${fraction * 100}%`);
    for (const layer of [shade, outline]) {
      layer.hidden = !box;
      Object.assign(layer.style, { left, top, width, height });
    }
  }

  function finish() {
    if (!box || box === applied || Math.min(box[2], box[3]) < SMALLEST) return show(applied);
    // Rounding down keeps the box inside the picture.
    apply(box.map((fraction) => Math.floor(fraction * 1000 + 1e-6) / 1000).join(","));
  }

  /** @param {PointerEvent} event */
  function point({ clientX, clientY }) {
    const { left, top, width, height } = stage.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  }

  stage.onpointerdown = (down) => {
    if (down.button !== 0) return;
    // A handle draws the box anew from the opposite corner.
    const corner = CORNERS[handles.findIndex((handle) => handle === down.target)];
    const [x0, y0] =
      corner && box ? [box[0] + (1 - corner[0]) * box[2], box[1] + (1 - corner[1]) * box[3]] : point(down);
    const held = down.target === outline && box;
    stage.setPointerCapture(down.pointerId);
    stage.onpointermove = (move) => {
      const [x, y] = point(move);
      show(held ? moved(held, x - x0, y - y0) : [Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)]);
    };
  };
  stage.addEventListener("lostpointercapture", () => {
    stage.onpointermove = null;
    finish();
  });
  stage.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (arrow) show(box ? (event.shiftKey ? resized : moved)(box, arrow[0], arrow[1]) : FIRST_BOX);
    else if (event.key === "Enter") finish();
    else if (event.key === "Escape" && box !== applied) show(applied);
    else return;
    event.preventDefault();
  };
  show(applied);
  stage.style.setProperty("--ratio", String(image.naturalWidth / image.naturalHeight));
  return h("div", { class: "crop-frame" }, stage);
}
