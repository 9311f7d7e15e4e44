// Modal dialogs, and notices that pass.

import { button, form, h, once, part } from "./dom.js";
import { icon } from "./icons.js";

const NOTICE_MS = 5000;
const OFFER_MS = 20_000;

/**
 * Shows a dialog, which leaves the document when it closes.
 * @param {string} title
 * @param {string} kind
 * @param {...import("./dom.js").Child} content
 */
export function openDialog(title, kind, ...content) {
  const close = button({ class: "quiet square", "aria-label": "Close", onclick: () => dialog.close() }, icon("no"));
  const dialog = h("dialog", { class: kind, "aria-label": title, closedby: "any" });
  dialog.append(
    h("div", { class: "dialog-head" }, h("h2", {}, title), close),
    h("div", { class: "dialog-body" }, content),
  );
  dialog.addEventListener("close", () => {
    document.body.append(...dialog.querySelectorAll(".notice"));
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Resolves to whether the user agreed.
 * @param {{title: string, text: string, action: string, input?: HTMLElement, danger?: boolean}} question
 * @returns {Promise<boolean>}
 */
export function ask({ title, text, action, input, danger }) {
  const cancel = button({ autofocus: danger, onclick: () => dialog.close() }, "Cancel");
  const agree = h("button", { class: danger ? "danger" : "primary", autofocus: !danger && !input }, action);
  const body = [h("p", {}, text), input, h("div", { class: "row end" }, cancel, agree)];
  const dialog = openDialog(
    title,
    "narrow",
    form({ class: "stack" }, () => dialog.close("yes"), ...body),
  );
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/**
 * Resolves to what was typed, or to nothing.
 * @param {{title: string, text: string, action: string}} question @param {string} name @param {import("./dom.js").Attributes} attributes
 */
export async function askForText(question, name, attributes) {
  const input = h("input", { "aria-label": name, required: true, autofocus: true, ...attributes });
  return (await ask({ ...question, input })) ? input.value.trim() : undefined;
}

/**
 * An error stays until it is dismissed or another notice comes.
 * @param {string} text @param {"done" | "error"} kind @param {{name: string, key?: string, run: () => unknown}} [offer]
 */
export function notify(text, kind = "done", offer) {
  document.querySelector(".notice")?.remove();
  const dismiss = button(
    { class: "quiet square", "aria-label": "Dismiss", onclick: () => notice.remove() },
    icon("no"),
  );
  const words = h("p", { role: kind === "error" ? "alert" : "status" });
  const shortcut = offer?.key && {
    "aria-keyshortcuts": offer.key,
    title: `${offer.name} (${offer.key.toUpperCase()})`,
  };
  const action = offer && button({ ...shortcut, onclick: once(offer.run) }, offer.name);
  const notice = h(
    "div",
    { class: `notice ${kind}` },
    icon(kind === "error" ? "warning" : "yes"),
    words,
    action,
    dismiss,
  );
  // Everything outside an open dialog is inert.
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(notice);
  // Screen readers speak what changes in a live region, not what it starts with.
  requestAnimationFrame(() => (words.textContent = text));
  if (kind === "done") setTimeout(() => notice.remove(), offer ? OFFER_MS : NOTICE_MS);
}

/** For screen readers alone. @param {string} text */
export function announce(text) {
  part("#announcer").textContent = text;
}
