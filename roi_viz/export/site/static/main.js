// Shows the pre-rendered first scene at once, and hands over to the worker when Python has started.
import { Viewer } from "./frontend/viewer.js";
import { createWorkerTransport } from "./worker_transport.js";

const parameters = new URLSearchParams(location.search);
const startData = new Map(Object.entries(JSON.parse(document.getElementById("start-data").textContent)));
const language = parameters.get("lang") || navigator.language.split("-")[0];
const { frame, loadingMessage, failureMessage } = startData.get(language) ?? startData.get("en");

// A reload asks for the same scene by its canonical query.
parameters.delete("lang");
const isFirstScene = ["", String(new URLSearchParams(frame.query))].includes(String(parameters));

const status = document.getElementById("start-status");
status.textContent = loadingMessage;
const transport = { ...createWorkerTransport(), initialFrame: isFirstScene ? frame : null };
new Viewer(document.getElementById("viewer"), transport).startViewer();
transport.requestFrame({ query: location.search }).then(
  () => status.remove(),
  () => (status.textContent = failureMessage),
);
