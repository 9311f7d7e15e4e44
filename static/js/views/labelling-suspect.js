// Checking the labels that seem to be wrong.

import { href } from "../address.js";
import { records } from "../api.js";
import { perform, showChangesAt } from "../changes.js";
import { mainButton, markingBar, message } from "../controls.js";
import { marksFor } from "../marks.js";
import { labelKey } from "../overview.js";
import { classesOf, predictions } from "../predictions.js";
import { Grid } from "../tiles.js";
import { count, number } from "../words.js";

const CHECKING = [
  { verdict: true, name: "Label is right" },
  { verdict: false, name: "Change it" },
];

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @returns {Promise<import("./labelling.js").Step>} */
export async function suspectStep(address, signal) {
  const { images, total = 0 } = await predictions(address, "suspect");
  const suspects = await records(images.map(({ id }) => id));
  signal.throwIfAborted();
  const title = "Check these labels";
  if (suspects.length === 0)
    return {
      title,
      summary: "",
      body: [message("yes", "No suspects", "No label is at odds with those of similar pictures.")],
    };
  const likelier = new Map(images.map(({ id, label }) => [id, label]));
  const classes = classesOf(address)?.map(labelKey);
  const isClass = (/** @type {string} */ label) => classes?.includes(labelKey(label)) ?? true;
  const marks = marksFor(href({ view: "label", step: "suspect" }));
  const pictures = suspects.map(({ id, labels }) => ({
    id,
    labels: labels.filter(isClass),
    note: `or ${likelier.get(id)}?`,
  }));
  const grid = new Grid(pictures, marks, CHECKING, "asked");

  /** Only what is on show counts: a mark answers the question as it was put. @param {import("../changes.js").Change} change */
  async function work(change) {
    const saved = marks.verdicts;
    const present = await records(pictures.map(({ id }) => id).filter((id) => saved.has(id)));
    let changed = 0;
    for (const { id, labels: now } of present) {
      const doubted =
        pictures.find((picture) => picture.id === id)?.labels.filter((label) => now.includes(label)) ?? [];
      if (doubted.length === 0) continue;
      await change.annotate({
        relevant: [id],
        ...(saved.get(id) ? { confirm: doubted } : { remove: doubted, confirm: [likelier.get(id)] }),
      });
      if (!saved.get(id)) changed++;
    }
    marks.settle(saved);
    return `Checked ${count(present.length)}, and changed ${number(changed)}.`;
  }
  const done = () => showChangesAt(address, signal);
  const saver = mainButton("Save", "Save and check more", () => perform(work, { done }));
  const bar = markingBar(grid, marks, CHECKING, () => (saver.disabled = marks.size === 0), saver);
  marks.onchange();
  return {
    title,
    summary: `${count(total, "suspect")}, the most doubtful first. ✓ keeps a label, and ✕ changes it to the one in question.`,
    body: [grid.element, bar],
    keys: grid.keys,
  };
}
