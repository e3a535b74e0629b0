// The viewer: draws the frames that roi_viz/pages/frames.py builds. It holds no pooling arithmetic.
import { FrameClient, RefusalError } from "./client.js";
import { createButton, createElement, setChildren, setRichText, setText } from "./dom.js";
import { fitFigures, hasClippedCaption, measureOverflow, measurePageTop } from "./layout.js";
import { NoticeList } from "./notices.js";
import { FigureQueue } from "./plotly.js";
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

// Streamlit reads its own `embed` parameters from the address, so they stay in it.
const EMBED_PARAMETERS = location.search.match(/(?<=[?&])embed(_options)?=[^&]*/g) ?? [];
const formatSearch = (query) => `?${[query, ...EMBED_PARAMETERS].join("&")}`;
const browserAddress = {
  getQuery: () => location.search.slice(1).replaceAll(/&embed(_options)?=[^&]*/g, ""),
  pushQuery: (query) => history.pushState(null, "", formatSearch(query)),
  replaceQuery: (query) => history.replaceState(null, "", formatSearch(query)),
};

// docs/architecture.md describes the members of a transport.
export class Viewer {
  constructor(root, transport) {
    const token = transport.uploadFiles ? getTabToken() : "";
    const uploadStore = transport.uploadFiles && new UploadStore(token);
    this.root = root;
    this.client = new FrameClient({ transport, display: this, address: browserAddress, token, uploadStore });
    this.context = { client: this.client, transport, messages: INITIAL_MESSAGES, imageSources: new Map() };
    this.context.figureQueue = new FigureQueue(this.context);
    this.chromeRenderer = new BlockRenderer(this.context);
    this.bodyRenderer = new BlockRenderer(this.context);
    this.lessonRenderer = new BlockRenderer(this.context);
    this.lessonSlot = createElement("div", { className: "lesson-slot" });
    this.notices = new NoticeList(this.context);
    this.brand = createElement("span", { className: "brand" }, "roi-viz");
    this.header = createElement("header");
    this.headline = createElement("h1");
    this.heading = createElement("div", { className: "heading-row" });
    this.controls = createElement("div", { className: "controls" });
    this.body = createElement("main");
    // On a phone, the host's toolbar follows the viewer.
    this.settingsLink = createButton("", () => transport.scrollToToolbar(), "button is-link settings-link");
    root.classList.add("roi-viewer");
    root.classList.toggle("is-static", Boolean(transport.isStatic));
    root.classList.toggle("is-embedded", Boolean(transport.showChrome));
    root.replaceChildren(
      this.header,
      this.heading,
      this.settingsLink,
      this.lessonSlot,
      this.controls,
      this.body,
      this.notices.element,
    );
    this.stylesheetLoading = loadStylesheet(transport.stylesheetUrl ?? new URL("viewer.css", import.meta.url));
    this.addListeners();
  }

  // Shows the state in the address, once `root` is in the document.
  async startViewer() {
    const { initialFrame, isStatic } = this.context.transport;
    await this.stylesheetLoading;
    // What lies above the viewer can change its height, as Streamlit's widgets do when they are redrawn.
    for (let parent = this.root.parentElement; parent; parent = parent.parentElement) this.pageObserver.observe(parent);
    if (initialFrame) this.showFrame(initialFrame);
    await (isStatic ? this.client.trackTask(Promise.resolve()) : this.client.openAddress());
  }

  addListeners() {
    addEventListener("resize", () => this.updateLayout());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.updateTheme());
    this.pageObserver = new ResizeObserver(() => {
      if (measurePageTop(this.body) !== this.bodyTop) requestAnimationFrame(() => this.updateLayout());
    });
    // The page can scroll by the notices' height, so that they cover nothing for good.
    const reserveNoticeHeight = () =>
      this.root.style.setProperty("--notice-height", `${this.notices.element.offsetHeight}px`);
    new ResizeObserver(reserveNoticeHeight).observe(this.notices.element);
    if (this.context.transport.isStatic) return;
    const { pathname } = location;
    addEventListener("popstate", () => location.pathname === pathname && this.client.openAddress());
    addEventListener("keydown", ({ key }) => {
      const endsPresent = key === "Escape" && !this.root.querySelector(".popover:not([hidden]), .is-editing");
      if (endsPresent && this.chrome?.is_presenting) this.client.commitAction({ changes: { present: "0" } });
    });
    this.root.ondragover = (event) => event.preventDefault();
    this.root.ondrop = (event) => {
      event.preventDefault();
      const upload = [...iterateBlocks(this.chrome.toolbar)].find(({ type }) => type === "Upload");
      const files = [...event.dataTransfer.files].slice(0, upload?.is_multiple ? Infinity : 1);
      if (upload && files.length) this.client.uploadFiles(upload.id, files);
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
    this.context.transport.showChrome?.(frame);
  }

  // A host with `showChrome` draws the chrome itself, except in Present, where the viewer fills the window.
  showChrome(chrome) {
    if (chrome === this.chrome) return;
    const { messages, title, language, is_presenting } = (this.chrome = chrome);
    const isEmbedded = Boolean(this.context.transport.showChrome) && !is_presenting;
    this.context.messages = messages;
    setText(this.settingsLink, messages.settings);
    this.settingsLink.hidden = !chrome.toolbar.children.length;
    document.title = title;
    document.documentElement.lang = language;
    this.root.classList.toggle("is-presenting", is_presenting);
    this.root.classList.toggle("is-embedded", isEmbedded);
    const blocks = isEmbedded ? [] : [chrome.navigation, chrome.actions, chrome.toolbar, chrome.tabs].filter(Boolean);
    const [navigation, actions, toolbar, tabs] = this.chromeRenderer.renderBlocks(blocks);
    if (navigation) navigation.role = "navigation";
    setRichText(this.headline, chrome.headline, this.client);
    this.heading.classList.toggle("has-many-tabs", chrome.tabs?.options.length > 2);
    setChildren(this.header, isEmbedded ? [] : [this.brand, navigation, actions].filter(Boolean));
    setChildren(this.heading, isEmbedded ? [] : [this.headline, tabs].filter(Boolean));
    setChildren(this.controls, [toolbar].filter(Boolean));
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
    Object.assign(this.context, { figures: frame.figures, subject: frame.subject });
    const hadContentBelowFold = this.body.querySelector(".is-below-fold");
    this.renderBody(frame, false);
    // The figures are fitted again only if the page's structure has changed, or if it no longer fits the window.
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
    ]);
    const hasMoved = measurePageTop(this.body) !== this.bodyTop || (this.fitsWindow && measureOverflow(this.body) > 0);
    if (structure !== this.structure || hasMoved || hasClippedCaption(this.body)) this.updateLayout();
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
    if (!this.chrome || !this.root.isConnected) return;
    this.updateTheme();
    this.bodyTop = measurePageTop(this.body);
    fitFigures(this.body);
    this.fitsWindow = measureOverflow(this.body) <= 0;
  }

  updateTheme() {
    const theme = this.chrome && this.readTheme();
    if (JSON.stringify(theme) === JSON.stringify(this.context.theme)) return;
    this.context.theme = theme;
    this.bodyRenderer.repaintFigures();
  }

  readTheme() {
    const { color, fontFamily, fontSize, caretColor } = getComputedStyle(this.body);
    const isPresenting = this.chrome.is_presenting;
    return {
      textColor: color,
      mutedColor: caretColor, // viewer.css resolves --muted through this property
      fontFamily,
      scale: parseFloat(fontSize) / BASE_FONT_SIZE,
      noteSize: parseFloat(fontSize) * (isPresenting ? 1 : 0.875),
      minFontSize: Math.max(isPresenting ? MIN_PRESENTED_FONT_FRACTION * innerHeight : 0, MIN_FONT_SIZE),
    };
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
    this.root.dataset.actionCount = this.client.actionCount;
    if (!isIdle) this.root.dataset.idle = false;
    else requestAnimationFrame(() => setTimeout(() => request === this.idleRequest && (this.root.dataset.idle = true)));
  }
}

function loadStylesheet(href) {
  return new Promise((onload) =>
    document.head.append(createElement("link", { rel: "stylesheet", href, onload, onerror: onload })),
  );
}
