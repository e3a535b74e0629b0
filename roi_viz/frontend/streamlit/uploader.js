// Works with st.file_uploader, through which every file travels. Streamlit keeps a file until its chip is removed and
// forgets it on a restart, so this removes the chips, and gives the uploader the files that the tab has kept.
import { RefusalError } from "../client.js";

const POLL_INTERVAL_MS = 50;
const APPEARANCE_TIMEOUT_MS = 60_000;
const RETRY_INTERVAL_MS = 5000;
const CHIP_SELECTOR = '[data-testid="stFileChipDeleteBtn"] button';
const KEY_PATTERN = /\bst-key-upload-(\w+)/;

const findUploader = (name) => document.querySelector(`.st-key-upload-${name}`);
const findInput = (name) => findUploader(name)?.querySelector("input[type=file]:enabled");
const waitMs = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

export class Uploader {
  #results = new Map(); // by the name of an uploader that is being watched
  #queue = Promise.resolve();
  #isDispatching = false;

  // `showHiddenUploader()` makes the script draw the uploader named "hidden".
  // `checkUpload(kind, byteCount)` rejects with the server's reason to refuse such an upload.
  constructor({ showHiddenUploader, checkUpload }) {
    Object.assign(this, { showHiddenUploader, checkUpload });
  }

  // Calls `listener(kind, files, uploading)` when the user gives files to a visible uploader.
  addListener(listener) {
    const handleFiles = ({ target, dataTransfer }) => {
      const name = KEY_PATTERN.exec(target.closest?.('[class*="st-key-upload-"]')?.className)?.[1];
      const files = [...((dataTransfer ?? target).files ?? [])];
      if (name && !this.#isDispatching && files.length) listener(name, files, this.#waitForResult(name, name, files));
    };
    for (const type of ["change", "drop"]) addEventListener(type, handleFiles, { capture: true });
  }

  // Resolves to the upload's id.
  sendFiles(kind, files) {
    const sending = this.#queue.then(async () => {
      this.showHiddenUploader();
      for (let waitedMs = 0; !findInput("hidden"); waitedMs += POLL_INTERVAL_MS) {
        if (waitedMs > APPEARANCE_TIMEOUT_MS) throw new RefusalError("");
        await waitMs(POLL_INTERVAL_MS);
      }
      const typedFiles = files.map((file) => new File([file], file.name, { type: `application/x-roi-${kind}` }));
      this.#dispatchFiles("hidden", typedFiles);
      return this.#waitForResult("hidden", kind, typedFiles);
    });
    this.#queue = sending.catch(() => {});
    return sending;
  }

  // Takes the server's answer to an upload. Returns false if nothing waits for it.
  receiveResult(result) {
    const isAwaited = this.#results.has(result.uploader);
    if (isAwaited) this.#results.set(result.uploader, result);
    else removeChips(result.uploader);
    return isAwaited;
  }

  #dispatchFiles(name, files) {
    const [input, transfer] = [findInput(name), new DataTransfer()];
    if (!input) return;
    for (const file of files) transfer.items.add(file);
    this.#isDispatching = true;
    Object.assign(input, { files: transfer.files }).dispatchEvent(new Event("change", { bubbles: true }));
    this.#isDispatching = false;
  }

  async #waitForResult(name, kind, files) {
    this.#results.set(name, null);
    const hadFocus = findUploader(name).contains(document.activeElement);
    const hasFailed = () => findUploader(name)?.querySelector('[data-testid="stFileChipIconError"]') !== null;
    let waitedMs = 0;
    do {
      await waitMs(POLL_INTERVAL_MS);
      // A chip appears once Streamlit has the upload's URL. It drops that message if a run starts before it is sent.
      const isRetryDue = (waitedMs += POLL_INTERVAL_MS) % RETRY_INTERVAL_MS === 0;
      if (isRetryDue && !findUploader(name)?.querySelector(CHIP_SELECTOR)) this.#dispatchFiles(name, files);
    } while (!this.#results.get(name) && !hasFailed());
    const { upload_id, error = "" } = this.#results.get(name) ?? {};
    this.#results.delete(name);
    while (removeChips(name)) await waitMs(POLL_INTERVAL_MS);
    if (hadFocus) findUploader(name)?.querySelector("button").focus(); // the chips had replaced the button
    if (upload_id) return upload_id;
    const byteCount = files.reduce((sum, file) => sum + file.size, 0);
    if (!error) await this.checkUpload(kind, byteCount);
    throw new RefusalError(error);
  }
}

// Returns whether there were any.
function removeChips(name) {
  const buttons = findUploader(name)?.querySelectorAll(CHIP_SELECTOR) ?? [];
  for (const button of buttons) button.click();
  return buttons.length > 0;
}
