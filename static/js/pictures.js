// Shows the server's pictures. An <img> cannot send a key, so with one they are fetched and shown as blobs.

import { download, imagePath } from "./api.js";
import { BASE } from "./collection.js";
import { h } from "./dom.js";
import { currentKey } from "./key.js";

/** The server keeps this size ready and makes others from the original. */
const STORED_SIDE = 384;
const LARGEST_SIDE = 6 * STORED_SIDE;
/** A picture fills its frame if that cuts off no more than this share of it. */
const LARGEST_CUT = 0.25;

/** @type {WeakMap<Element, string>} */
const waiting = new WeakMap();

const approaching = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting, boundingClientRect: frame } of entries) {
      if (!isIntersecting) continue;
      approaching.unobserve(target);
      const image = /** @type {HTMLImageElement} */ (target);
      image.addEventListener("load", () => {
        const ratio = image.naturalWidth / image.naturalHeight / (frame.width / frame.height);
        image.classList.toggle("fills", Math.min(ratio, 1 / ratio) >= 1 - LARGEST_CUT);
      });
      load(image, thumbnailPath(waiting.get(image) ?? "", Math.max(frame.width, frame.height)));
    }
  },
  { rootMargin: "400px" },
);

/** Sizes come in steps, so that the browser's cache is of use. @param {string} id @param {number} cssPixels */
export function thumbnailPath(id, cssPixels) {
  const side = Math.min(Math.ceil((cssPixels * devicePixelRatio) / STORED_SIDE - 0.15) * STORED_SIDE, LARGEST_SIDE);
  return `${imagePath(id)}/thumbnail${side > STORED_SIDE ? `?size=${side}` : ""}`;
}

/** Loads when it comes into view, at the size that the style sheet gives it. @param {string} id */
export function thumbnail(id) {
  const image = h("img", { class: "thumbnail", alt: "", draggable: "false" });
  waiting.set(image, id);
  approaching.observe(image);
  return image;
}

/** Resolves to whether the picture could be shown. @param {HTMLImageElement} image @param {string | Blob} source */
export async function load(image, source) {
  let url = "";
  try {
    const content = typeof source === "string" && currentKey() ? await download(source) : source;
    image.src = url = typeof content === "string" ? BASE + content : URL.createObjectURL(content);
    await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject }));
    image.classList.add("loaded");
    return true;
  } catch {
    return false;
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** @param {string} path @param {string} name */
export async function save(path, name) {
  const url = URL.createObjectURL(await download(path));
  h("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
