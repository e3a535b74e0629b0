// The uploads of this browser tab. They outlive a reload and a server restart, after which they are sent again.

const MAX_IDLE_MS = 24 * 3600 * 1000;
const TOUCH_INTERVAL_MS = 60_000;
const SEEN_PREFIX = "roi-viz-seen:";

function awaitRequest(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });
}

// Returns the secret that identifies this tab to the server.
export function getTabToken() {
  sessionStorage.roiVizToken ??= crypto.getRandomValues(new Uint8Array(24)).toHex();
  return sessionStorage.roiVizToken;
}

export class UploadStore {
  // Holds the files when IndexedDB has no room for them.
  unsavedUploads = new Map();

  constructor(token) {
    this.token = token;
    this.uploadIds = JSON.parse(sessionStorage.roiVizUploads ?? "[]");
    this.recordActivity();
    setInterval(() => this.recordActivity(), TOUCH_INTERVAL_MS);
    this.deleteAbandonedUploads();
  }

  async saveUpload(uploadId, upload) {
    this.setUploadIds([...new Set([...this.uploadIds, uploadId])]);
    this.recordActivity();
    await this.runTransaction((store) => store.put(upload, [this.token, uploadId])).catch(() =>
      this.unsavedUploads.set(uploadId, upload),
    );
  }

  async loadUpload(uploadId) {
    return this.unsavedUploads.get(uploadId) ?? this.runTransaction((store) => store.get([this.token, uploadId]));
  }

  async deleteUpload(uploadId) {
    this.setUploadIds(this.uploadIds.filter((each) => each !== uploadId));
    if (!this.unsavedUploads.delete(uploadId))
      await this.runTransaction((store) => store.delete([this.token, uploadId]));
  }

  setUploadIds(uploadIds) {
    this.uploadIds = uploadIds;
    sessionStorage.roiVizUploads = JSON.stringify(uploadIds);
  }

  recordActivity() {
    if (this.uploadIds.length) localStorage[SEEN_PREFIX + this.token] = Date.now();
  }

  // A tab cannot tell closing from reloading, so a later tab deletes what closed tabs have left.
  async deleteAbandonedUploads() {
    for (const [key, lastSeen] of Object.entries(localStorage)) {
      if (!key.startsWith(SEEN_PREFIX) || Date.now() - lastSeen < MAX_IDLE_MS) continue;
      const token = key.slice(SEEN_PREFIX.length);
      await this.runTransaction((store) => store.delete(IDBKeyRange.bound([token], [token, []])));
      localStorage.removeItem(key);
    }
  }

  async runTransaction(createRequest) {
    if (!this.database) {
      const opening = indexedDB.open("roi-viz", 1);
      opening.onupgradeneeded = () => opening.result.createObjectStore("uploads");
      this.database = awaitRequest(opening);
    }
    const transaction = (await this.database).transaction("uploads", "readwrite");
    const request = createRequest(transaction.objectStore("uploads"));
    await awaitRequest(transaction);
    return request.result;
  }
}
