// A Chart: a Plotly figure that a page defines itself. It is not redrawn during a drag.
import { FigureView, hasRangeChange, hasTouchScreen } from "./figure.js";
import { EXPORT_SIZE, EXPORT_THEME, applyTheme, createConfig } from "./plotly.js";

export class ChartView extends FigureView {
  revision = 1; // Plotly keeps the user's zoom until this changes

  constructor(context, block) {
    super(context, block, "chart");
    this.element.append(this.area);
  }

  updateBlock(block, isPreview) {
    const signature = JSON.stringify([block.data, block.layout]);
    this.element.classList.toggle("is-stale", isPreview && signature !== this.signature);
    if (isPreview && this.signature) return;
    this.block = block;
    this.updateCaption();
    if (signature !== this.signature || !this.graph.on) this.resetZoom();
    this.signature = signature;
  }

  paintFigure() {
    this.context.figureQueue.addView(this);
  }

  buildFigure([width, height], theme) {
    const { data, layout } = structuredClone(this.block); // Plotly writes into its arguments
    const dragmode = hasTouchScreen() ? false : "zoom"; // a finger scrolls the page until it picks a tool
    return { data, layout: { ...applyTheme(layout, theme), width, height, dragmode, uirevision: this.revision } };
  }

  async drawFigure() {
    if (!this.size?.every(Boolean)) return;
    const isFirst = !this.graph.on;
    await this.plotFigure(this.buildFigure(this.size, this.context.theme), createConfig(this.context.messages));
    if (isFirst) this.graph.on("plotly_doubleclick", () => this.resetZoom());
  }

  buildExport() {
    return this.buildFigure(EXPORT_SIZE, EXPORT_THEME);
  }

  handleRelayout(changes) {
    if (hasRangeChange(changes)) this.markZoom(true);
  }

  resetZoom() {
    this.revision++;
    this.markZoom(false);
    this.paintFigure();
  }
}
