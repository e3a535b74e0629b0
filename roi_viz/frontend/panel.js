// A Panel. Plotly draws it at rest. A canvas covers that drawing for a preview, and until Plotly has caught up.
import { BoxEditor } from "./box_editor.js";
import { ShapePainter } from "./canvas.js";
import { createElement, setText, updateProperties } from "./dom.js";
import { FigureView, hasRangeChange, hasTouchScreen } from "./figure.js";
import { fitView, formatBox } from "./geometry.js";
import { completeFigure, encodeRaster } from "./panel_figure.js";
import { PanelGestures } from "./panel_gestures.js";
import { PanelImage } from "./panel_image.js";
import { EXPORT_SIZE, EXPORT_THEME, createConfig } from "./plotly.js";

const MIN_PLOTLY_SIDE = 10; // Plotly ignores a smaller width or height
const MIN_ZOOMABLE_WIDTH = 160; // a smaller panel is a thumbnail
const MIN_ZOOMED_SIDE = 2; // in pixels of an image, or cells of a map

export class PanelView extends FigureView {
  size = [0, 0];
  zoom = null; // a part of `block.view`
  tool = null; // the drag mode that the user has picked

  constructor(context, block) {
    super(context, block, "panel");
    this.image = new PanelImage(context, () => this.paintFigure());
    this.canvas = createElement("canvas");
    this.scratchCanvas = createElement("canvas");
    this.boxEditor = new BoxEditor(this, context.client);
    const layers = createElement("div", { className: "layers" }, this.image.element, this.canvas);
    this.area.append(layers, this.boxEditor.element);
    this.axes = ["x-ticks", "y-ticks"].map((className) => createElement("div", { className }));
    this.axisLabel = createElement("p", { className: "note axis-label" });
    this.element.append(createElement("div", { className: "plot" }, this.area, ...this.axes), this.axisLabel);
    this.gestures = new PanelGestures(this);
  }

  get view() {
    return this.zoom ?? this.block.view;
  }

  get aspect() {
    const [x1, y1, x2, y2] = this.block.view;
    return this.block.plot_aspect || (x2 - x1) / (y2 - y1);
  }

  // The caption holds the button that ends a zoom.
  get isZoomable() {
    return this.size[0] >= MIN_ZOOMABLE_WIDTH && !this.caption.hidden;
  }

  get isZoomed() {
    return Boolean(this.zoom || this.block.is_zoomed);
  }

  get editsBox() {
    return Boolean(this.block.draggable) && !this.tool && !this.context.transport.isStatic;
  }

  // Maps panel units to CSS pixels of the area. The y axis of a plot runs up.
  get transform() {
    const [x1, y1, x2, y2] = this.view;
    const [top, bottom] = this.block.plot_aspect ? [y2, y1] : [y1, y2];
    const [scaleX, scaleY] = [this.size[0] / (x2 - x1), this.size[1] / (bottom - top)];
    return { scaleX, scaleY, offsetX: -x1 * scaleX, offsetY: -top * scaleY };
  }

  updateBlock(block, isPreview) {
    const { element, area, context } = this;
    // A zoom ends with the box that it was made for, unless the user drew the new box inside that zoom.
    const isNewSubject = this.subject !== context.subject && !this.boxEditor.editedBox;
    if (isNewSubject || String(block.view) !== String(this.block.view) || (block.zoom_parameter && !isPreview))
      this.zoom = null;
    Object.assign(this, { block, subject: context.subject, figure: isPreview ? null : context.figures[block.id] });
    this.updateCaption();
    setText(this.axisLabel, block.x_label);
    element.style.setProperty("--aspect", this.aspect.toFixed(4));
    element.classList.toggle("has-x-ticks", block.x_ticks.length > 0);
    element.classList.toggle("has-y-ticks", block.y_ticks.length > 0);
    element.classList.toggle("is-plot", block.plot_aspect > 0);
    area.classList.toggle("is-draggable", Boolean(block.draggable));
    area.classList.toggle("is-clickable", block.pointer !== "none");
    const takesKeys = block.draggable || Object.keys(block.key_changes).length > 0;
    updateProperties(area, {
      tabIndex: takesKeys ? 0 : -1,
      role: takesKeys ? "application" : "group",
      ariaLabel: [block.title, block.description].filter(Boolean).join(". "),
    });
    updateProperties(this.title, { title: block.description ?? "" });
    // A canvas's fallback content is what a screen reader gets of its numbers.
    setText(this.canvas, block.shapes.flatMap((shape) => shape.texts ?? []).join(" "));
    this.image.setBackground(block.background?.type === "ImageLayer" ? block.background : undefined);
    this.paintFigure();
  }

  convertToPixels([x, y]) {
    const { scaleX, scaleY, offsetX, offsetY } = this.transform;
    return [x * scaleX + offsetX, y * scaleY + offsetY];
  }

  getPointerPosition({ clientX, clientY }) {
    const { left, top } = this.area.getBoundingClientRect();
    const { scaleX, scaleY, offsetX, offsetY } = this.transform;
    return [(clientX - left - offsetX) / scaleX, (clientY - top - offsetY) / scaleY];
  }

  // Returns all that Plotly's drawing depends on, or null for a preview.
  getSignature() {
    const { figure, view, size, tool, context, block } = this;
    const images = [this.image.key, this.image.layers.map(({ area }) => area), block.background?.pixels];
    return figure ? JSON.stringify([figure, view, size, tool, images, context.theme, context.messages]) : null;
  }

  paintFigure() {
    this.markZoom(this.isZoomed);
    if (!this.size[0] || !this.size[1]) return;
    const signature = this.getSignature();
    const isAtRest = signature !== null && signature === this.drawnSignature;
    this.element.classList.toggle("is-at-rest", isAtRest);
    this.boxEditor.updateHandles();
    if (isAtRest) return;
    this.paintCanvas();
    this.context.figureQueue.postponeDrawing();
    if (signature) this.context.figureQueue.addView(this);
  }

  paintCanvas() {
    const { canvas, block } = this;
    const [width, height] = this.size.map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.scale(width / this.size[0], height / this.size[1]);
    const painter = new ShapePainter(context, this.transform, this.context.theme);
    if (block.background?.type === "Raster") painter.drawRaster(block.background, this.scratchCanvas);
    painter.drawShapes(block.shapes);
    this.image.positionLayers((point) => this.convertToPixels(point));
    [block.x_ticks, block.y_ticks].forEach((ticks, axis) => this.updateTicks(ticks, axis));
  }

  updateTicks(ticks, axis) {
    const getPercentage = (value) => (100 * this.convertToPixels([value, value])[axis]) / this.size[axis];
    const positioned = ticks
      .map(([value, text]) => [getPercentage(value).toFixed(2), text])
      .filter(([percentage]) => percentage >= 0 && percentage <= 100);
    const signature = JSON.stringify(positioned);
    if (this.axes[axis].signature === signature) return;
    this.axes[axis].signature = signature;
    const createTick = ([at, text]) => createElement("span", { style: `${axis ? "top" : "left"}:${at}%` }, text);
    this.axes[axis].replaceChildren(...positioned.map(createTick));
  }

  buildFigure(size, theme) {
    const { block, view } = this;
    const figure = this.context.figures[block.id];
    const isColorRaster = block.background?.type === "Raster" && figure.data[0].type !== "heatmap";
    const images = isColorRaster
      ? [{ source: encodeRaster(block.background), area: block.background.area }]
      : this.image.layers;
    return completeFigure({ figure, block, view, size, theme, images });
  }

  async drawFigure() {
    const signature = this.getSignature();
    if (!signature || signature === this.drawnSignature || Math.min(...this.size) < MIN_PLOTLY_SIDE) return;
    const { block, context, isZoomable } = this;
    const figure = this.buildFigure(this.size, context.theme);
    // A finger scrolls the page, unless the panel is zoomed or it has picked a tool.
    const defaultTool = block.draggable || !isZoomable ? false : hasTouchScreen() ? this.isZoomed && "pan" : "zoom";
    figure.layout.dragmode = this.tool ?? defaultTool;
    this.boxTool ??= {
      ...{ name: "box", icon: Plotly.Icons.drawrect, attr: "dragmode", val: false },
      click: () => this.selectTool(null),
    };
    this.boxTool.title = context.messages.draw;
    const config = createConfig(context.messages, block.draggable ? [this.boxTool] : []);
    this.drawnSignature = signature;
    await this.plotFigure(figure, isZoomable ? config : { ...config, displayModeBar: false, scrollZoom: false });
    this.paintFigure();
    this.image.requestDetail(this.view, this.size[0] * devicePixelRatio);
  }

  buildExport() {
    const height = Math.max(Math.min(EXPORT_SIZE[1], EXPORT_SIZE[0] / this.aspect), MIN_PLOTLY_SIDE);
    const figure = this.buildFigure([Math.max(height * this.aspect, MIN_PLOTLY_SIDE), height], EXPORT_THEME);
    figure.layout.xaxis.title = { text: this.axisLabel.innerHTML };
    return figure;
  }

  selectTool(tool) {
    this.tool = tool;
    this.paintFigure();
  }

  handleRelayout(changes) {
    if (changes.dragmode) return this.selectTool(changes.dragmode);
    if (!hasRangeChange(changes)) return;
    const { xaxis, yaxis, meta } = this.graph.layout;
    const edges = [Math.min, Math.max].flatMap((select) => [select(...xaxis.range), select(...yaxis.range)]);
    this.drawnSignature = null;
    Plotly.Fx.unhover(this.graph); // the label would point at another cell
    if (this.block.draggable && this.tool === "zoom") this.tool = null; // the next drag draws the box
    this.commitZoom(edges.map((edge) => edge - meta.offset));
  }

  showZoom(view) {
    const { block } = this;
    if (!this.isZoomable) return;
    // A zoom that is a link parameter may leave `block.view`, since the next frame brings the cells there.
    const bounds = block.zoom_parameter ? null : block.view;
    this.zoom = block.plot_aspect ? fitView(view, bounds) : fitView(view, bounds, this.aspect, MIN_ZOOMED_SIDE);
    this.paintFigure();
  }

  commitZoom(view) {
    this.showZoom(view);
    // A hovering pointer keeps the panel in a preview, which Plotly does not draw.
    this.image.requestDetail(this.view, this.size[0] * devicePixelRatio);
    const { zoom_parameter, is_zoomed } = this.block;
    if (!this.zoom || !zoom_parameter || this.context.transport.isStatic) return;
    const changes = { [zoom_parameter]: formatBox(this.zoom.map((edge) => Number(edge.toFixed(2)))) };
    this.client.commitAction({ changes }, { replacesHistory: is_zoomed });
  }

  resetZoom() {
    Object.assign(this, { zoom: null, tool: null });
    if (this.block.is_zoomed) this.client.commitAction({ changes: { [this.block.zoom_parameter]: "" } });
    this.paintFigure();
  }
}
