// Controls that several views share.

import { adjust, currentVisit, go } from "./address.js";
import { showChanges } from "./changes.js";
import { notify } from "./dialogs.js";
import { button, fill, form, h, once } from "./dom.js";
import { icon } from "./icons.js";
import { askForKey } from "./key.js";
import { overview } from "./overview.js";
import { number } from "./words.js";

/**
 * @typedef {import("./address.js").Address} Address
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{title: string, content: HTMLElement, keys?: import("./keyboard.js").Keys, isOutdated?: () => boolean,
 *   focus?: HTMLElement}} View
 */

export async function enterFullKey() {
  if (!(await askForKey())) return;
  await showChanges();
  if (!overview.canWrite) notify("That key can only search and look. Changes need the full key.", "error");
}

/** Stands where a read key has no controls. @param {string} reason */
export function readOnlyNote(reason) {
  const enter = button({ class: "link", onclick: enterFullKey }, "Enter it");
  return !overview.canWrite && h("p", { class: "muted read-only" }, `${reason} `, enter);
}

/** @param {string} title @returns {View} */
export function lockedView(title) {
  const enter = button({ class: "primary", onclick: enterFullKey }, "Enter the full key");
  const words = message("warning", `${title} needs the full key`, "This key can only search and look.", enter);
  return { title, content: h("div", { class: "alone" }, h("h1", { class: "unseen", tabindex: -1 }, title), words) };
}

/** @param {Child | Child[]} position @param {(() => void) | false} previous @param {(() => void) | false} next */
export function pager(position, previous, next) {
  /** @param {"previous" | "next"} way @param {string} name @param {string} key @param {(() => void) | false} onclick */
  const turner = (way, name, key, onclick) =>
    button(
      {
        class: "square",
        "aria-label": name,
        title: `${name} (${key})`,
        "aria-keyshortcuts": key,
        "data-focus": way,
        disabled: !onclick,
        onclick,
      },
      icon(way),
    );
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    turner("previous", "Previous page", "[", previous),
    h("span", {}, position),
    turner("next", "Next page", "]", next),
  );
}

/** @param {number} page @param {number} pages */
export function numberedPager(page, pages) {
  const turn = (/** @type {number} */ to) => adjust({ page: to > 1 ? String(to) : undefined });
  const input = h("input", {
    type: "number",
    min: 1,
    max: pages,
    value: page,
    "aria-label": "Page",
    "data-focus": "page",
  });
  input.onchange = () => turn(Math.min(Math.trunc(input.valueAsNumber) || 1, pages));
  return pager(
    [input, ` of ${number(pages)}`],
    page > 1 && (() => turn(Math.min(page - 1, pages))),
    page < pages && (() => turn(page + 1)),
  );
}

/**
 * For lists that go by cursor. The history remembers the way back; without it, Previous leads to the start.
 * @param {Address} address @param {string | null} next @param {string} cursor Its name in `next`.
 */
export function cursorPager(address, next, cursor) {
  const { earlier = [] } = currentVisit();
  const after = next && new URL(next, location.href).searchParams.get(cursor);
  const position = address.after && earlier.length === 0 ? "Later page" : `Page ${number(earlier.length + 1)}`;
  return pager(
    position,
    !!address.after && (() => go({ ...address, after: earlier.at(-1) }, { earlier: earlier.slice(0, -1) })),
    !!after && (() => go({ ...address, after }, { earlier: [...earlier, address.after ?? ""] })),
  );
}

/** @param {string} title @param {string} subtitle @param {...Child} controls */
export function heading(title, subtitle, ...controls) {
  const words = h("div", {}, h("h1", { tabindex: -1, title }, title), h("p", { class: "muted summary" }, subtitle));
  return h("div", { class: "heading" }, words, controls);
}

/** @param {import("./icons.js").IconName} picture @param {string} title @param {string} text @param {...Child} ways */
export function message(picture, title, text, ...ways) {
  return h(
    "div",
    { class: "message" },
    icon(picture),
    h("h2", {}, title),
    h("p", { class: "muted" }, text),
    h("div", { class: "row" }, ways),
  );
}

/** A field that completes the library's labels. @param {string} name @param {(label: string) => Promise<void>} give @param {import("./dom.js").Attributes} attributes */
export function labelForm(name, give, attributes = {}) {
  const input = h("input", {
    list: "labels",
    "aria-label": name,
    placeholder: `${name}…`,
    autocomplete: "off",
    required: true,
    pattern: ".*\\S.*",
    maxlength: 200,
    ...attributes,
  });
  const submit = h("button", {}, icon("label"), "Label");
  const send = async () => {
    await give(input.value.trim());
    input.value = "";
  };
  return { element: form({ class: "label-form" }, send, input, submit), submit };
}

/** @param {() => void} onclick */
function undoButton(onclick) {
  return button(
    {
      "aria-keyshortcuts": "u",
      "aria-label": "Undo the last mark or round",
      title: "Undo the last mark or round (U)",
      "data-focus": "undo",
      onclick,
    },
    icon("undo"),
    h("span", { class: "word" }, "Undo"),
  );
}

/** Counts the marks of each kind, and offers to mark the rest of the page. @param {import("./tiles.js").Grid} grid @param {import("./tiles.js").Choice[]} choices */
function tally(grid, choices) {
  const counts = choices.map(({ verdict }) => h("span", { class: `count ${verdict ? "yes" : "no"}` }));
  const rest = choices.map(({ verdict, name }) => {
    const words = `Mark the rest: ${name.toLowerCase()}`;
    const attributes = {
      class: "quiet",
      "aria-label": words,
      title: `${words} (${verdict ? "A" : "X"})`,
      onclick: () => grid.markRest(verdict),
    };
    return button(attributes, "Rest", icon(verdict ? "yes" : "no"));
  });
  return {
    element: h("div", { class: "tally" }, counts, rest),
    /** @param {import("./marks.js").Marks} marks */
    show(marks) {
      choices.forEach(({ verdict, name }, n) => {
        fill(
          counts[n],
          icon(verdict ? "yes" : "no"),
          number(marks.ids(verdict).length),
          h("span", { class: "word" }, ` ${name.toLowerCase()}`),
        );
      });
    },
  };
}

/** A side panel's list of links. @param {{name: string, amount?: number, link: string, isCurrent: boolean}[]} entries */
export function linkList(entries) {
  const items = entries.map(({ name, amount, link, isCurrent }) => {
    const attributes = { href: link, title: name, "aria-current": isCurrent && "page", "data-focus": `link ${link}` };
    const counted = amount !== undefined && h("span", { class: "muted" }, number(amount));
    return h("li", {}, h("a", attributes, h("span", { class: "name" }, name), counted));
  });
  return h("ul", { class: "label-list" }, items);
}

/**
 * The bar under a grid whose marks wait to be saved.
 * @param {import("./tiles.js").Grid} grid @param {import("./marks.js").Marks} marks
 * @param {import("./tiles.js").Choice[]} choices @param {() => void} onchange @param {...Child} controls
 */
export function markingBar(grid, marks, choices, onchange, ...controls) {
  const counter = tally(grid, choices);
  const undoer = undoButton(() => marks.undo());
  marks.onchange = () => {
    grid.showMarks();
    counter.show(marks);
    undoer.disabled = marks.steps.length === 0;
    onchange();
  };
  return h("div", { class: "bar" }, counter.element, undoer, ...controls);
}

/** @param {string} name @param {string} title @param {() => unknown} act */
export function mainButton(name, title, act) {
  return button(
    { class: "primary", "aria-keyshortcuts": "r", title: `${title} (R)`, onclick: once(act) },
    icon("yes"),
    name,
  );
}
