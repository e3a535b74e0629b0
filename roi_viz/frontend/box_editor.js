// Draws, moves and resizes a panel's DraggableBox, by mouse, touch or keyboard.
import { createElement, updateProperties } from "./dom.js";
import { HANDLES, applyGesture, clampPoint, findGesture, formatBox, getHandlePoints } from "./geometry.js";

const RESIZE_CURSORS = ["nwse-resize", "ns-resize", "nesw-resize", "ew-resize"];
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SMALL_BOX_PIXELS = 36;

export class BoxEditor {
  constructor(panel, client) {
    Object.assign(this, { panel, client });
    this.outline = createElement("div", { className: "box-outline" });
    this.handles = HANDLES.map(() => createElement("div", { className: "box-handle" }));
    this.element = createElement("div", { className: "box-editor" }, this.outline, ...this.handles);
    // Set from the first movement until the server has confirmed the result.
    this.editedBox = null;
  }

  get settings() {
    return this.panel.block.draggable;
  }

  get box() {
    return this.editedBox ?? this.settings.box;
  }

  get screenBox() {
    const corners = [this.box.slice(0, 2), this.box.slice(2)];
    return corners.flatMap((corner) => this.panel.convertToPixels(clampPoint(corner, this.settings.size)));
  }

  updateHandles() {
    updateProperties(this.element, { hidden: !this.settings });
    if (!this.settings) return;
    const { screenBox } = this;
    const [x1, y1, x2, y2] = screenBox;
    const [width, height] = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
    this.outline.style.cssText = `translate:${Math.min(x1, x2)}px ${Math.min(y1, y2)}px;width:${width}px;height:${height}px`;
    getHandlePoints(screenBox).forEach(([x, y], index) => (this.handles[index].style.translate = `${x}px ${y}px`));
    this.element.classList.toggle("is-small", Math.min(width, height) < SMALL_BOX_PIXELS);
    this.element.classList.toggle("is-editing", Boolean(this.editedBox));
  }

  findGestureAt(event) {
    const point = this.panel.convertToPixels(this.panel.getPointerPosition(event));
    const gesture = findGesture(this.screenBox, point, event.pointerType === "touch" ? 20 : 9);
    // A box that covers the view leaves no outside to start a new one from.
    const [x1, y1, x2, y2] = this.screenBox;
    const coversView = x1 <= 1 && y1 <= 1 && x2 >= this.panel.size[0] - 1 && y2 >= this.panel.size[1] - 1;
    return gesture === "move" && coversView ? "draw" : gesture;
  }

  getCursor(event) {
    const gesture = this.findGestureAt(event);
    return { move: "move", draw: "crosshair" }[gesture] ?? RESIZE_CURSORS[gesture % 4];
  }

  // Returns the handlers of the drag that starts with `event`.
  startDrag(event) {
    const { box, settings } = this;
    const gesture = this.findGestureAt(event);
    const getPoint = (pointerEvent) => clampPoint(this.panel.getPointerPosition(pointerEvent), settings.size);
    const start = getPoint(event);
    return {
      onMove: (moveEvent) => this.previewBox(applyGesture(gesture, box, start, getPoint(moveEvent), settings.step)),
      onRelease: () => this.commitBox(),
      onCancel: () => this.cancelEdit(),
    };
  }

  handleArrowKey(event) {
    const direction = ARROW_KEYS[event.key];
    if (!direction) return;
    event.preventDefault();
    const step = this.settings.step * (event.shiftKey ? 10 : 1);
    this.hasKeyEdit = true;
    this.previewBox(
      this.box.map((value, index) => (event.altKey && index < 2 ? value : value + direction[index % 2] * step)),
    );
  }

  finishKeyEdit() {
    if (this.hasKeyEdit) this.commitBox();
    this.hasKeyEdit = false;
  }

  getAction() {
    const { parameter, scale, offset } = this.settings;
    return { changes: { [parameter]: formatBox(this.box, scale, offset) } };
  }

  previewBox(box) {
    if (String(box) === String(this.editedBox)) return;
    this.editedBox = box;
    this.updateHandles();
    this.client.previewAction(this.getAction());
  }

  async commitBox() {
    const committedBox = this.editedBox;
    await this.client.commitAction(this.getAction());
    if (this.editedBox !== committedBox) return;
    this.editedBox = null;
    this.updateHandles();
  }

  cancelEdit() {
    this.editedBox = null;
    this.updateHandles();
    this.client.previewAction(null);
  }
}
