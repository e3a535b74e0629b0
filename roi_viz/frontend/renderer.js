// Turns a tree of blocks into elements. A block keeps its view, and so its focus and state, from frame to frame.
import { ChartView } from "./chart.js";
import { BarsView, PipelineView, ProgressBarView, TableView, TextView } from "./content.js";
import { ButtonView, FieldView, SelectView, SliderView } from "./controls.js";
import { createButton, createElement, setChildren, setText, updateProperties } from "./dom.js";
import { ShareLinkView, UploadView } from "./file_controls.js";
import { PanelView } from "./panel.js";

const POPOVER_MARGIN_PIXELS = 8;
const EMPTY_GROUP = { type: "Group", layout: "column", children: [] };

// Only Streamlit's own elements offer a Download.
const hasView = ({ type }) => type !== "Download";

class GroupView {
  element = createElement("div");

  updateBlock({ layout, children: blocks, is_below_fold }, isPreview, renderBlock) {
    const children = blocks.filter(hasView);
    updateProperties(this.element, { className: `group is-${layout}${is_below_fold ? " is-below-fold" : ""}` });
    const elements = children.map((child, index) => renderBlock(child, index));
    children.forEach(({ weight = 1 }, index) => elements[index].style.setProperty("--weight", weight));
    setChildren(this.element, elements);
  }
}

// Its children are rendered only while it is open.
class MenuView {
  constructor(context, block) {
    this.renderer = new BlockRenderer(context);
    this.button = createButton("", () => this.setOpen(this.popover.hidden), "button is-menu");
    this.button.dataset.control = block.id;
    this.button.ariaExpanded = false;
    this.popover = createElement("div", { className: "popover", hidden: true });
    this.popover.onclick = (event) => event.target.closest(".is-link") && this.setOpen(false);
    this.element = createElement("div", { className: "menu" }, this.button, this.popover);
  }

  updateBlock(block) {
    this.block = block;
    setText(this.button, block.label);
    if (this.popover.hidden) return;
    setChildren(this.popover, this.renderer.renderBlocks(block.children.filter(hasView)));
    const { left, bottom } = this.button.getBoundingClientRect();
    const maxLeft = document.documentElement.clientWidth - this.popover.offsetWidth - POPOVER_MARGIN_PIXELS;
    this.popover.style.left = `${Math.min(0, maxLeft - left)}px`;
    this.popover.style.maxHeight = `${Math.max(innerHeight - bottom - 2 * POPOVER_MARGIN_PIXELS, 240)}px`;
  }

  setOpen(isOpen) {
    this.popover.hidden = !isOpen;
    this.button.ariaExpanded = isOpen;
    this.listeners?.abort();
    if (!isOpen) return;
    this.updateBlock(this.block);
    const { signal } = (this.listeners = new AbortController());
    addEventListener("pointerdown", (event) => !this.element.contains(event.target) && this.setOpen(false), { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && this.closeWithKeyboard(), { signal });
  }

  closeWithKeyboard() {
    this.setOpen(false);
    this.button.focus();
  }

  disposeView() {
    this.listeners?.abort();
  }
}

const VIEWS = {
  Bars: BarsView,
  Button: ButtonView,
  Chart: ChartView,
  Field: FieldView,
  Group: GroupView,
  Menu: MenuView,
  Panel: PanelView,
  Pipeline: PipelineView,
  ProgressBar: ProgressBarView,
  Select: SelectView,
  ShareLink: ShareLinkView,
  Slider: SliderView,
  Table: TableView,
  Text: TextView,
  Upload: UploadView,
};

export function* iterateBlocks(block) {
  yield block;
  for (const child of block.children ?? []) yield* iterateBlocks(child);
}

function getViewKey({ type, id, kind, appearance }, path) {
  return [type, id ?? path, kind, type === "Select" ? appearance : ""].join("|");
}

export class BlockRenderer {
  views = new Map();
  #blocksById = new Map();

  constructor(context) {
    this.context = context;
  }

  // Returns one element for each block, and disposes of the views that no block uses any more.
  renderBlocks(blocks, isPreview = false) {
    const previousViews = this.views;
    const previousBlocks = this.#blocksById;
    this.views = new Map();
    this.#blocksById = new Map();
    const renderBlock = (block, path) => {
      if (block.type === "Retained") block = previousBlocks.get(block.id) ?? EMPTY_GROUP;
      this.#blocksById.set(block.id, block);
      let key = getViewKey(block, path);
      while (this.views.has(key)) key += "+";
      const view = previousViews.get(key) ?? new VIEWS[block.type](this.context, block);
      previousViews.delete(key);
      this.views.set(key, view);
      if (block.id) view.element.dataset.block ??= block.id;
      view.updateBlock(block, isPreview, (child, index) => renderBlock(child, `${path}/${index}`));
      return view.element;
    };
    const elements = blocks.map((block, index) => renderBlock(block, index));
    for (const view of previousViews.values()) view.disposeView?.();
    return elements;
  }

  findView(block) {
    return this.views.get(getViewKey(block));
  }

  repaintFigures() {
    for (const view of this.views.values()) view.paintFigure?.();
  }
}
