// The pointer, touch and keyboard events on a panel that Plotly does not handle: the box, selection and the pinch.
import { scaleView } from "./geometry.js";

const BOX_DRAG_THRESHOLD_PIXELS = 3;
const PLOTLY_DRAG_THRESHOLD_PIXELS = 8; // Plotly takes a shorter drag as a click
const DOUBLE_CLICK_MS = 350;
// The browser holds `pointermove` back until the next frame. Where it exists, `pointerrawupdate` comes at once.
const DRAG_EVENTS = ["pointerrawupdate", "pointermove"];

const measureDistance = (first, second) => Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
const isOnButton = (event) => event.target.closest("button, .modebar");

export class PanelGestures {
  cancelPress = null; // set while a pointer is down

  constructor(panel) {
    this.panel = panel;
    const { area, client, boxEditor } = panel;
    const hasHoverPreview = () => panel.block.pointer === "hover" && !boxEditor.hasKeyEdit;
    area.onpointerdown = (event) => !event.button && event.isPrimary && !isOnButton(event) && this.trackPress(event);
    area.onpointermove = (event) => {
      if (this.cancelPress || event.pointerType === "touch") return;
      area.style.cursor = panel.editsBox ? boxEditor.getCursor(event) : "";
      if (hasHoverPreview()) client.previewAction(isOnButton(event) ? null : this.getPointAction(event));
    };
    area.onpointerleave = () => !this.cancelPress && hasHoverPreview() && client.previewAction(null);
    area.onkeydown = (event) => event.target === area && this.handleKey(event);
    area.onkeyup = area.onblur = () => boxEditor.finishKeyEdit();
    for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"])
      area.addEventListener(type, (event) => this.trackPinch(event), { capture: true, passive: false });
  }

  getPointAction(event) {
    const [x, y] = this.panel.getPointerPosition(event);
    return { point: { panel: this.panel.block.id, x, y } };
  }

  handleKey(event) {
    const { block, boxEditor, client, view } = this.panel;
    const zoomFactor = { "+": 0.5, "-": 2 }[event.key];
    const changes = block.key_changes[event.key];
    if (zoomFactor && !event.ctrlKey && !event.metaKey) {
      const [x1, y1, x2, y2] = block.draggable?.box ?? view;
      return this.panel.commitZoom(scaleView(view, zoomFactor, [(x1 + x2) / 2, (y1 + y2) / 2]));
    }
    if (block.draggable) return boxEditor.handleArrowKey(event);
    if (!changes) return;
    event.preventDefault();
    client.commitAction({ changes });
  }

  // Listens on the window, so that the drag continues even if a new frame moves the panel in the document.
  trackPress(pressEvent) {
    const { panel } = this;
    const drag = panel.editsBox && panel.boxEditor.startDrag(pressEvent);
    const threshold = drag ? BOX_DRAG_THRESHOLD_PIXELS : PLOTLY_DRAG_THRESHOLD_PIXELS;
    const listeners = new AbortController();
    let hasMoved = false;
    const addListener = (type, listener) => addEventListener(type, listener, { signal: listeners.signal });
    const finishPress = (callback) => {
      listeners.abort();
      this.cancelPress = null;
      callback?.();
    };
    this.cancelPress = () => finishPress(drag?.onCancel);
    panel.area.focus({ preventScroll: true }); // Plotly cancels the event that would move the focus
    const handleMove = (event) => {
      if (event.pointerId !== pressEvent.pointerId) return;
      if (!hasMoved && measureDistance(event, pressEvent) < threshold) return;
      if (drag) drag.onMove(event);
      else if (!hasMoved) panel.client.previewAction(null); // uncovers Plotly's drawing, which the drag moves
      hasMoved = true;
    };
    for (const type of DRAG_EVENTS) addListener(type, handleMove);
    addListener("pointerup", (event) => {
      if (event.pointerId === pressEvent.pointerId)
        finishPress(hasMoved ? drag?.onRelease : () => this.handleClick(pressEvent));
    });
    addListener("pointercancel", this.cancelPress);
    addListener("keydown", (event) => event.key === "Escape" && this.cancelPress());
  }

  // Plotly covers the document during a press, so the browser reports neither clicks nor double clicks.
  handleClick(event) {
    const { block, client, zoom } = this.panel;
    const previous = this.previousClick;
    const isDouble = event.timeStamp - previous?.timeStamp < DOUBLE_CLICK_MS && measureDistance(event, previous) < 12;
    this.previousClick = isDouble ? null : event;
    if (isDouble && block.double_click_changes) client.commitAction({ changes: block.double_click_changes });
    else if (isDouble && zoom) this.panel.resetZoom();
    else if (block.pointer !== "none") client.commitAction(this.getPointAction(event));
  }

  // Plotly has no pinch on Cartesian axes.
  trackPinch(event) {
    const { panel } = this;
    if (event.touches.length !== 2) {
      if (this.pinch) panel.commitZoom(panel.view);
      this.pinch = null;
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    this.cancelPress?.();
    const [first, second] = event.touches;
    const middle = { clientX: (first.clientX + second.clientX) / 2, clientY: (first.clientY + second.clientY) / 2 };
    const [distance, point] = [Math.max(measureDistance(first, second), 1), panel.getPointerPosition(middle)];
    this.pinch ??= { distance, point };
    // The point that was between the fingers stays between them.
    const shifted = panel.view.map((edge, index) => edge + this.pinch.point[index % 2] - point[index % 2]);
    panel.showZoom(scaleView(shifted, this.pinch.distance / distance, this.pinch.point));
    this.pinch.distance = distance;
  }
}
