// What is known of the library as a whole, kept fresh while the tab is in view.

import { Problem, call } from "./api.js";

const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 8000;

/** What a label's spellings have in common. @param {string} label */
export const labelKey = (label) => label.trim().replace(/\s+/g, " ").normalize().toLowerCase();

/** Sends `change` after each refresh. */
class Overview extends EventTarget {
  /** @type {import("./api.js").Stats | undefined} */
  stats;
  /** @type {import("./api.js").LabelCount[]} */
  labels = [];
  #timer = 0;

  get canWrite() {
    return this.stats?.read_only === false;
  }

  get isEmpty() {
    return this.stats?.images === 0;
  }

  /** A label in use, in any of its spellings. @param {string} typed */
  find(typed) {
    return this.labels.find(({ label }) => labelKey(label) === labelKey(typed));
  }

  async refresh() {
    [this.stats, { labels: this.labels }] = await Promise.all([call("GET", "/stats"), call("GET", "/labels")]);
    this.dispatchEvent(new Event("change"));
    this.#schedule();
  }

  #schedule() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), this.stats?.pending || this.isEmpty ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  async #poll() {
    if (document.hidden) return this.#schedule();
    // Nobody asked for this request, so its failure is left for their next one to report.
    await this.refresh().catch((error) => {
      if (!(error instanceof Problem)) throw error;
      if (error.code !== "unauthorized") this.#schedule();
    });
  }
}

export const overview = new Overview();
