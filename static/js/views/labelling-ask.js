// Naming the pictures that teach the most. Each answer is saved as it is given.

import { href, replace, showUrl } from "../address.js";
import { perform } from "../changes.js";
import { mainButton, message } from "../controls.js";
import { h } from "../dom.js";
import { labelKey, overview } from "../overview.js";
import { classesOf, predictions } from "../predictions.js";
import { tile } from "../tiles.js";

/** @param {import("../address.js").Address} address @param {AbortSignal} signal @param {import("./labelling.js").ShowEstimate} showEstimate @returns {Promise<import("./labelling.js").Step>} */
export async function askStep(address, signal, showEstimate) {
  const asked = await predictions(address, "ask");
  signal.throwIfAborted();
  showEstimate(asked);
  const title = "Name these pictures";
  if (asked.images.length === 0) {
    const words = asked.open
      ? "Those without a label have been rejected for one, or are not described yet."
      : "Step 3 looks for wrong labels.";
    return { title, summary: "", body: [message("yes", "Nothing left to ask", words)] };
  }
  let classes = classesOf(address);
  /** Answers are saved in turn, while the next is typed. */
  let saving = Promise.resolve();
  let unsaved = 0;
  const asItStands = () => ({ ...address, classes: classes && JSON.stringify(classes) });

  async function estimateAnew() {
    if (unsaved > 1) return;
    await overview.refresh();
    showEstimate(await predictions(asItStands(), "ask", { limit: 1 }));
  }

  /** @param {string} id @param {HTMLInputElement} input */
  function answer(id, input) {
    const label = input.value.trim();
    /** @param {import("../changes.js").Change} change */
    async function work(change) {
      const earlier = input.dataset.saved;
      const isCorrection = earlier && labelKey(earlier) !== labelKey(label);
      await change.annotate({ relevant: [id], add: [label], remove: isCorrection ? [earlier] : [] });
      input.dataset.saved = label;
      input.closest(".tile")?.classList.add("yes");
      if (classes && !classes.includes(label)) classes = [...classes, label];
      if (!signal.aborted) showUrl(href(asItStands()));
      return `Labelled ${id} “${label}”.`;
    }
    unsaved++;
    const saved = saving.then(() => perform(work, { done: estimateAnew })).finally(() => unsaved--);
    saving = saved.catch(() => {});
    return saved;
  }

  async function askMore() {
    await saving;
    // An answer that could not be saved stays on show.
    const unanswered = inputs.find((input) => input.dataset.sent && input.dataset.saved !== input.dataset.sent);
    if (unanswered) return unanswered.focus();
    if (!signal.aborted) replace(asItStands());
  }

  const inputs = asked.images.map(({ id, label }, index) => {
    const input = h("input", {
      value: label,
      list: "labels",
      "aria-label": `Label of ${id}`,
      placeholder: "What is it?",
      autocomplete: "off",
      maxlength: 200,
      enterkeyhint: "next",
    });
    const send = () => {
      const label = input.value.trim();
      const isFresh = input.dataset.sent !== label || (unsaved === 0 && input.dataset.saved !== label);
      if (label) input.dataset.sent = label;
      return label && isFresh && answer(id, input);
    };
    input.onfocus = () => input.select();
    // What is typed counts even without Enter.
    input.onblur = () => (input.value !== (label ?? "") || input.dataset.sent) && send();
    input.onkeydown = async (event) => {
      if (event.key !== "Enter" || event.isComposing || event.repeat) return;
      const sent = send();
      inputs[index + 1]?.focus();
      await Promise.all([sent, index === inputs.length - 1 && askMore()]);
    };
    return input;
  });
  const tiles = asked.images.map(({ id }, index) => {
    const element = tile({ id, labels: [] });
    for (const control of element.querySelectorAll("a, button")) control.setAttribute("tabindex", "-1");
    element.append(h("div", { class: "stack verdict" }, inputs[index]));
    return element;
  });
  const hint = h(
    "p",
    { class: "muted with-keyboard" },
    "Enter saves a name and moves on, Tab skips, and Esc leaves the field.",
  );
  return {
    title,
    summary: "These teach the most. Go on until enough are sure.",
    body: [
      h("ul", { class: "grid asked" }, tiles),
      h("div", { class: "bar" }, hint, mainButton("Ask more", "Ask about other pictures", askMore)),
    ],
    focus: inputs[0],
  };
}
