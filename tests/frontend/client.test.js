import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as flushTasks } from "node:timers/promises";
import { FrameClient, RefusalError } from "../../roi_viz/frontend/client.js";

// Returns a client whose requests wait in `requests` until the test answers them.
async function openClient(uploadStore = null) {
  const [requests, history, calls] = [[], ["a=1"], []];
  const transport = {
    requestFrame: (request) => new Promise((resolve, reject) => requests.push({ ...request, resolve, reject })),
    uploadFiles: async (kind, files) => (calls.push(["uploadFiles", files]), "id"),
  };
  const address = {
    getQuery: () => history.at(-1),
    pushQuery: (query) => history.push(query),
    replaceQuery: (query) => history.splice(-1, 1, query),
  };
  const display = new Proxy({}, { get: (_, name) => (value) => calls.push([name, value]) });
  const client = new FrameClient({ transport, display, address, uploadStore });
  const answerRequest = async (query, fields = {}, index = 0) => {
    await flushTasks();
    const [request] = requests.splice(index, 1);
    request.resolve({ query, chrome: {}, notices: [], missing_uploads: [], ...fields });
    await flushTasks();
    return request;
  };
  const listCalls = (name) => calls.filter(([each]) => each === name).map(([, value]) => value);
  client.openAddress();
  await answerRequest("a=1");
  return { client, requests, history, answerRequest, listCalls };
}

test("each commit starts from the result of the one before, and adds one history entry", async () => {
  const { client, history, answerRequest } = await openClient();
  client.commitAction({ changes: { b: "2" } });
  client.commitAction({ changes: { c: "3" } });
  await answerRequest("a=1&b=2");
  assert.equal((await answerRequest("a=1&b=2&c=3")).query, "a=1&b=2");
  assert.deepEqual(history, ["a=1", "a=1&b=2", "a=1&b=2&c=3"]);
});

test("a reply that arrives after Back does not write the address", async () => {
  const { client, history, answerRequest } = await openClient();
  client.commitAction({ changes: { b: "2" } });
  await flushTasks();
  history[0] = "a=0";
  client.openAddress();
  await answerRequest("a=1&b=2");
  assert.equal((await answerRequest("a=0")).query, "a=0");
  assert.deepEqual(history, ["a=0"]);
});

test("a drag skips to its latest position and never enters the history", async () => {
  const { client, requests, history, answerRequest } = await openClient();
  for (const box of ["1", "2", "3"]) client.previewAction({ changes: { box } });
  assert.equal(requests.length, 1);
  await answerRequest("box=1");
  while (!requests.length) await flushTasks();
  assert.equal((await answerRequest("box=3")).changes.box, "3");
  assert.deepEqual(history, ["a=1"]);
});

test("a preview that arrives after the commit is not shown", async () => {
  const { client, answerRequest, listCalls } = await openClient();
  client.previewAction({ changes: { box: "1" } });
  client.commitAction({ changes: { box: "2" } });
  await answerRequest("box=2", {}, 1);
  await answerRequest("box=1");
  assert.deepEqual(listCalls("showPreview"), []);
});

test("a refused action is reported, and leaves the address alone", async () => {
  const { client, requests, history, answerRequest, listCalls } = await openClient();
  client.commitAction({ changes: { b: "2" } });
  await answerRequest("b=2");
  client.commitAction({ changes: { b: "3" } });
  await flushTasks();
  requests.pop().reject(new RefusalError("Too long."));
  await flushTasks();
  assert.deepEqual([history.at(-1), requests.length, listCalls("showError")[0].message], ["b=2", 0, "Too long."]);
});

test("an upload that the server has lost is sent again before the action", async () => {
  const uploadStore = { uploadIds: ["id"], loadUpload: async () => ({ kind: "image", files: ["file"] }) };
  const { client, history, answerRequest, listCalls } = await openClient(uploadStore);
  client.commitAction({ changes: { b: "2" } });
  await answerRequest("stand-in", { missing_uploads: ["id"] });
  assert.deepEqual((await answerRequest("b=2")).changes, { b: "2" });
  assert.deepEqual([listCalls("uploadFiles"), history], [[["file"]], ["a=1", "b=2"]]);
});

test("a pending input is followed until it is ready", async () => {
  const { client, requests, answerRequest, listCalls } = await openClient();
  client.commitAction({ changes: { b: "2" } });
  await answerRequest("b=2", { is_pending: true });
  assert.equal(listCalls("setIdle").at(-1), false);
  assert.equal((await answerRequest("b=2")).should_wait, true);
  assert.deepEqual([requests.length, listCalls("setIdle").at(-1)], [0, true]);
});
