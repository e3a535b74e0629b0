import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv*", "build", "dist"] },
  js.configs.recommended,
  { files: ["roi_viz/**/*.js"], languageOptions: { globals: { ...globals.browser, ...globals.worker, Plotly: "readonly" } } },
  { files: ["tests/**/*.js", "**/*.mjs"], languageOptions: { globals: globals.node } },
];
