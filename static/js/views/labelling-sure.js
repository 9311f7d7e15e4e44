// Skimming the sure predictions, a class at a time, and accepting them.

import { adjust, href } from "../address.js";
import { perform, showChangesAt } from "../changes.js";
import { linkList, mainButton, markingBar, message } from "../controls.js";
import { button, h, once } from "../dom.js";
import { idsWith, marksFor } from "../marks.js";
import { SURE, predictions, questionOf } from "../predictions.js";
import { Grid } from "../tiles.js";
import { count, number, percent } from "../words.js";
import { optionMenu } from "./results.js";

/** @typedef {import("../address.js").Address} Address @typedef {import("../changes.js").Change} Change */

const SHOWN = 120;
const THRESHOLDS = [
  ["0.99", "99% or more"],
  ["", "90% or more: sure"],
  ["0.7", "70% or more"],
  ["0", "Any"],
];
const SKIMMING = [{ verdict: false, name: "Wrong" }];

/** @param {string} label */
const marksOfClass = (label) => marksFor(href({ view: "label", step: "sure", label }));

/** @param {Address} address @param {AbortSignal} signal @param {import("./labelling.js").ShowEstimate} showEstimate @returns {Promise<import("./labelling.js").Step>} */
export async function sureStep(address, signal, showEstimate) {
  const least = Number(address.least ?? SURE);
  const threshold = optionMenu("Confidence", "least", address.least, THRESHOLDS);
  const all = await predictions(address, "sure", { min_confidence: least, limit: 1 });
  const { classes = [], total = 0 } = all;
  showEstimate(all);
  if (classes.length === 0) {
    const words = all.open
      ? "Name more pictures in step 1, or lower the confidence and skim with more care."
      : "Step 3 looks for wrong labels.";
    return {
      title: "Accept what is sure",
      summary: "",
      side: h("div", { class: "stack classes" }, threshold),
      body: [message("label", "No sure prediction is waiting", words)],
    };
  }
  const place = Math.max(
    0,
    classes.findIndex(({ label }) => label === address.label),
  );
  const { label, count: size } = classes[place];
  const { images } = await predictions(address, "sure", { min_confidence: least, label, limit: SHOWN });
  signal.throwIfAborted();
  const marks = marksOfClass(label);
  const grid = new Grid(
    images.map(({ id, confidence }) => ({ id, labels: [], note: percent(confidence) })),
    marks,
    SKIMMING,
    "browse",
  );
  const beside = (/** @type {number} */ step) => classes.at((place + step) % classes.length)?.label;

  /** @param {string[]} labels The classes whose marks count. @param {(wrong: string[]) => object} choice @param {string | undefined} next */
  function accept(labels, choice, next) {
    const saved = labels.map((label) => ({ label, verdicts: marksOfClass(label).verdicts }));
    const wrong = saved.flatMap(({ verdicts }) => idsWith(verdicts, false));
    /** Rejections come last, since they change what is predicted. @param {Change} change */
    async function work(change) {
      const request = { ...questionOf(address), min_confidence: least, ...choice(wrong) };
      const { accepted } = await change.write("POST", "/predictions/accept", request);
      for (const { label, verdicts } of saved.filter(({ verdicts }) => verdicts.size > 0)) {
        await change.annotate({ relevant: [], irrelevant: [...verdicts.keys()], add: [label] });
        marksOfClass(label).settle(verdicts);
      }
      return `Accepted ${count(accepted, "prediction")}${wrong.length ? ` and rejected ${number(wrong.length)}` : ""}.`;
    }
    return perform(work, { done: () => showChangesAt({ ...address, label: next }, signal) });
  }

  const right = () => images.map(({ id }) => id).filter((id) => marks.get(id) === undefined);
  const acceptShown = () => accept([label], () => ({ label, ids: right() }), size > images.length ? label : beside(1));
  const allBut = (/** @type {string[]} */ wrong) => ({
    filter: { ...questionOf(address).filter, not: { id: { in: wrong } } },
  });
  const acceptAll = () =>
    accept(
      classes.map(({ label }) => label),
      allBut,
      undefined,
    );
  const everything = button(
    { "aria-keyshortcuts": "w", title: "Accept the sure ones of every class (W)", onclick: once(acceptAll) },
    `Accept all ${number(total)}`,
  );
  const bar = markingBar(
    grid,
    marks,
    SKIMMING,
    () => {},
    everything,
    mainButton("Accept these", "Accept all but the wrong ones", acceptShown),
  );
  marks.onchange();
  const links = classes.map((one) => ({
    name: one.label,
    amount: one.count,
    link: href({ ...address, label: one.label }),
    isCurrent: one.label === label,
  }));
  return {
    title: `${least < SURE ? "Likely" : "Sure"} to be “${label}”`,
    summary: `${size > images.length ? `${images.length} of ` : ""}${count(size)}. Mark any that are wrong, and accept the rest.`,
    side: h("div", { class: "stack classes" }, threshold, h("nav", { "aria-label": "Classes" }, linkList(links))),
    body: [grid.element, bar],
    keys: { ...grid.keys, "[": () => adjust({ label: beside(-1) }), "]": () => adjust({ label: beside(1) }) },
  };
}
