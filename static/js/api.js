// Calls to the HTTP API, and the shapes of its answers.

import { BASE } from "./collection.js";
import { askForKey, currentKey } from "./key.js";
import { parseJson } from "./values.js";
import { sentence } from "./words.js";

/**
 * @typedef {{id: string, labels: string[], distance?: number, duplicate?: boolean}} Picture
 * @typedef {Picture & {metadata: Record<string, unknown>, filename: string | null, format: string, width: number,
 *   height: number, size: number, hash: string, predicted: string[], rejected: string[], thumbnail: string,
 *   exif?: {taken?: string, camera?: string, lens?: string, rating?: number, keywords?: string[]},
 *   suggested_labels?: {label: string, confidence: number}[]}} ImageRecord
 * @typedef {{search_id: string, page: number, descriptor: string, hits: Picture[], next: string | null,
 *   stats: {images: number, search_ms: number}}} Page
 * @typedef {{images: number, pending: number,
 *   work: {imports: number, refits: number, recomputing: number, comparing: number},
 *   descriptors: {name: string}[], model: {text: boolean} | null, limits: {max_bytes: number}, matching: boolean, default_descriptor: string,
 *   watched_folder: string | null, read_only: boolean}} Stats
 * @typedef {{label: string, count: number}} LabelCount
 */

const BUSY_RETRIES = 3;

/** @type {Record<string, string | undefined>} What a person can do, where the server tells a programmer. */
const ADVICE = {
  not_a_picture: "Choose a picture, such as a JPEG, PNG or HEIC file",
  unsupported_picture: "Convert it to PNG or JPEG",
  damaged_picture: "Try a complete copy of the file",
  no_model: "Start the server with --model siglip",
};

/** A failure in words that can be shown. */
export class Problem extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** A detail gives the cause, and after a semicolon what to send instead. @param {string} code @param {string} detail */
function inPlainWords(code, detail) {
  const cause = detail.replace(/; [^;"]*(\{.*\})?$/, "");
  return [cause, ADVICE[code]].flatMap((words) => (words ? [sentence(words)] : [])).join(" ");
}

/** @param {unknown} error @param {string} code */
export const isProblem = (error, code) => error instanceof Problem && error.code === code;

/** @param {string} id */
export const imagePath = (id) => `/images/${encodeURIComponent(id)}`;

/** @param {string} label */
export const labelPath = (label) => `/labels/${encodeURIComponent(label)}`;

/** Fields as a URL or a form carries them: objects as JSON, and absent ones left out. @param {object} fields */
function asText(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}

/** @param {string} path @param {object} fields */
export const withParams = (path, fields) => `${path}?${new URLSearchParams(asText(fields))}`;

/** @param {Blob} image @param {object} fields */
export function multipart(image, fields) {
  const body = new FormData();
  for (const [name, value] of asText(fields)) body.append(name, value);
  body.append("image", image);
  return body;
}

/**
 * Asks for a key when the server wants one, and waits while it is busy.
 * @param {string} method @param {string} path @param {object} [body] A form, a file, or what to send as JSON.
 */
export async function send(method, path, body, base = BASE) {
  const isJson = body && !(body instanceof FormData || body instanceof Blob);
  for (let retries = 0; ;) {
    const key = currentKey();
    const headers = {
      ...(key && { authorization: `Bearer ${key}` }),
      ...(isJson && { "content-type": "application/json" }),
    };
    const response = await fetch(base + path, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(
      () => {
        throw new Problem("unreachable", "The server does not answer. Check that it is running.");
      },
    );
    if (response.ok) return response;
    // Every key of this collection may read its statistics, so one that may not is another collection's.
    if (response.status === 401 || (response.status === 403 && key && path === "/stats")) {
      if (key !== currentKey() || (await askForKey(key !== null))) continue;
      throw new Problem("unauthorized", "This library needs a key.");
    }
    if (response.status === 503 && retries++ < BUSY_RETRIES) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * (Number(response.headers.get("retry-after")) || 1)));
      continue;
    }
    // A proxy in between answers with pages of its own.
    const { code, detail } = await response.json().catch(() => ({}));
    throw new Problem(
      code ?? "unknown",
      inPlainWords(code, detail ?? `the server answered with status ${response.status}`),
    );
  }
}

/** @param {Response} response @returns {Promise<any>} */
export const answerOf = async (response) => (response.status === 204 ? undefined : parseJson(await response.text()));

/** @param {string} method @param {string} path @param {object} [body] */
export const call = async (method, path, body) => answerOf(await send(method, path, body));

/** @param {string} path */
export const download = async (path) => (await send("GET", path)).blob();

/** @param {string} id @returns {Promise<ImageRecord>} */
export const record = (id) => call("GET", imagePath(id));

/**
 * As `record`, for a name that may be no id at all. Macs write accents apart from their letters, and a filter, unlike a
 * route, takes only the spelling that is held. @param {string} typed @returns {Promise<ImageRecord | undefined>}
 */
export async function findRecord(typed) {
  const spellings = new Set([typed, typed.normalize("NFC"), typed.normalize("NFD")]);
  return (await records([...spellings])).at(0);
}

/** Those that are still there, in the same order. @param {string[]} ids @returns {Promise<ImageRecord[]>} */
export async function records(ids) {
  if (ids.length === 0) return [];
  /** @type {{images: ImageRecord[]}} */
  const { images } = await call("GET", withParams("/images", { limit: ids.length, filter: { id: { in: ids } } }));
  return ids.flatMap((id) => images.filter((image) => image.id === id));
}
