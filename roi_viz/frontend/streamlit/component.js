// The viewer as a Streamlit component. Streamlit's widgets draw the chrome and report actions. The viewer applies those,
// owns the address, and tells the script what to draw next.
import { RefusalError } from "../client.js";
import { createElement, setChildren } from "../dom.js";
import { BlockRenderer, iterateBlocks } from "../renderer.js";
import { getTabToken } from "../upload_store.js";
import { Viewer } from "../viewer.js";
import { LiveRoute } from "./live_route.js";
import { Session } from "./session.js";
import { Uploader } from "./uploader.js";

const LINK_DELAY_MS = 40;
const STALE_DELAY_MS = 1000;
const RERUN_INTERVAL_MS = 1500;
const OFFLINE_DELAY_MS = 5000;

class StreamlitHost {
  // A widget never takes a value from the script. Where the state differs from the value that a widget holds, its
  // revision here grows, which replaces it with a new widget. So no widget can report an outdated value.
  #widgets = new Map();
  #editors = new Map();
  #link = { revision: 0, widget_revisions: {}, has_hidden_uploader: false };

  constructor({ plotly_url }) {
    const token = getTabToken();
    this.session = new Session(token, (event) => this.#handleEvent(event));
    this.route = new LiveRoute(token);
    this.uploader = new Uploader({
      showHiddenUploader: () => this.#sendLink({ has_hidden_uploader: true }),
      checkUpload: (kind, byteCount) => session.sendRequest({ failed_upload: [kind, byteCount] }),
    });
    const { route, session } = this;
    this.viewer = new Viewer(createElement("div"), {
      plotlyUrl: plotly_url,
      hasFullSizeImages: true,
      get paceMs() {
        return (route.isUsable ? route : session).paceMs;
      },
      requestFrame: (request) => this.#requestFrame(request),
      loadImage: (request) => session.sendRequest({ image: request }),
      uploadFiles: (kind, files) => this.uploader.sendFiles(kind, files),
      removeUpload: (uploadId) => session.sendRequest({ removed_upload: uploadId }),
      scrollToToolbar: () => document.querySelector(".st-key-toolbar").scrollIntoView({ behavior: "smooth" }),
      showChrome: (frame) => this.#showChrome(frame),
    });
    this.client = this.viewer.client;
    this.uploader.addListener((kind, files, uploading) => this.client.uploadFiles(kind, files, uploading));
    addEventListener("click", ({ target }) => {
      if (target.closest?.(".stDownloadButton button")) session.sendRequest({ awaits_export: true });
    });
  }

  updateComponent(component) {
    const { viewer } = this;
    const isMounted = viewer.root.parentElement === component.parentElement;
    if (!isMounted) component.parentElement.append(viewer.root);
    if (this.session.receiveData(component)) {
      this.route.isUsable = false;
      this.isRouteChecked = false;
      if (isMounted) {
        this.#sendLink({}); // the new session's first run lacked the tab's token
        this.client.restoreUploads(); // or the toolbar would name a stand-in until the next action
      }
    } else if (component.data.has_token && !this.isRouteChecked) {
      this.isRouteChecked = true;
      this.route.checkRoute();
    }
    if (component.data.link_revision === this.#link.revision) this.linkDrawing?.resolve();
    if (isMounted) return viewer.updateTheme();
    this.lastChrome = null;
    this.client.trackTask(viewer.startViewer());
  }

  // Draws a Table of controls, which has no counterpart among Streamlit's widgets, inside one of its popovers.
  mountEditor({ parentElement, data: { block_id } }) {
    if (!this.#editors.has(block_id)) {
      const element = createElement("div", { className: "roi-editor" });
      this.#editors.set(block_id, { element, renderer: new BlockRenderer(this.viewer.context) });
    }
    setChildren(parentElement, [this.#editors.get(block_id).element]);
    this.#renderEditors();
  }

  #renderEditors() {
    const blocks = this.client.frame ? [...iterateBlocks(this.client.frame.chrome.toolbar)] : [];
    for (const [id, { element, renderer }] of this.#editors)
      setChildren(element, renderer.renderBlocks(blocks.filter((block) => block.id === id)));
  }

  async #requestFrame(request) {
    const frame = this.route.isUsable && (await this.route.requestFrame(request));
    if (frame) return frame;
    const timers = [
      setTimeout(() => request.should_wait || this.viewer.markStale(), STALE_DELAY_MS),
      setTimeout(() => this.viewer.setOffline(true), OFFLINE_DELAY_MS),
      // A restarted server ignores the viewer's fragment until the whole script has run.
      setInterval(() => this.#sendLink({}), RERUN_INTERVAL_MS),
    ];
    try {
      return JSON.parse(await this.session.sendRequest({ frame: JSON.stringify(request) }));
    } finally {
      timers.forEach(clearTimeout);
      this.viewer.setOffline(false);
    }
  }

  #handleEvent(event) {
    const { action, widget, value, removed_upload, upload_id, error } = event;
    if (this.#widgets.has(widget)) this.#widgets.set(widget, value);
    // The script has run only the viewer for this event, so the widgets must be redrawn even if no frame changes them.
    this.lastChrome = null;
    if (!action) this.#sendLink({});
    if (event.uploader && this.uploader.receiveResult(event)) return;
    if (error) this.viewer.showError(new RefusalError(error));
    else if (removed_upload) this.client.removeUpload(removed_upload, action.changes);
    else this.client.commitAction(action ?? { attached_upload: upload_id });
  }

  // The widgets follow only the last of several queued actions, or they would briefly return to older values.
  #showChrome(frame) {
    this.#renderEditors();
    if (this.client.hasLaterActions) return;
    const { chrome, query } = frame;
    const widget_revisions = { ...this.#link.widget_revisions };
    const roots = [chrome.navigation, chrome.tabs, chrome.toolbar].filter(Boolean);
    for (const { type, id, value = "" } of roots.flatMap((root) => [...iterateBlocks(root)])) {
      const keepsRejectedText = type === "Field" && frame.is_rejected;
      if (!["Select", "Field"].includes(type) || keepsRejectedText) continue;
      if ((this.#widgets.get(id) ?? value) !== value) widget_revisions[id] = (widget_revisions[id] ?? 0) + 1;
      this.#widgets.set(id, value);
    }
    const signature = JSON.stringify([query, chrome, widget_revisions]);
    if (signature !== this.lastChrome) this.#sendLink({ query, widget_revisions });
    this.lastChrome = signature;
  }

  // The script's run waits for the frame's paint, since both need the browser's main thread.
  #sendLink(changes) {
    this.#link = { ...this.#link, ...changes, revision: this.#link.revision + 1 };
    this.linkDrawing?.resolve();
    this.linkDrawing = Promise.withResolvers();
    this.client.trackTask(this.linkDrawing.promise);
    this.linkTimer ??= setTimeout(() => {
      this.linkTimer = null;
      linkComponent.setStateValue("link", { ...this.#link, received_event_ids: this.session.eventIds });
    }, LINK_DELAY_MS);
  }
}

let host = null;
let linkComponent = null;

export function mountLink(component) {
  linkComponent = component;
}

export function mountViewer(component) {
  (host ??= new StreamlitHost(component.data)).updateComponent(component);
}

export function mountEditor(component) {
  host?.mountEditor(component);
}
