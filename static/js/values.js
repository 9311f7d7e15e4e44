// JSON without lost digits, and its values as people type them.

/** @type {{rawJSON?: (text: string) => object, isRawJSON?: (value: unknown) => boolean}} */
const { rawJSON, isRawJSON } = /** @type {object} */ (JSON);

/** A whole number too long for JavaScript keeps its digits, which `JSON.stringify` gives back. @param {string} text */
export function parseJson(text) {
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  function keepDigits(_, value, { source = "" } = {}) {
    return /^-?\d{16,}$/.test(source) && rawJSON ? rawJSON(source) : value;
  }
  return JSON.parse(text, keepDigits);
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = (value) => value instanceof Object && !Array.isArray(value) && !isRawJSON?.(value);

/** JSON if it is that, and otherwise text. `007` and `1.10` are text, since numbers would lose something. @param {string} typed */
export function fromTyped(typed) {
  try {
    const value = parseJson(typed);
    const isLossy = value === null || (typeof value === "number" && String(value) !== typed);
    return isLossy ? typed : value;
  } catch {
    return typed;
  }
}

/** What `fromTyped` reads as this value. @param {unknown} value */
export function asTyped(value) {
  const isPlain = typeof value === "string" && fromTyped(value) === value && !/[\r\n]/.test(value);
  return isPlain ? value : JSON.stringify(value);
}
