// What a Panel and a Chart have in common: a caption with downloads, a Plotly graph, and the mark of a zoom.
import { createButton, createElement, setRichText, setText, updateProperties } from "./dom.js";
import { saveFigure } from "./plotly.js";

export const hasTouchScreen = () => matchMedia("(pointer: coarse)").matches;

function canScroll(element) {
  const isScroller = /auto|scroll/.test(getComputedStyle(element).overflowY);
  if (isScroller && element.scrollHeight > element.clientHeight + 1) return true;
  return Boolean(element.parentElement) && canScroll(element.parentElement);
}

// A subclass defines drawFigure(), buildExport(), handleRelayout(changes) and resetZoom().
export class FigureView {
  constructor(context, block, className) {
    Object.assign(this, { context, client: context.client, block });
    this.title = createElement("h2");
    this.subtitle = createElement("p", { className: "note" });
    const downloads = ["png", "svg"].map((format) => createButton(format.toUpperCase(), () => this.saveAs(format), ""));
    this.downloads = createElement("div", { className: "figure-downloads" }, ...downloads);
    this.resetButton = createButton("", () => this.resetZoom(), "button is-primary reset-zoom");
    this.caption = createElement("figcaption", {}, this.downloads, this.title, this.subtitle, this.resetButton);
    this.graph = createElement("div", { className: "graph" });
    this.area = createElement("div", { className: "area" }, this.graph);
    this.area.dataset.testid = `roi-${block.id}`;
    this.element = createElement("figure", { className }, this.caption);
    // The wheel scrolls a page that can scroll. With Ctrl, which a touchpad's pinch also sends, it always zooms.
    const filterWheel = (event) => !event.ctrlKey && canScroll(this.element) && event.stopPropagation();
    this.area.addEventListener("wheel", filterWheel, { capture: true, passive: true });
    this.resizeObserver = new ResizeObserver(([{ contentRect }]) => {
      this.size = [contentRect.width, contentRect.height];
      this.paintFigure();
    });
    this.resizeObserver.observe(this.area);
  }

  updateCaption() {
    const { title, subtitle, height } = this.block;
    setText(this.title, title);
    setRichText(this.subtitle, subtitle, this.client);
    updateProperties(this.caption, { hidden: !title && !subtitle });
    updateProperties(this.downloads, { title: this.context.messages.save_figure });
    this.element.style.setProperty("--height", height);
  }

  markZoom(isZoomed) {
    setText(this.resetButton, isZoomed ? this.context.messages.reset_zoom : "");
    updateProperties(this.resetButton, { hidden: !isZoomed });
    this.area.classList.toggle("is-zoomed", isZoomed);
  }

  async plotFigure({ data, layout }, config) {
    const isFirst = !this.graph.on;
    await Plotly.react(this.graph, data, layout, config);
    if (isFirst) this.graph.on("plotly_relayout", (changes) => this.handleRelayout(changes));
  }

  saveAs(format) {
    const caption = { id: this.block.id, title: this.title.textContent, subtitle: this.subtitle.textContent };
    const saving = this.context.figureQueue.loadPlotly().then(() => saveFigure(this.buildExport(), caption, format));
    this.client.trackTask(saving).catch((error) => this.client.display.showError(error));
  }

  disposeView() {
    this.resizeObserver.disconnect();
    if (this.graph.on) Plotly.purge(this.graph);
  }
}

export function hasRangeChange(relayoutChanges) {
  return Object.keys(relayoutChanges).some((key) => key.includes(".range"));
}
