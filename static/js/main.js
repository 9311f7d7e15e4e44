// Draws the view that the address names. The old one stays until the new one is ready, so nothing jumps.

import { currentAddress, currentVisit, followLinks, redraw, router } from "./address.js";
import { Problem, isProblem } from "./api.js";
import { HOME } from "./collection.js";
import { message } from "./controls.js";
import { announce, notify } from "./dialogs.js";
import { button, h, part } from "./dom.js";
import { buildHeader } from "./header.js";
import { acceptFiles, chooseQuery } from "./intake.js";
import { listenForKeys } from "./keyboard.js";
import { overview } from "./overview.js";
import { copiesView } from "./views/copies.js";
import { duplicatesView } from "./views/duplicates.js";
import { historyView, trashView } from "./views/history.js";
import { labellingView } from "./views/labelling.js";
import { libraryView } from "./views/library.js";
import { searchView } from "./views/search.js";
import { suggestionsView } from "./views/suggestions.js";

/** @typedef {import("./controls.js").View} View */

const main = part("main");
let drawing = new AbortController();
/** @type {View | undefined} */
let shown;
let isNewPlace = true;

const NAMED_VIEWS = new Map([
  ["copies", copiesView],
  ["duplicates", duplicatesView],
  ["history", historyView],
  ["label", labellingView],
  ["trash", trashView],
]);

/** @param {AbortSignal} signal @returns {Promise<View>} */
async function currentView(signal) {
  if (!overview.stats) await overview.refresh();
  const address = currentAddress();
  const named = NAMED_VIEWS.get(address.view ?? "");
  if (named) return named(address, signal);
  if (address.suggest) return suggestionsView(address, signal);
  return (address.id ?? address.picture ?? address.label ?? address.text)
    ? searchView(address, signal)
    : libraryView(address, signal);
}

/** @param {Error} error @returns {View} */
function failureView(error) {
  const isLocked = isProblem(error, "unauthorized");
  const needsPicture = ["no_picture", "not_a_picture", "unsupported_picture", "damaged_picture"].some((code) =>
    isProblem(error, code),
  );
  const title = isLocked ? "Locked" : isProblem(error, "not_found") ? "Not in this library" : "That did not work";
  const again = needsPicture ? "Choose a picture" : isLocked ? "Enter the key" : "Try again";
  const ways = [
    button({ class: "primary", onclick: needsPicture ? chooseQuery : () => redraw() }, again),
    !isLocked && h("a", { class: "button", href: HOME }, "Go to the library"),
  ];
  return {
    title,
    content: h(
      "div",
      { class: "alone", role: "alert" },
      h("h1", { class: "unseen", tabindex: -1 }, "Error"),
      message("warning", title, error.message, ...ways),
    ),
  };
}

/** Puts the focus on the same control in the new view, or where work goes on. @param {Element | null} before */
function restoreFocus(before) {
  const tile = before?.closest(".tile");
  const name = tile ? !isNewPlace && `tile ${tile.getAttribute("data-id")}` : before?.getAttribute("data-focus");
  const same = name && main.querySelector(`[data-focus="${CSS.escape(name)}"]:not(:disabled)`);
  const target = same || main.querySelector(".tile a") || main.querySelector("h1");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

async function draw() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  const before = document.activeElement;
  main.ariaBusy = "true";
  const view = await currentView(signal).catch(failureView);
  if (signal.aborted) return;
  const active = document.activeElement === document.body ? before : document.activeElement;
  const takesFocus = main.contains(active) || (shown && isNewPlace && active?.closest(".search"));
  const { scrollTop: top, scrollLeft: left } = main.querySelector(".label-list") ?? {};
  main.replaceChildren(view.content);
  main.querySelector(".label-list")?.scrollTo({ top, left });
  main.ariaBusy = "false";
  document.title = `${view.title} · Lookalike`;
  if (takesFocus) restoreFocus(active);
  if (!document.querySelector("dialog[open]")) view.focus?.focus({ preventScroll: true });
  if (isNewPlace) scrollTo(0, currentVisit().scroll ?? 0);
  if (shown && isNewPlace) {
    document.querySelector(".notice.error:not(:has([aria-keyshortcuts]))")?.remove();
    announce(`${view.title}. ${main.querySelector(".summary")?.textContent ?? ""}`);
  }
  shown = view;
  isNewPlace = false;
}

// Whatever a button set off, a refusal ends here.
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Problem) event.preventDefault();
  notify(event.reason?.message ?? "Something went wrong.", "error");
});
overview.addEventListener("change", () => {
  const isInUse = document.querySelector("dialog[open], main input:focus, main:active, main[aria-busy=true]");
  if (!isInUse && shown?.isOutdated?.()) redraw();
});
router.addEventListener("change", (event) => {
  isNewPlace ||= /** @type {CustomEvent} */ (event).detail;
  draw();
});
buildHeader();
followLinks();
acceptFiles();
listenForKeys(() => shown?.keys);
redraw();
