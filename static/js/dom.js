// Builds elements. Strings only ever become text nodes or attribute values, so no user's text is read as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * A function listens for the event that its key names, as in `onclick`. False and absent values are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...(Child | Child[])} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().flatMap((child) => (child ? [child] : [])));
}

/** An element that the HTML file provides. @param {string} selector */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {Attributes} attributes @param {...(Child | Child[])} children */
export function button(attributes, ...children) {
  return h("button", { type: "button", ...attributes }, ...children);
}

/** Ignores the second click of a double one, and any call while the last is at work. @param {() => unknown} act */
export function once(act) {
  let isAtWork = false;
  return async (/** @type {Event} */ event) => {
    if (isAtWork || (event instanceof MouseEvent && event.detail > 1)) return;
    isAtWork = true;
    try {
      await act();
    } finally {
      isAtWork = false;
    }
  };
}

/** @param {Attributes} attributes @param {() => unknown} submit @param {...Child} children */
export function form(attributes, submit, ...children) {
  const element = h("form", { ...attributes, onsubmit: once(submit) }, ...children);
  element.addEventListener("submit", (event) => event.preventDefault());
  return element;
}

let fields = 0;

/** @param {string} name @param {HTMLElement} control */
export function field(name, control) {
  control.id = `field-${fields++}`;
  return h("div", { class: "field" }, h("label", { for: control.id }, name), control);
}

/** @param {string[][]} options Each value with its words. @param {string | undefined} chosen @param {Attributes} attributes */
export function menu(options, chosen, attributes) {
  const entries = options.map(([value, words]) => h("option", { value, selected: value === (chosen ?? "") }, words));
  return h("select", attributes, entries);
}

/** @param {string} text @param {Attributes} attributes */
export function checkbox(text, attributes) {
  return h("label", { class: "checkbox" }, h("input", { type: "checkbox", ...attributes }), text);
}
