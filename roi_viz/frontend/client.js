// The viewer's only writer of the URL. It sends each action with the current query, and shows the frame that returns.
import { PreviewQueue } from "./preview_queue.js";

const RETRY_DELAY_MS = 500;
const RESTORE_DELAY_MS = 5000;
const MIN_FOLLOW_INTERVAL_MS = 50;

const waitMs = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

// The host refused a request. The message, if there is one, is for the user.
export class RefusalError extends Error {}

export class FrameClient {
  query = "";
  frame = null; // of the committed state
  actionCount = 0;
  #commits = Promise.resolve();
  #queuedCount = 0;
  #navigationCount = 0;
  #taskCount = 0;
  #isFollowing = false;
  #isLink = false;
  #isPreviewShown = false;
  #isPreviewPending = false;
  #failedUploadIds = new Set();

  // `display` is the Viewer; `address` has getQuery(), pushQuery(query) and replaceQuery(query).
  constructor({ transport, display, address, token = "", uploadStore = null }) {
    Object.assign(this, { transport, display, address, token, uploadStore });
    this.previews = new PreviewQueue({
      sendRequest: (action) => transport.requestFrame(this.#buildRequest({ ...action, is_preview: true })),
      onFrame: (frame) => this.#showPreview(frame),
      onError: () => this.previews.action?.changes && this.#markPreviewStale(),
      onSettled: () => this.#reportActivity(),
      isBlocked: () => this.#queuedCount > 0,
      getPaceMs: () => transport.paceMs ?? 0,
    });
  }

  // While a frame is being shown: whether further actions are queued behind its own.
  get hasLaterActions() {
    return this.#queuedCount > 1;
  }

  // Shows the state in the address bar: at start-up, and after Back or Forward. Unsent actions are dropped.
  openAddress() {
    this.#isLink = this.#navigationCount++ === 0;
    this.query = this.address.getQuery();
    return this.commitAction({}, { replacesHistory: true });
  }

  // Applies an action to the state. Resolves to the resulting frame, or to undefined if there is none.
  commitAction(action, { replacesHistory = false } = {}) {
    if (this.transport.isStatic) return Promise.resolve();
    this.actionCount++;
    if (Object.keys(action).length) this.#isLink = false;
    this.previews.setAction(null);
    this.display.clearNotices();
    return this.#enqueueRequest(action, replacesHistory);
  }

  // Shows the result of an action without changing the state. With null, shows the state again.
  previewAction(action) {
    if (this.transport.isStatic) return;
    this.previews.setAction(action);
    if (!action && this.#isPreviewShown && !this.#queuedCount) this.#showCommitted(this.frame);
    this.#reportActivity();
  }

  // `uploading` resolves to the upload's id.
  uploadFiles(kind, files, uploading = this.transport.uploadFiles(kind, files)) {
    return this.#runTransfer("uploading", async () => {
      const uploadId = await uploading;
      await this.uploadStore.saveUpload(uploadId, { kind, files });
      this.#failedUploadIds.delete(uploadId);
      await this.commitAction({ attached_upload: uploadId });
    });
  }

  // Sends a restarted server the state's uploads, unless an action comes first, which restores them itself.
  async restoreUploads() {
    const { actionCount } = this;
    await waitMs(RESTORE_DELAY_MS);
    if (actionCount !== this.actionCount || this.#queuedCount || this.previews.action?.changes) return;
    for (const uploadId of this.uploadStore.uploadIds)
      if (this.query.includes(uploadId)) this.trackTask(this.#restoreUpload(uploadId));
  }

  removeUpload(uploadId, changes) {
    return this.#runTransfer("", async () => {
      await this.uploadStore.deleteUpload(uploadId);
      await this.transport.removeUpload(uploadId);
      await this.commitAction({ changes });
    });
  }

  // Keeps the page from reporting itself idle until `promise` settles.
  async trackTask(promise) {
    this.#taskCount++;
    this.#reportActivity();
    try {
      return await promise;
    } finally {
      this.#taskCount--;
      this.#reportActivity();
    }
  }

  #buildRequest(action) {
    const held_uploads = this.uploadStore?.uploadIds.filter((id) => !this.#failedUploadIds.has(id)) ?? [];
    const { query, token } = this;
    return { query, token, held_uploads, is_link: this.#isLink, browser_language: navigator.language, ...action };
  }

  #enqueueRequest(action, replacesHistory) {
    const navigationCount = this.#navigationCount;
    const isCurrent = () => navigationCount === this.#navigationCount;
    this.#queuedCount++;
    this.#commits = this.#commits.then(async () => {
      try {
        const frame = isCurrent() && (await this.#requestCommittedFrame(action));
        if (!isCurrent()) return undefined;
        this.#acceptFrame(frame, replacesHistory);
        return frame;
      } catch (error) {
        if (this.frame) this.#showCommitted(this.frame); // the controls return to the state in use
        this.display.showError(error);
        return undefined;
      } finally {
        this.#queuedCount--;
        this.previews.resendAction();
        this.#followPendingInputs();
      }
    });
    return this.trackTask(this.#commits);
  }

  async #requestCommittedFrame(action) {
    for (;;) {
      const frame = await this.transport.requestFrame(this.#buildRequest(action));
      if (!frame.missing_uploads.length) return frame;
      for (const uploadId of frame.missing_uploads) await this.#restoreUpload(uploadId);
    }
  }

  async #restoreUpload(uploadId) {
    try {
      const upload = await this.uploadStore.loadUpload(uploadId);
      const restoredId = upload && (await this.transport.uploadFiles(upload.kind, upload.files));
      if (restoredId !== uploadId) this.#failedUploadIds.add(uploadId);
    } catch (error) {
      this.#failedUploadIds.add(uploadId);
      this.display.showError(error);
    }
  }

  async #runTransfer(messageKey, transferData) {
    this.display.clearNotices();
    this.display.setTransfer(messageKey);
    try {
      return await this.trackTask(transferData());
    } catch (error) {
      this.display.showError(error);
      return undefined;
    } finally {
      this.display.setTransfer("");
    }
  }

  #acceptFrame(frame, replacesHistory) {
    if (frame.query !== this.address.getQuery())
      this.address[replacesHistory ? "replaceQuery" : "pushQuery"](frame.query);
    this.query = frame.query;
    this.#isLink &&= frame.is_placeholder;
    this.#showCommitted(frame);
    this.display.addNotices(frame.notices);
  }

  #showCommitted(frame) {
    this.frame = frame;
    this.#isPreviewShown = this.#isPreviewPending = false;
    this.display.showFrame(frame);
  }

  #showPreview(frame) {
    if (frame.missing_uploads.length || (frame.is_placeholder && !this.frame.is_placeholder)) {
      // The server has lost this state's inputs, as after a restart. A committed request brings them back.
      this.#markPreviewStale();
      if (!this.#queuedCount) this.#enqueueRequest({}, true);
      return;
    }
    this.#isPreviewShown = true;
    this.#isPreviewPending = frame.is_pending;
    this.display.showPreview(frame);
    this.#followPendingInputs();
  }

  #markPreviewStale() {
    this.#isPreviewShown = true;
    this.display.markStale();
  }

  // Asks again while an input is pending. This runs beside the previews, so a prediction never slows a drag.
  async #followPendingInputs() {
    if (this.#isFollowing) return;
    this.#isFollowing = true;
    while (
      !this.#queuedCount &&
      (this.#isPreviewShown && this.previews.action ? this.#isPreviewPending : this.frame?.is_pending)
    ) {
      const minimumInterval = waitMs(Math.max(MIN_FOLLOW_INTERVAL_MS, this.transport.paceMs ?? 0));
      const frame = await this.trackTask(this.#followOnce()).catch(() => waitMs(RETRY_DELAY_MS));
      if (frame?.is_pending || this.previews.action) await minimumInterval;
    }
    this.#isFollowing = false;
    this.#reportActivity();
  }

  async #followOnce() {
    const { actionCount } = this;
    const action = this.frame.is_placeholder ? null : this.previews.action;
    const frame = await this.transport.requestFrame(
      this.#buildRequest({ ...action, is_preview: Boolean(action), should_wait: true }),
    );
    if (actionCount !== this.actionCount || this.#queuedCount) return undefined;
    if (frame.missing_uploads.length) {
      this.#enqueueRequest({}, true);
    } else if (!action) {
      this.#acceptFrame(frame, true);
      this.previews.resendAction();
    } else if (action === this.previews.action) {
      this.#showPreview(frame);
    } else if (this.previews.action) {
      this.display.showDeferredBlocks(frame);
    }
    return frame;
  }

  #reportActivity() {
    this.display.setIdle(!this.#taskCount && !this.#isFollowing && !this.previews.isBusy);
  }
}
