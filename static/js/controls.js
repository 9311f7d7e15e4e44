// Controls that several views share.

import { go, redraw } from "./address.js";
import { button, fill, form, h } from "./dom.js";
import { icon } from "./icons.js";
import { overview } from "./overview.js";
import { number } from "./words.js";

/**
 * @typedef {import("./address.js").Address} Address
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{title: string, content: HTMLElement, keys?: import("./keyboard.js").Keys, isOutdated?: () => boolean}} View
 */

/** Shows the library as it is after a write. */
export async function showChanges() {
  await overview.refresh();
  redraw();
}

/** @param {string} position @param {(() => void) | false} previous @param {(() => void) | false} next */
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

/**
 * For lists that go by cursor. The history remembers the way back; without it, Previous leads to the start.
 * @param {Address} address @param {string[]} earlier @param {string | null} next
 */
export function cursorPager(address, earlier, next) {
  const after = next && new URL(next, location.href).searchParams.get("after");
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
export function undoButton(onclick) {
  return button(
    { "aria-keyshortcuts": "u", title: "Undo (U)", "data-focus": "undo", onclick },
    icon("undo"),
    h("span", { class: "word" }, "Undo"),
  );
}

/** Counts the marks of each kind, and offers to mark the rest of the page. @param {import("./tiles.js").Grid} grid @param {import("./tiles.js").Choice[]} choices */
export function tally(grid, choices) {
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
