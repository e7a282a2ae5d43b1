import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    files: ["*.js"],
    languageOptions: { sourceType: "script" },
    // The scripts share one scope, which tsc checks as a whole.
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
