// Numbers as people read them.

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
