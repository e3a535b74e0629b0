// The viewer's transport on the static site: frames come from a worker that runs Pyodide.
import { RefusalError } from "./frontend/client.js";

export function createWorkerTransport() {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const pendingRequests = new Map();
  let requestCount = 0;
  let loadingError = null;
  const settleRequest = (reply) => {
    pendingRequests.get(reply.id)(reply);
    pendingRequests.delete(reply.id);
  };
  worker.onmessage = ({ data }) => settleRequest(data);
  worker.onerror = ({ message }) => {
    loadingError = message ?? "worker.js could not be loaded.";
    for (const id of pendingRequests.keys()) settleRequest({ id, error: loadingError });
  };

  return {
    plotlyUrl: new URL(document.getElementById("viewer").dataset.plotly, import.meta.url).href,
    loadImage: async ({ key }) => new URL(`images/${key}.jpg`, import.meta.url).href,

    async requestFrame(request) {
      const id = requestCount++;
      const reply = new Promise((resolve) => pendingRequests.set(id, resolve));
      worker.postMessage({ id, json: JSON.stringify(request) });
      const { json, error } = loadingError ? { error: loadingError } : await reply;
      if (json) return JSON.parse(json);
      console.error(error);
      throw new RefusalError(""); // the viewer shows its own message, and does not retry
    },
  };
}
