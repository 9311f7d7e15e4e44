// Adds files to the library, a few at a time, with a panel for progress and failures.

import { Problem, isProblem, multipart } from "./api.js";
import { Change, showChanges } from "./changes.js";
import { showClashes } from "./clashes.js";
import { notify } from "./dialogs.js";
import { button, fill, h, once } from "./dom.js";
import { overview } from "./overview.js";
import { bytes, count, number, numbered } from "./words.js";

/**
 * @typedef {{file?: File, path: string}} Found A path from the folder that was given, and its file if that can be opened.
 * @typedef {"replace" | "keep both" | "skip"} Decision
 * @typedef {Found & {labels: string[], decision?: Decision}} Upload
 * @typedef {"added" | "replaced" | "already there" | "skipped" | "not sent" | "failed" | "with a taken name"} Outcome
 * @typedef {{upload: Upload, outcome: Outcome, reason?: string}} Result
 */

const AT_ONCE = 4;
const FAILURES_SHOWN = 200;
/** These are no fault of one file, so all wait until it is over. */
const OUTAGES = ["unreachable", "busy", "unavailable", "timeout", "disk_full", "unauthorized", "unknown"];

export const uploadOptions = { labelByFolder: false };

/** @type {Batch | undefined} */
let batch;

/** @param {Found[]} files @param {string} note What was left out. */
export function addFiles(files, note) {
  const folderOf = (/** @type {string} */ path) => (uploadOptions.labelByFolder ? path.split("/").slice(-2, -1) : []);
  if (!batch?.isWanted) {
    batch?.panel.remove();
    batch = new Batch();
  }
  fill(batch.note, note);
  batch.add(files.map((found) => ({ ...found, labels: folderOf(found.path) })));
}

/** Reads it first, since a failed request does not tell whether the file or the server is at fault. @param {File} [file] */
async function contentOf(file) {
  const limit = overview.stats?.limits.max_bytes ?? Infinity;
  if (file && file.size > limit)
    throw new Problem("too_large", `It has ${bytes(file.size)}, and the server takes up to ${bytes(limit)}.`);
  const content = await file?.arrayBuffer().catch(() => {});
  if (!file || !content)
    throw new Problem("unreadable", "The browser cannot read it. It may be locked, or have moved.");
  return new File([content], file.name);
}

/** @param {Upload} upload @param {Change} change @returns {Promise<Outcome>} */
async function send({ file, path, labels, decision }, change) {
  if (decision === "skip") return "skipped";
  const content = await contentOf(file);
  for (let copy = 1; ; copy++) {
    const fields = { id: numbered(path, copy), labels, replace: decision === "replace", trash: true };
    try {
      const { status } = (await change.write("POST", "/upload", multipart(content, fields))).images[0];
      return status === "unchanged" ? "already there" : status === "replaced" ? status : "added";
    } catch (error) {
      if (!isProblem(error, "conflict")) throw error;
      if (decision !== "keep both") return "with a taken name";
    }
  }
}

/** Two files may have one name. @param {Found} found */
const identity = ({ path, file }) => JSON.stringify([path, file?.size, file?.lastModified]);

class Batch {
  /** @type {Map<string, Upload>} */
  #queue = new Map();
  /** @type {Map<string, Result>} A file that comes again takes the place of its earlier try. */
  #results = new Map();
  /** @type {Map<string, Outcome>} Undo takes these back, so they do not count as already there if they come again. */
  #stored = new Map();
  #running = 0;
  #outage = "";
  #change = new Change();
  #frame = 0;
  #title = h("h2");
  #summary = h("p", { class: "muted" });
  #progress = h("progress", { "aria-label": "Progress" });
  #failures = h("ul", { class: "failures", tabindex: 0, "aria-label": "Failures" });
  #end = button({ onclick: () => (this.#running + this.#queue.size > 0 ? this.#stop() : this.panel.remove()) });
  #retry = button({ class: "primary", onclick: () => this.add([]) }, "Try again");
  #decide = button({ class: "primary", onclick: () => this.#showClashes() }, "Decide on taken names");
  #undo = button({ onclick: once(() => this.#takeBack()) }, "Undo");
  #status = h("div", { role: "status" }, this.#title, this.#summary);
  note = h("p", { class: "muted" });
  panel = h(
    "section",
    { class: "uploads stack tight", "aria-label": "Uploads" },
    h("div", { class: "row apart" }, this.#status, this.#end),
    this.#progress,
    this.note,
    this.#failures,
    h("div", { class: "row" }, this.#retry, this.#decide, this.#undo),
  );

  /** Whether it still has work to do or questions to ask. */
  get isWanted() {
    return this.panel.isConnected && this.#running + this.#queue.size + this.#with("with a taken name").length > 0;
  }

  /** @param {Upload[]} uploads */
  add(uploads) {
    this.#outage = "";
    for (const upload of uploads) {
      this.#results.delete(identity(upload));
      this.#queue.set(identity(upload), upload);
    }
    if (!this.panel.isConnected) document.body.append(this.panel);
    while (this.#running < AT_ONCE && this.#queue.size > 0) this.#work();
    this.#show();
  }

  /** @param {Outcome} wanted */
  #with(wanted) {
    return [...this.#results.values()].filter(({ outcome }) => outcome === wanted);
  }

  #stop() {
    for (const [key, upload] of this.#queue) this.#results.set(key, { upload, outcome: "not sent" });
    this.#queue.clear();
    this.#outage = "";
    this.#show();
  }

  #showClashes() {
    const clashes = this.#with("with a taken name").map(({ upload }) => upload);
    showClashes(clashes, (uploads, decision) => this.add(uploads.map((upload) => ({ ...upload, decision }))));
  }

  async #takeBack() {
    notify(await this.#change.undo());
    this.panel.remove();
    await showChanges();
  }

  async #work() {
    this.#running++;
    for (const [key, upload] of this.#queue) {
      if (this.#outage) break;
      this.#queue.delete(key);
      try {
        const outcome = await send(upload, this.#change);
        if (outcome === "added" || outcome === "replaced") this.#stored.set(key, outcome);
        const earlier = outcome === "already there" && this.#stored.get(key);
        this.#results.set(key, { upload, outcome: earlier || outcome });
      } catch (error) {
        const reason = /** @type {Error} */ (error).message;
        const isOutage = OUTAGES.some((code) => isProblem(error, code));
        if (isOutage) this.#queue.set(key, upload);
        else this.#results.set(key, { upload, outcome: "failed", reason });
        if (isOutage) this.#outage = reason;
      }
      if (!this.#frame) this.#frame = requestAnimationFrame(() => this.#show());
    }
    this.#running--;
    this.#show();
    if (this.#running === 0 && !this.#outage) await showChanges();
  }

  #show() {
    this.#frame = 0;
    const byOutcome = Object.entries(Object.groupBy(this.#results.values(), ({ outcome }) => outcome));
    const summary = byOutcome.map(([outcome, results]) => `${number(results.length)} ${outcome}`).join(" · ");
    const left = this.#running + this.#queue.size;
    const total = this.#results.size + left;
    const added = this.#with("added").length + this.#with("replaced").length;
    const isWaiting = !!this.#outage && this.#running === 0;
    this.#status.ariaBusy = String(this.#running > 0);
    const ending = added ? `Added ${count(added)}` : "Nothing added";
    this.panel.classList.toggle("waiting", isWaiting);
    fill(this.#title, isWaiting ? `${count(left)} waiting` : left ? `Adding ${count(total)}…` : ending);
    fill(this.#summary, isWaiting ? this.#outage : summary || "Starting");
    fill(this.#end, left ? "Stop" : "Close");
    const failure = (/** @type {Result} */ { upload, reason }) =>
      h("li", {}, h("strong", {}, upload.path), h("p", { class: "muted" }, reason));
    fill(this.#failures, this.#with("failed").slice(0, FAILURES_SHOWN).map(failure));
    this.#retry.hidden = !isWaiting;
    this.#decide.hidden = this.#with("with a taken name").length === 0;
    this.#undo.hidden = left > 0 || this.#change.ids.length === 0;
    Object.assign(this.#progress, { max: total, value: this.#results.size });
    onbeforeunload = left ? (event) => event.preventDefault() : null;
  }
}
