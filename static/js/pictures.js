// Shows the server's pictures. They are fetched, since an <img> sends no key and never asks whether a picture has changed.

import { Problem, download, imagePath, send } from "./api.js";
import { h } from "./dom.js";

/** @typedef {string | Blob} Source An image's route, or a file that is not in the library. */

/** The server keeps this size ready and makes others from the original. */
const STORED_SIDE = 384;
const LARGEST_SIDE = 4096;
/** A picture fills its frame if that cuts off no more than this share of it. */
const LARGEST_CUT = 0.25;

/** @type {WeakMap<Element, Source>} */
const waiting = new WeakMap();

const approaching = new IntersectionObserver(
  async (entries) => {
    const near = entries.filter(({ isIntersecting }) => isIntersecting);
    await Promise.all(
      near.map(({ target, boundingClientRect }) =>
        fillFrame(/** @type {HTMLImageElement} */ (target), boundingClientRect),
      ),
    );
  },
  { rootMargin: "400px" },
);

/** @param {HTMLImageElement} image @param {DOMRect} frame */
async function fillFrame(image, { width, height }) {
  approaching.unobserve(image);
  if (await load(image, waiting.get(image) ?? "", Math.max(width, height))) return;
  const ratio = image.naturalWidth / image.naturalHeight / (width / height);
  image.classList.toggle("fills", Math.min(ratio, 1 / ratio) >= 1 - LARGEST_CUT);
}

/** @param {string} id */
export const thumbnailPath = (id) => `${imagePath(id)}/thumbnail`;

/**
 * Loads when it comes into view, at the size that the style sheet gives it.
 * @param {Source} source @param {HTMLImageElement} image One that shows the picture already, to spare a blink.
 */
export function thumbnail(source, image = h("img", { class: "thumbnail", alt: "", draggable: "false" })) {
  waiting.set(image, source);
  approaching.observe(image);
  return image;
}

/** Sizes come in steps, so that the browser's cache is of use. @param {Source} source @param {number} cssPixels */
function request(source, cssPixels) {
  const side = Math.min(Math.ceil((cssPixels * devicePixelRatio) / STORED_SIDE - 0.15) * STORED_SIDE, LARGEST_SIDE);
  const path = typeof source === "string" ? source : "/preview";
  const sized = side > STORED_SIDE ? `${path}${path.includes("?") ? "&" : "?"}size=${side}` : path;
  return typeof source === "string" ? send("GET", sized) : send("POST", sized, source);
}

/** Resolves to what went wrong, if anything did. @param {HTMLImageElement} image @param {Source} source */
export async function load(image, source, cssPixels = 0) {
  let url = "";
  try {
    const response = await request(source, cssPixels);
    const [content, version] = [await response.blob(), response.headers.get("etag") ?? undefined];
    if (version && version === image.dataset.version) return;
    image.src = url = URL.createObjectURL(content);
    await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject }));
    image.dataset.version = version ?? "";
    image.classList.add("loaded");
  } catch (error) {
    image.classList.remove("loaded");
    delete image.dataset.version;
    return error instanceof Problem ? error : new Problem("not_shown", "The picture could not be shown.");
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
