import createPyodideModule from "./pyodide/pyodide.asm.js";
import { loadPyodide } from "./pyodide/pyodide.js";

/**
 * Starts Pyodide, installs the site's packages, and returns `pyodide` and the Python `SiteBackend`.
 *
 * @param {string} indexURL The location of Pyodide's files: a URL, or under Node.js a path.
 * @param {Uint8Array | Promise<Uint8Array>} packages The content of packages.zip.
 * @param {(name: string) => Uint8Array | undefined} readFile Returns an asset, or undefined if it cannot be read.
 */
export async function startBackend(indexURL, packages, readFile) {
  const [pyodide, archive] = await Promise.all([loadPyodide({ indexURL, createPyodideModule }), packages]);
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  pyodide.unpackArchive(archive, "zip", { extractDir });
  return { pyodide, backend: pyodide.pyimport("roi_viz.export.site.backend").create_browser_backend(readFile) };
}
