// The viewer: draws the frames that roi_viz/pages/frames.py builds. It holds no pooling arithmetic.
import { FrameClient, RefusalError } from "./client.js";
import { createElement, saveFile, setChildren, setRichText } from "./dom.js";
import { fitFigures, hasClippedCaption } from "./layout.js";
import { NoticeList } from "./notices.js";
import { BlockRenderer, iterateBlocks } from "./renderer.js";
import { UploadStore, getTabToken } from "./upload_store.js";

const BASE_FONT_SIZE = 16;
const MIN_FONT_SIZE = 12;
const MIN_PRESENTED_FONT_FRACTION = 0.025; // of the window's height
// A pending scene replaces the previous one only after this long, so that quick work does not flicker.
const PLACEHOLDER_DELAY_MS = 400;
// Used until the first frame brings the translated messages.
const INITIAL_MESSAGES = {
  offline: "The server does not answer. Trying again…",
  failed: "The page could not be loaded.",
};

const browserAddress = {
  getQuery: () => location.search.slice(1),
  pushQuery: (query) => history.pushState(null, "", `?${query}`),
  replaceQuery: (query) => history.replaceState(null, "", `?${query}`),
};

class Viewer {
  constructor(root, transport) {
    const token = transport.uploadFiles ? getTabToken() : "";
    const uploadStore = transport.uploadFiles && new UploadStore(token);
    this.root = root;
    this.client = new FrameClient({ transport, display: this, address: browserAddress, token, uploadStore });
    this.context = {
      client: this.client,
      transport,
      messages: INITIAL_MESSAGES,
      downloadExport: (name) => this.downloadExport(name),
    };
    this.chromeRenderer = new BlockRenderer(this.context);
    this.bodyRenderer = new BlockRenderer(this.context);
    this.lessonRenderer = new BlockRenderer(this.context);
    this.lessonSlot = createElement("div");
    this.notices = new NoticeList(this.context);
    this.brand = createElement("span", { className: "brand" }, "roi-viz");
    this.header = createElement("header");
    this.headline = createElement("h1");
    this.heading = createElement("div", { className: "heading-row" });
    this.controls = createElement("div", { className: "controls" });
    this.body = createElement("main");
    root.classList.add("roi-viewer");
    root.classList.toggle("is-static", Boolean(transport.isStatic));
    root.replaceChildren(this.header, this.heading, this.controls, this.body, this.notices.element);
  }

  addListeners() {
    const updateLayout = () => this.chrome && this.updateLayout();
    addEventListener("resize", updateLayout);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", updateLayout);
    // The page can scroll by the notices' height, so that they cover nothing for good.
    const reserveNoticeHeight = () =>
      this.root.style.setProperty("--notice-height", `${this.notices.element.offsetHeight}px`);
    new ResizeObserver(reserveNoticeHeight).observe(this.notices.element);
    if (this.context.transport.isStatic) return;
    addEventListener("popstate", () => this.client.openAddress());
    this.root.ondragover = (event) => event.preventDefault();
    this.root.ondrop = (event) => {
      event.preventDefault();
      const upload = this.chromeRenderer.views.values().find((view) => view.uploadFiles);
      upload?.uploadFiles([...event.dataTransfer.files]);
    };
  }

  showFrame(frame) {
    this.showChrome(frame.chrome);
    this.showLessonCard(frame, false);
    this.notices.setTexts("status", frame.status);
    if (frame.is_placeholder && this.hasScene) {
      this.placeholderFrame = frame;
      this.placeholderTimer ??= setTimeout(() => this.showBody(this.placeholderFrame), PLACEHOLDER_DELAY_MS);
      this.markStale();
    } else {
      this.showBody(frame);
    }
  }

  showChrome(chrome) {
    if (chrome === this.chrome) return;
    this.chrome = chrome;
    this.context.messages = chrome.messages;
    document.title = chrome.title;
    document.documentElement.lang = chrome.language;
    this.root.classList.toggle("is-presenting", chrome.is_presenting);
    const blocks = [chrome.navigation, chrome.actions, chrome.tabs, chrome.toolbar];
    const [navigation, actions, tabs, toolbar] = this.chromeRenderer.renderBlocks(blocks);
    navigation.role = "navigation";
    setRichText(this.headline, chrome.headline, this.client);
    this.heading.classList.toggle("has-many-tabs", chrome.tabs.children.length > 2);
    setChildren(this.header, [this.brand, navigation, actions]);
    setChildren(this.heading, [this.headline, tabs]);
    setChildren(this.controls, [this.lessonSlot, toolbar]);
  }

  // During a drag the card keeps its height, so that its changing text cannot move the figures.
  showLessonCard({ lesson_card }, isPreview) {
    const { style } = this.lessonSlot;
    if (lesson_card)
      style.height = isPreview ? style.height || `${this.lessonSlot.getBoundingClientRect().height}px` : "";
    this.lessonSlot.hidden = !lesson_card;
    this.root.classList.toggle("has-lesson", Boolean(lesson_card));
    setChildren(this.lessonSlot, this.lessonRenderer.renderBlocks(lesson_card ? [lesson_card] : []));
  }

  showBody(frame) {
    clearTimeout(this.placeholderTimer);
    this.placeholderTimer = null;
    this.hasScene = !frame.is_placeholder;
    this.context.theme ??= this.readTheme();
    const hadContentBelowFold = this.body.querySelector(".is-below-fold");
    this.renderBody(frame, false);
    // The figures are fitted again only when the page's structure changes, never for a change of their content.
    const blocks = [...iterateBlocks(frame.body)].filter(({ type }) => ["Panel", "Chart", "Table"].includes(type));
    const { is_presenting, language, headline } = this.chrome;
    const aspects = blocks.map((block) => [
      block.id,
      this.bodyRenderer.findView(block).aspect?.toFixed(2),
      block.rows?.length,
    ]);
    const structure = JSON.stringify([
      aspects,
      is_presenting,
      language,
      headline,
      frame.lesson_card?.children[0].paragraphs[0],
      frame.is_placeholder,
      this.body.offsetTop,
    ]);
    if (structure !== this.structure || hasClippedCaption(this.body)) this.updateLayout();
    if (structure !== this.structure && this.chrome.focus) {
      this.body.querySelector(`[data-testid="roi-${this.chrome.focus}"]`)?.focus({ preventScroll: true });
    }
    if (structure === this.structure && !hadContentBelowFold) {
      this.body.querySelector(".is-below-fold")?.scrollIntoView({ block: "nearest" });
    }
    this.structure = structure;
  }

  showPreview(frame) {
    this.showLessonCard(frame, true);
    this.renderBody(frame, true);
  }

  renderBody(frame, isPreview) {
    setChildren(this.body, this.bodyRenderer.renderBlocks([frame.body], isPreview));
    this.body.classList.remove("is-stale");
  }

  showDeferredBlocks(frame) {
    for (const block of iterateBlocks(frame.body))
      if (block.type === "Bars") this.bodyRenderer.findView(block)?.updateDeferred(block);
  }

  markStale() {
    this.body.classList.add("is-stale");
  }

  updateLayout() {
    const theme = this.readTheme();
    if (JSON.stringify(theme) !== JSON.stringify(this.context.theme)) {
      this.context.theme = theme;
      this.bodyRenderer.repaintPanels();
    }
    fitFigures(this.root, this.body);
  }

  readTheme() {
    const { color, fontFamily, fontSize } = getComputedStyle(this.root);
    const minFontSize = Math.max(
      this.chrome.is_presenting ? MIN_PRESENTED_FONT_FRACTION * innerHeight : 0,
      MIN_FONT_SIZE,
    );
    return { textColor: color, fontFamily, scale: parseFloat(fontSize) / BASE_FONT_SIZE, minFontSize };
  }

  async downloadExport(name) {
    const file = await this.client.requestExport(name);
    if (file) saveFile(file.blob, file.fileName);
  }

  addNotices(texts) {
    this.notices.addTexts("warning", texts);
  }

  clearNotices() {
    this.notices.setTexts("warning", []);
  }

  showError(error) {
    if (!(error instanceof RefusalError)) console.error(error);
    this.addNotices([(error instanceof RefusalError && error.message) || this.context.messages.failed]);
  }

  setOffline(isOffline) {
    if (isOffline) this.markStale();
    this.notices.setTexts("connection", isOffline ? [this.context.messages.offline] : []);
  }

  setTransfer(messageKey) {
    this.notices.setTexts("transfer", messageKey ? [this.context.messages[messageKey]] : []);
  }

  // Idle is reported after the next paint, when the resize observers have redrawn the panels.
  setIdle(isIdle) {
    const request = (this.idleRequest = {});
    if (!isIdle) this.root.dataset.idle = false;
    else requestAnimationFrame(() => setTimeout(() => request === this.idleRequest && (this.root.dataset.idle = true)));
  }
}

function loadStylesheet(href) {
  return new Promise((onload) =>
    document.head.append(createElement("link", { rel: "stylesheet", href, onload, onerror: onload })),
  );
}

// Shows the app in `root`. docs/architecture.md describes the members of a transport.
export async function mountViewer(root, transport) {
  const viewer = new Viewer(root, transport);
  await loadStylesheet(transport.stylesheetUrl ?? new URL("viewer.css", import.meta.url));
  viewer.addListeners();
  transport.connectTab?.(viewer.client.token);
  if (transport.initialFrame) viewer.showFrame(transport.initialFrame);
  if (transport.isStatic) viewer.client.trackTask(Promise.resolve());
  else await viewer.client.openAddress();
}
