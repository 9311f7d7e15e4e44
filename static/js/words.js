// Numbers and times as people read them.

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @param {number} amount @param {string} noun */
export const count = (amount, noun = "picture") => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} size */
export function bytes(size) {
  return size < 1 << 20 ? `${Math.ceil(size / 1024)} KB` : `${(size / (1 << 20)).toFixed(1)} MB`;
}

/** The server's details start in lower case and have no full stop. @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

/** Rounded down, so that nothing in doubt reads as 100%. @param {number} share */
export const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;

/** @param {string} time In ISO 8601. */
export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

/** @param {string} time In ISO 8601. */
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** `a.jpg` becomes `a (2).jpg`. @param {string} path @param {number} copy */
export const numbered = (path, copy) =>
  copy > 1 ? path.replace(/(\.[^./]*)?$/, (ending) => ` (${copy})${ending}`) : path;
