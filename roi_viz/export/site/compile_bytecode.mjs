// Usage: node compile_bytecode.mjs ASSET_DIRECTORY OUTPUT_ZIP
// Starts the site's Python as its worker does, and saves the bytecode of every module that this imports.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { argv } from "node:process";
import { pathToFileURL } from "node:url";

const [assetDirectory, outputPath] = argv.slice(2);
const readFile = (name) => new Uint8Array(readFileSync(join(assetDirectory, name)));
const { startBackend } = await import(pathToFileURL(join(assetDirectory, "start_backend.js")));
const { pyodide, backend } = await startBackend(join(assetDirectory, "pyodide"), readFile("packages.zip"), readFile);
backend.handle_request(JSON.stringify({ query: "" }));
pyodide.pyimport("roi_viz.export.site.bytecode").write_loaded_modules("/bytecode.zip");
writeFileSync(outputPath, pyodide.FS.readFile("/bytecode.zip"));
