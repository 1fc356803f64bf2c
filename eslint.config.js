import js from "@eslint/js";
import globals from "globals";

const PARSE_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...PARSE_MARKUP.map((property) => ({ property, message: "Text goes in as text nodes: use `h`." })),
      ],
    },
  },
  { files: ["server/console/**"], languageOptions: { globals: globals.browser } },
  // These hand functions to the page.
  { files: ["tests/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
