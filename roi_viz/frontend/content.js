// The blocks that display text and numbers: Text, Table, Bars, Pipeline and ProgressBar.
import { createElement, setChildren, setRichText, setText, updateProperties } from "./dom.js";

// During a drag, bars stay for this long while the next ones are computed.
const MAX_BARS_AGE_MS = 200;

function resizeChildren(parent, count, createChild) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(createChild());
  return [...parent.children];
}

export class TextView {
  constructor({ client }) {
    this.client = client;
    this.element = createElement("div", { className: "text" });
  }

  updateBlock({ paragraphs, min_lines }) {
    this.element.style.minHeight = `${min_lines}lh`;
    resizeChildren(this.element, paragraphs.length, () => createElement("p")).forEach((element, index) => {
      const { text, role, test_id } = paragraphs[index];
      updateProperties(element, { className: role });
      if (test_id) updateProperties(element.dataset, { testid: test_id });
      else delete element.dataset.testid;
      setRichText(element, text, this.client);
    });
  }
}

export class TableView {
  constructor({ client }) {
    this.client = client;
    this.title = createElement("h2");
    this.headings = createElement("tr");
    this.rows = createElement("tbody");
    const table = createElement("table", {}, createElement("thead", {}, this.headings), this.rows);
    this.scroller = createElement("div", { className: "table-scroller" }, table);
    this.element = createElement("div", { className: "table" }, this.title, this.scroller);
    this.rows.onpointerleave = () => this.block.rows.some((row) => row.is_previewed) && client.previewAction(null);
  }

  updateBlock(block, isPreview, renderBlock) {
    this.block = block;
    setText(this.title, block.title);
    this.scroller.style.maxHeight = block.height ? `calc(var(--figure-height) * ${block.height})` : "";
    resizeChildren(this.headings, block.headings.length, () => createElement("th", { scope: "col" })).forEach(
      (element, index) => setRichText(element, block.headings[index], this.client),
    );
    resizeChildren(this.rows, block.rows.length, () => this.createRow()).forEach((element, rowIndex) => {
      const { cells, changes, is_highlighted } = block.rows[rowIndex];
      element.classList.toggle("is-highlighted", is_highlighted);
      if (changes) element.tabIndex = 0;
      else element.removeAttribute("tabindex");
      const cellElements = cells.map((cell, index) => {
        const isControl = Boolean(cell?.id);
        const className = isControl ? "has-control" : "";
        const existing = element.children[index];
        const cellElement = existing?.className === className ? existing : createElement("td", { className });
        if (isControl) setChildren(cellElement, [renderBlock(cell)]);
        else setRichText(cellElement, cell, this.client);
        return cellElement;
      });
      setChildren(element, cellElements);
    });
  }

  createRow() {
    const element = createElement("tr");
    const getRow = () => this.block.rows[element.sectionRowIndex];
    const selectRow = () => getRow().changes && this.client.commitAction({ changes: getRow().changes });
    // An `on…` handler that returns false would cancel the event, and so block typing in the row's fields.
    element.addEventListener("click", (event) => !event.target.closest("button, input, select") && selectRow());
    element.addEventListener("keydown", (event) => event.key === "Enter" && event.target === element && selectRow());
    element.onpointerenter = () => getRow().is_previewed && this.client.previewAction({ changes: getRow().changes });
    return element;
  }
}

export class BarsView {
  constructor({ client }, block) {
    this.client = client;
    this.title = createElement("h2");
    this.subtitle = createElement("p", { className: "note" });
    this.rows = createElement("div", { className: "bar-rows" });
    this.note = createElement("p", { className: "note" });
    this.element = createElement("section", { className: "bars" }, this.title, this.subtitle, this.rows, this.note);
    this.element.dataset.testid = `roi-${block.id}`;
  }

  updateBlock(block, isPreview) {
    setText(this.title, block.title);
    setText(this.subtitle, block.subtitle);
    setRichText(this.note, block.note, this.client);
    this.rows.style.minHeight = `${block.min_rows}lh`;
    this.element.ariaBusy = block.is_pending;
    if (block.is_pending && isPreview) {
      this.expiryTimer ??= setTimeout(() => this.showBars([]), MAX_BARS_AGE_MS);
    } else {
      this.showBars(block.bars);
    }
  }

  // Takes the bars that were computed for an earlier position of the current drag.
  updateDeferred(block) {
    if (this.element.ariaBusy !== "true" || block.is_pending) return;
    this.showBars(block.bars);
    this.expiryTimer = setTimeout(() => this.showBars([]), MAX_BARS_AGE_MS);
  }

  showBars(bars) {
    clearTimeout(this.expiryTimer);
    this.expiryTimer = null;
    const createRow = () =>
      createElement("div", {}, createElement("span"), createElement("div", { className: "bar" }), createElement("b"));
    resizeChildren(this.rows, bars.length, createRow).forEach(({ children: [label, bar, text] }, index) => {
      setText(label, bars[index].label);
      label.title = bars[index].label ?? "";
      bar.style.setProperty("--fraction", bars[index].fraction);
      setText(text, bars[index].text);
    });
  }
}

export class PipelineView {
  constructor({ client }) {
    this.client = client;
    this.element = createElement("ol", { className: "pipeline" });
  }

  updateBlock({ nodes }) {
    const createNode = () => createElement("li", {}, createElement("b"), createElement("span", { className: "note" }));
    resizeChildren(this.element, nodes.length, createNode).forEach((element, index) => {
      const { title, shape, is_highlighted, changes } = nodes[index];
      element.classList.toggle("is-highlighted", is_highlighted);
      setText(element.firstChild, title);
      setText(element.lastChild, shape);
      element.role = changes ? "button" : null;
      element.ariaCurrent = changes && is_highlighted ? "step" : null;
      if (changes) element.tabIndex = 0;
      else element.removeAttribute("tabindex");
      element.onclick = changes ? () => this.client.commitAction({ changes }) : null;
      element.onkeydown = (event) => {
        if (!["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        element.click();
      };
    });
  }
}

export class ProgressBarView {
  label = createElement("span");
  bar = createElement("progress");
  element = createElement("label", { className: "progress" }, this.label, this.bar);

  updateBlock({ label, fraction }) {
    setText(this.label, label);
    if (fraction) this.bar.value = fraction;
    else this.bar.removeAttribute("value");
  }
}
