// Labelling a whole library in three steps: answer what is asked, accept what is then sure, and check the suspects.

import { adjust, href } from "../address.js";
import { heading, lockedView } from "../controls.js";
import { ask } from "../dialogs.js";
import { button, checkbox, fill, h } from "../dom.js";
import { filterButton, filterChips } from "../filters.js";
import { overview } from "../overview.js";
import { classesOf } from "../predictions.js";
import { number } from "../words.js";
import { askStep } from "./labelling-ask.js";
import { sureStep } from "./labelling-sure.js";
import { suspectStep } from "./labelling-suspect.js";
import { descriptorMenu, modelHint } from "./results.js";

/**
 * @typedef {import("../address.js").Address} Address
 * @typedef {(counts: {sure?: number, open: number}) => void} ShowEstimate
 * @typedef {{title: string, summary: string, body: import("../dom.js").Child[], side?: HTMLElement,
 *   keys?: import("../keyboard.js").Keys, focus?: HTMLElement}} Step
 */

const STEPS = [
  { step: "ask", name: "Name", build: askStep },
  { step: "sure", name: "Accept", build: sureStep },
  { step: "suspect", name: "Check", build: suspectStep },
];

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<import("../controls.js").View>} */
export async function labellingView(address, signal) {
  if (!overview.canWrite) return lockedView("Labelling");
  const current = STEPS.find(({ step }) => step === address.step) ?? STEPS[0];
  const estimate = h("div", { class: "stack tight estimate", role: "status" });

  /** @type {ShowEstimate} */
  function showEstimate({ sure, open }) {
    if (sure === undefined) return;
    const share = h("progress", { max: open || 1, value: open ? sure : 1, "aria-hidden": "true" });
    const about = current.step === "ask" && sure > 0 ? "About " : "";
    const words = [h("strong", {}, `${about}${number(sure)} sure`), ` of ${number(open)} without a label`];
    fill(estimate, h("p", {}, open ? words : "Every picture has a label"), share);
  }

  const { title, summary, body, side, keys, focus } = await current.build(address, signal, showEstimate);
  const tabs = STEPS.map(({ step, name }, index) => {
    const link = href({ ...address, step, label: undefined });
    const attributes = { href: link, "aria-keyshortcuts": index + 1, "aria-current": step === current.step && "step" };
    return h("a", attributes, h("kbd", {}, String(index + 1)), name);
  });
  const classes = classesOf(address);
  const options = h(
    "div",
    { class: "stack tight options" },
    descriptorMenu(address.descriptor ?? (overview.stats?.default_descriptor === "neural" ? "neural" : "combined")),
    h(
      "div",
      { class: "row" },
      filterButton(address),
      overview.labels.length > 0 &&
        button(
          { onclick: () => chooseClasses(classes) },
          classes ? `Classes: ${number(classes.length)}` : "Classes: all",
        ),
      filterChips(address),
    ),
  );
  const content = h(
    "div",
    { class: "split labelling" },
    h("section", { class: "side query", "aria-label": "Progress" }, estimate, options, side, modelHint()),
    h(
      "div",
      { class: "work-area" },
      heading(title, summary, h("nav", { class: "tabs", "aria-label": "Steps" }, tabs)),
      body,
    ),
  );
  return { title, content, keys, focus };
}

/** @param {string[] | undefined} chosen */
async function chooseClasses(chosen) {
  const boxes = overview.labels.map(({ label }) =>
    checkbox(label, { value: label, checked: chosen?.includes(label) ?? true }),
  );
  const input = h("div", { class: "pairs" }, boxes);
  const text = "Each picture belongs in one of these. Untick labels of another kind, such as “favourite”.";
  if (!(await ask({ title: "Classes", text, action: "Apply", input }))) return;
  const ticked = [...input.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
  adjust({ classes: ticked.length < boxes.length ? JSON.stringify(ticked) : undefined, label: undefined });
}
