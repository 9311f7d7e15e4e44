import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Ids, labels and metadata must stay text. Build elements with h().",
}));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-restricted-properties": ["error", ...markup] },
  },
  { files: ["tests/web/**"], languageOptions: { globals: globals.node } },
];
