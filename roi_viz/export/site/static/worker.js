// Builds frames with the app's own Python code. Each message is `{ id, json }`, and each reply has `json` or `error`.

import { startBackend } from "./start_backend.js";

/** Blocks only this worker, and lets Python load a feature map in the middle of a request. */
function readFile(name) {
  const request = new XMLHttpRequest();
  request.open("GET", new URL(name, import.meta.url), false);
  request.responseType = "arraybuffer";
  try {
    request.send();
  } catch {
    return undefined;
  }
  return request.status === 200 ? new Uint8Array(request.response) : undefined;
}

async function fetchPackages() {
  const response = await fetch(new URL("packages.zip", import.meta.url));
  if (!response.ok) throw new Error(`packages.zip: HTTP status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

const starting = startBackend(new URL("pyodide/", import.meta.url).href, fetchPackages(), readFile);

self.onmessage = async ({ data: { id, json } }) => {
  try {
    const { backend } = await starting;
    self.postMessage({ id, json: backend.handle_request(json) });
  } catch (error) {
    self.postMessage({ id, error: String(error) });
  }
};
