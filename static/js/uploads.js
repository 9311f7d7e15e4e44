// Adds files to the library, a few at a time, with a panel for progress and failures.

import { Problem, call, isProblem, multipart } from "./api.js";
import { showChanges } from "./controls.js";
import { button, fill, h } from "./dom.js";
import { overview } from "./overview.js";
import { forgetThumbnail } from "./tiles.js";
import { bytes, count, number } from "./words.js";

/** @typedef {{file: File, path: string}} Found A file, and its path from the folder that was given. */
/** @typedef {Found & {labels: string[], onConflict?: "replace" | "keep both"}} Upload */

const AT_ONCE = 4;

export const uploadOptions = { labelByFolder: false };

/** @type {Batch | undefined} */
let batch;

/** @param {Found[]} files */
export function addFiles(files) {
  const folderOf = (/** @type {string} */ path) => (uploadOptions.labelByFolder ? path.split("/").slice(-2, -1) : []);
  if (!batch?.isWanted) {
    batch?.panel.remove();
    batch = new Batch();
  }
  batch.add(files.map((found) => ({ ...found, labels: folderOf(found.path) })));
}

/** @param {Upload} upload @returns {Promise<string>} The outcome. */
async function send({ file, path, labels, onConflict }) {
  const limit = overview.stats?.limits.max_bytes ?? Infinity;
  if (file.size > limit)
    throw new Problem("too_large", `It has ${bytes(file.size)}, and the server takes up to ${bytes(limit)}.`);
  // Without an id, the server makes one from the bytes.
  const fields = { id: onConflict === "keep both" ? undefined : path, labels, replace: onConflict === "replace" };
  const { id, status } = (await call("POST", "/upload?trash=true", multipart(file, fields))).images[0];
  if (status === "replaced") forgetThumbnail(id);
  return status;
}

class Batch {
  /** @type {Upload[]} */
  #queue = [];
  #running = 0;
  #tally = { added: 0, "already there": 0, failed: 0, "not sent": 0 };
  #title = h("h2");
  #summary = h("p", { class: "muted" });
  #progress = h("progress", { "aria-label": "Progress" });
  #failures = h("ul", { class: "failures", tabindex: 0, "aria-label": "Failures" });
  #end = button({ onclick: () => (this.#running ? this.#stop() : this.panel.remove()) });
  #status = h("div", { role: "status" }, this.#title, this.#summary);
  panel = h(
    "section",
    { class: "uploads stack tight", "aria-label": "Uploads" },
    h("div", { class: "row apart" }, this.#status, this.#end),
    this.#progress,
    this.#failures,
  );

  /** Whether it still has work to do or failures to show. */
  get isWanted() {
    return this.panel.isConnected && this.#running + this.#tally.failed > 0;
  }

  /** @param {Upload[]} uploads */
  add(uploads) {
    this.#queue = uploads.toReversed().concat(this.#queue);
    if (!this.panel.isConnected) document.body.append(this.panel);
    while (this.#running < AT_ONCE && this.#queue.length > 0) this.#work();
    this.#show();
  }

  #stop() {
    this.#tally["not sent"] += this.#queue.splice(0).length;
  }

  async #work() {
    this.#running++;
    for (let upload; (upload = this.#queue.pop()); this.#show()) {
      try {
        this.#tally[(await send(upload)) === "unchanged" ? "already there" : "added"]++;
      } catch (error) {
        this.#fail(upload, /** @type {Error} */ (error));
      }
    }
    this.#running--;
    this.#show();
    if (this.#running === 0) await showChanges();
  }

  /** @param {Upload} upload @param {Error} error */
  #fail(upload, error) {
    /** @param {string} name @param {Upload["onConflict"]} [onConflict] */
    const retry = (name, onConflict) => {
      const onclick = () => {
        item.remove();
        this.#tally.failed--;
        this.add([{ ...upload, onConflict }]);
        this.#end.focus();
      };
      return button({ onclick }, name);
    };
    const isConflict = isProblem(error, "conflict");
    const mayPass = ["unreachable", "busy", "unavailable", "timeout", "disk_full", "unauthorized"].some((code) =>
      isProblem(error, code),
    );
    const ways = isConflict
      ? [retry("Keep both", "keep both"), retry("Replace", "replace")]
      : [mayPass && retry("Try again")];
    const reason = isConflict ? "The library has another picture of this name." : error.message;
    const item = h(
      "li",
      {},
      h("strong", {}, upload.path),
      h("p", { class: "muted" }, reason),
      h("div", { class: "row" }, ways),
    );
    this.#failures.append(item);
    this.#tally.failed++;
  }

  #show() {
    const counts = Object.entries(this.#tally).filter(([, amount]) => amount > 0);
    const done = counts.reduce((sum, [, amount]) => sum + amount, 0);
    const total = done + this.#running + this.#queue.length;
    this.#status.ariaBusy = String(this.#running > 0);
    fill(this.#title, this.#running ? `Adding ${count(total)}…` : `Added ${count(this.#tally.added)}`);
    fill(this.#summary, counts.map(([outcome, amount]) => `${number(amount)} ${outcome}`).join(" · ") || "Starting");
    fill(this.#end, this.#running ? "Stop" : "Close");
    Object.assign(this.#progress, { max: total, value: done });
    onbeforeunload = this.#running ? (event) => event.preventDefault() : null;
  }
}
