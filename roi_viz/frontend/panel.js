// A Panel: its caption, background, shapes and ticks, and the pointer and keyboard events on it.
import { BoxEditor } from "./box_editor.js";
import { ShapePainter } from "./canvas.js";
import { createButton, createElement, saveFile, setRichText, setText, updateProperties } from "./dom.js";
import { formatBox } from "./geometry.js";

const CLICK_TOLERANCE_PIXELS = 3;
// The browser holds `pointermove` back until the next frame. Where it exists, `pointerrawupdate` comes at once.
const DRAG_EVENTS = ["pointerrawupdate", "pointermove"];

export class PanelView {
  constructor(context, block) {
    Object.assign(this, { context, client: context.client, block, size: [0, 0] });
    this.title = createElement("h2");
    this.subtitle = createElement("p", { className: "note" });
    this.image = createElement("img", { alt: "", draggable: false, hidden: true });
    this.canvas = createElement("canvas");
    this.scratchCanvas = createElement("canvas");
    this.boxEditor = new BoxEditor(this, context.client);
    this.zoomOutline = createElement("div", { className: "zoom-outline", hidden: true });
    const layers = createElement("div", { className: "layers" }, this.image, this.canvas, this.zoomOutline);
    this.area = createElement("div", { className: "area" }, layers, this.boxEditor.element);
    this.area.dataset.testid = `roi-${block.id}`;
    this.axes = ["x-ticks", "y-ticks"].map((className) => createElement("div", { className }));
    this.axisLabel = createElement("p", { className: "note axis-label" });
    this.plot = createElement("div", { className: "plot" }, this.area, ...this.axes);
    this.caption = createElement("figcaption", {}, this.title, this.subtitle, this.createTools());
    this.element = createElement("figure", { className: "panel" }, this.caption, this.plot, this.axisLabel);
    this.addListeners();
    this.resizeObserver = new ResizeObserver(([{ contentRect }]) => {
      this.size = [contentRect.width, contentRect.height];
      this.paintPanel();
    });
    this.resizeObserver.observe(this.area);
  }

  get aspect() {
    const [x1, y1, x2, y2] = this.block.view;
    return this.block.plot_aspect || (x2 - x1) / (y2 - y1);
  }

  // Maps panel units to CSS pixels of the area. The y axis of a plot runs up.
  get transform() {
    const [x1, y1, x2, y2] = this.block.view;
    const [top, bottom] = this.block.plot_aspect ? [y2, y1] : [y1, y2];
    const [scaleX, scaleY] = [this.size[0] / (x2 - x1), this.size[1] / (bottom - top)];
    return { scaleX, scaleY, offsetX: -x1 * scaleX, offsetY: -top * scaleY };
  }

  updateBlock(block) {
    this.block = block;
    const { element, area } = this;
    setText(this.title, block.title);
    setRichText(this.subtitle, block.subtitle, this.client);
    setText(this.axisLabel, block.x_label);
    updateProperties(this.caption, { hidden: !block.title && !block.subtitle });
    element.style.setProperty("--aspect", this.aspect.toFixed(4));
    element.style.setProperty("--height", block.height);
    element.classList.toggle("has-x-ticks", block.x_ticks.length > 0);
    element.classList.toggle("has-y-ticks", block.y_ticks.length > 0);
    element.classList.toggle("is-plot", block.plot_aspect > 0);
    area.classList.toggle("is-draggable", Boolean(block.draggable));
    area.classList.toggle("is-clickable", block.pointer !== "none");
    const takesKeys = block.draggable || Object.keys(block.key_changes).length > 0;
    updateProperties(area, {
      tabIndex: takesKeys ? 0 : -1,
      role: takesKeys ? "application" : "img",
      ariaLabel: [block.title, block.description].filter(Boolean).join(". "),
    });
    updateProperties(this.title, { title: block.description ?? "" });
    // A canvas's fallback content is what a screen reader gets of its numbers.
    setText(this.canvas, block.shapes.flatMap((shape) => shape.texts ?? []).join(" "));
    this.loadImage();
    this.paintPanel();
  }

  disposeView() {
    this.resizeObserver.disconnect();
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

  getPointAction(event) {
    const [x, y] = this.getPointerPosition(event);
    return { point: { panel: this.block.id, x, y } };
  }

  loadImage() {
    const { background } = this.block;
    updateProperties(this.image, { hidden: background?.type !== "ImageLayer" });
    if (this.image.hidden || this.imageKey === background.key) return;
    this.imageKey = background.key;
    // The previous image must not show under the new image's overlays.
    this.image.style.visibility = "hidden";
    this.image.src = this.context.transport.getImageUrl(background.key, this.client.token);
    const decoding = this.image.decode().then(
      () => (this.image.style.visibility = ""),
      () => this.imageKey === background.key && (this.imageKey = null), // the next frame loads it again
    );
    this.client.trackTask(decoding);
  }

  getImageRectangle() {
    const [height, width] = this.block.background.size;
    const { scaleX, scaleY, offsetX, offsetY } = this.transform;
    return [offsetX, offsetY, width * scaleX, height * scaleY];
  }

  paintPanel() {
    if (!this.size[0] || !this.size[1]) return;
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
    canvas.dataset.fontSizes = painter.fontSizes.join();
    if (!this.image.hidden) {
      const [left, top, imageWidth, imageHeight] = this.getImageRectangle().map((length) => `${length}px`);
      Object.assign(this.image.style, { left, top, width: imageWidth, height: imageHeight });
    }
    this.updateTicks();
    this.boxEditor.updateHandles();
  }

  updateTicks() {
    [this.block.x_ticks, this.block.y_ticks].forEach((ticks, axis) => {
      const getPercentage = (value) => (100 * this.convertToPixels([value, value])[axis]) / this.size[axis];
      const positioned = ticks.map(([value, text]) => [getPercentage(value).toFixed(2), text]);
      const signature = JSON.stringify(positioned);
      if (this.axes[axis].signature === signature) return;
      this.axes[axis].signature = signature;
      const createTick = ([at, text]) => createElement("span", { style: `${axis ? "top" : "left"}:${at}%` }, text);
      this.axes[axis].replaceChildren(...positioned.map(createTick));
    });
  }

  createTools() {
    const tools = createElement(
      "div",
      { className: "panel-tools" },
      createButton("PNG", () => this.savePng()),
    );
    if (this.context.transport.requestExport) {
      tools.append(createButton("SVG", () => this.context.downloadExport(`svg:${this.block.id}`)));
    }
    return tools;
  }

  savePng() {
    const resolution = 2;
    const [width, height] = this.size.map((length) => Math.round(length * resolution));
    const canvas = createElement("canvas", { width, height });
    const context = canvas.getContext("2d");
    context.scale(resolution, resolution);
    if (!this.image.hidden) context.drawImage(this.image, ...this.getImageRectangle());
    const painter = new ShapePainter(context, this.transform, this.context.theme);
    if (this.block.background?.type === "Raster") painter.drawRaster(this.block.background);
    painter.drawShapes(this.block.shapes);
    canvas.toBlob((blob) => saveFile(blob, `roi-viz-${this.block.id}.png`));
  }

  addListeners() {
    const { area, client, boxEditor } = this;
    area.onpointerdown = (event) => !event.button && event.isPrimary && this.trackPress(event);
    area.onpointermove = (event) => {
      if (this.isPressed || event.pointerType === "touch" || boxEditor.hasKeyEdit) return;
      if (this.block.draggable) area.style.cursor = boxEditor.getCursor(event);
      if (this.block.pointer === "hover") client.previewAction(this.getPointAction(event));
    };
    area.onpointerleave = () => !this.isPressed && this.block.pointer === "hover" && client.previewAction(null);
    area.ondblclick = () =>
      this.block.double_click_changes && client.commitAction({ changes: this.block.double_click_changes });
    area.onkeydown = (event) => {
      const changes = this.block.key_changes[event.key];
      if (this.block.draggable) return boxEditor.handleArrowKey(event);
      if (!changes) return;
      event.preventDefault();
      client.commitAction({ changes });
    };
    area.onkeyup = area.onblur = () => boxEditor.finishKeyEdit();
  }

  // Listens on the window, so that the drag continues even if a new frame moves the panel in the document.
  trackPress(pressEvent) {
    const { block } = this;
    const drag = block.draggable
      ? this.boxEditor.startDrag(pressEvent)
      : block.zoom_parameter && this.startZoom(pressEvent);
    const listeners = new AbortController();
    let hasMoved = false;
    const addListener = (type, listener) => addEventListener(type, listener, { signal: listeners.signal });
    const finishPress = (callback) => {
      listeners.abort();
      this.isPressed = false;
      callback?.();
    };
    this.isPressed = true;
    const handleMove = (event) => {
      if (event.pointerId !== pressEvent.pointerId) return;
      hasMoved ||=
        Math.hypot(event.clientX - pressEvent.clientX, event.clientY - pressEvent.clientY) >= CLICK_TOLERANCE_PIXELS;
      if (hasMoved && drag) drag.onMove(event);
    };
    for (const type of DRAG_EVENTS) addListener(type, handleMove);
    addListener("pointerup", (event) => {
      if (event.pointerId !== pressEvent.pointerId) return;
      const selectPoint = () => block.pointer !== "none" && this.client.commitAction(this.getPointAction(event));
      finishPress(hasMoved && drag ? drag.onRelease : selectPoint);
    });
    addListener("pointercancel", () => finishPress(drag?.onCancel));
    addListener("keydown", (event) => event.key === "Escape" && finishPress(drag?.onCancel));
  }

  startZoom(pressEvent) {
    const start = this.getPointerPosition(pressEvent);
    let range;
    const hideOutline = () => (this.zoomOutline.hidden = true);
    return {
      onMove: (event) => {
        const end = this.getPointerPosition(event);
        range = [Math.min, Math.max].flatMap((select) => [0, 1].map((axis) => select(start[axis], end[axis])));
        const [[x1, y1], [x2, y2]] = [this.convertToPixels(range), this.convertToPixels(range.slice(2))];
        this.zoomOutline.style.cssText = `left:${x1}px;top:${y1}px;width:${x2 - x1}px;height:${y2 - y1}px`;
        this.zoomOutline.hidden = false;
      },
      onRelease: () => {
        hideOutline();
        const wholeCells = range.map((value, index) => (index < 2 ? Math.floor(value) : Math.ceil(value)));
        this.client.commitAction({ changes: { [this.block.zoom_parameter]: formatBox(wholeCells) } });
      },
      onCancel: hideOutline,
    };
  }
}
