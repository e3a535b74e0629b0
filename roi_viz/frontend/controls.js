// The controls that set link parameters: Button, Select, Field and Slider.
import { createRasterCanvas } from "./canvas.js";
import { createButton, createElement, setChildren, setText } from "./dom.js";

export class ButtonView {
  constructor({ client }, block) {
    this.element = createButton("", () => {
      const { changes, command } = this.block;
      client.commitAction({ changes, command });
    });
    this.element.dataset.control = block.id;
  }

  updateBlock(block) {
    if (block === this.block) return;
    const signature = JSON.stringify(block);
    if (signature === this.signature) return;
    Object.assign(this, { block, signature });
    const { element } = this;
    element.className = `button is-${block.thumbnail ? "thumbnail" : block.appearance}`;
    Object.assign(element, {
      disabled: block.is_disabled,
      title: block.tooltip ?? "",
      ariaPressed: block.is_pressed ?? null,
    });
    element.replaceChildren(block.label ?? "");
    if (block.thumbnail) element.prepend(createRasterCanvas(block.thumbnail));
    if (block.swatch)
      element.prepend(
        createElement("i", { className: `swatch is-${block.swatch.dash}`, style: `--color:${block.swatch.color}` }),
      );
  }
}

export class SelectView {
  constructor({ client }, block) {
    this.client = client;
    this.label = createElement("span", { className: "label" });
    this.select = createElement("select", { onchange: () => this.chooseOption(this.select.selectedIndex) });
    this.segments = createElement("div", { className: "segments", role: "group" });
    this.element = createElement(block.appearance === "menu" ? "label" : "div");
    (block.appearance === "menu" ? this.select : this.segments).dataset.control = block.id;
  }

  updateBlock(block) {
    this.block = block;
    const isMenu = block.appearance === "menu";
    const labels = block.options.map(({ value = "", label = "", tooltip = "" }) => [value, label, tooltip]);
    const createSegment = ([value, label, title], index) => {
      const button = createButton(label, () => this.chooseOption(index), `button is-${block.appearance}`);
      button.dataset.control = `${block.id}-${value}`;
      return Object.assign(button, { title });
    };
    if (JSON.stringify(labels) !== this.signature) {
      this.signature = JSON.stringify(labels);
      if (isMenu) this.select.replaceChildren(...labels.map(([value, label]) => new Option(label, value)));
      else this.segments.replaceChildren(...labels.map(createSegment));
    }
    const selectedIndex = labels.findIndex(([value]) => value === (block.value ?? ""));
    this.select.selectedIndex = selectedIndex;
    [...this.segments.children].forEach((button, index) => (button.ariaPressed = index === selectedIndex));
    this.select.ariaLabel = this.segments.ariaLabel = block.label ?? "";
    setText(this.label, block.is_label_hidden ? "" : block.label);
    Object.assign(this.element, { className: isMenu ? "control" : "segmented", title: block.tooltip ?? "" });
    setChildren(this.element, [this.label, isMenu ? this.select : this.segments]);
  }

  chooseOption(index) {
    const { value = "", changes } = this.block.options[index];
    this.client.commitAction({ changes: changes ?? { [this.block.id]: value } });
  }
}

export class FieldView {
  constructor({ client }, block) {
    this.client = client;
    this.label = createElement("span", { className: "label" });
    this.input =
      block.kind === "multiline"
        ? createElement("textarea", { rows: 4 })
        : createElement("input", { type: block.kind });
    Object.assign(this.input, { autocomplete: "off", spellcheck: false, oninput: () => (this.isEdited = true) });
    this.input.dataset.control = block.id;
    this.input.onchange = () => !this.block.submit_label && this.submitText();
    this.submitButton = createElement("button", { className: "button is-primary" });
    const onsubmit = (event) => {
      event.preventDefault();
      if (this.block.submit_label) this.submitText();
    };
    const control = createElement("label", { className: "control" }, this.label, this.input);
    this.element = createElement(
      "form",
      { className: `field is-${block.kind}`, noValidate: true, onsubmit },
      control,
      this.submitButton,
    );
  }

  updateBlock(block) {
    this.block = block;
    const { input } = this;
    setText(this.label, block.is_label_hidden ? "" : block.label);
    setText(this.submitButton, block.submit_label);
    this.submitButton.hidden = !block.submit_label;
    Object.assign(input, {
      ariaLabel: block.label ?? "",
      placeholder: block.placeholder ?? "",
      title: block.tooltip ?? "",
    });
    input.style.width = `${block.width + (block.kind === "number" ? 2 : 0)}ch`;
    if (block.bounds) [input.min, input.max] = block.bounds;
    // Text that is being typed stays, and so does rejected text until the user's next action.
    const isBeingTyped = this.isEdited && (document.activeElement === input || block.submit_label);
    if (isBeingTyped || this.submittedActionCount === this.client.actionCount) return;
    Object.assign(input, { value: block.value ?? "", ariaInvalid: null });
    this.isEdited = false;
  }

  async submitText() {
    const committing = this.client.commitAction({ changes: { [this.block.id]: this.input.value } });
    Object.assign(this, { isEdited: false, submittedActionCount: this.client.actionCount });
    const frame = await committing;
    if (frame?.is_rejected) {
      this.input.ariaInvalid = true;
    } else {
      this.submittedActionCount = null;
      this.updateBlock(this.block);
    }
  }
}

export class SliderView {
  constructor(context, block) {
    Object.assign(this, { context, client: context.client });
    this.label = createElement("span", { className: "label" });
    this.input = createElement("input", { type: "range" });
    this.input.dataset.control = block.id;
    this.input.oninput = () => {
      this.isDragging = true;
      this.client.previewAction({ changes: { [block.id]: this.input.value } });
    };
    this.input.onchange = () => {
      this.isDragging = false;
      this.commitValue(this.input.valueAsNumber);
    };
    this.previousButton = createButton("‹", () => this.commitValue(this.getAdjacentValue(-1)));
    this.playButton = createButton(
      "",
      () => (this.playback ? this.stopPlayback() : this.startPlayback()),
      "button play",
    );
    this.nextButton = createButton("›", () => this.commitValue(this.getAdjacentValue(1)));
    this.element = createElement("div", { className: "slider" });
  }

  updateBlock(block) {
    this.block = block;
    const {
      input,
      context: { messages },
    } = this;
    setText(this.label, block.label);
    Object.assign(input, {
      min: block.bounds[0],
      max: block.bounds[1],
      step: block.step,
      ariaLabel: block.label ?? "",
    });
    if (!this.isDragging) input.value = block.value;
    setText(this.playButton, this.playback ? messages.pause : messages.play);
    this.previousButton.ariaLabel = messages.previous;
    this.nextButton.ariaLabel = messages.next;
    const buttons = block.play_interval_ms ? [this.previousButton, this.playButton, this.nextButton] : [];
    setChildren(this.element, [this.label, ...buttons, input]);
  }

  getAdjacentValue(direction) {
    const {
      value,
      step,
      bounds: [low, high],
    } = this.block;
    const adjacent = Number((value + direction * step).toFixed(6));
    return adjacent > high ? low : adjacent < low ? high : adjacent;
  }

  commitValue(value, options) {
    return this.client.commitAction({ changes: { [this.block.id]: String(value) } }, options);
  }

  // One history entry holds the whole playback, and any other action ends it.
  async startPlayback() {
    const playback = (this.playback = {});
    for (let stepCount = 0; this.playback === playback; stepCount++) {
      const value = this.getAdjacentValue(1);
      const committing = this.commitValue(value, { replacesHistory: stepCount > 0 });
      const { actionCount } = this.client;
      await Promise.all([committing, new Promise((resolve) => setTimeout(resolve, this.block.play_interval_ms))]);
      const isInterrupted = this.client.actionCount !== actionCount || !this.element.isConnected;
      if (this.playback === playback && (isInterrupted || this.getAdjacentValue(1) <= value)) this.stopPlayback();
    }
  }

  stopPlayback() {
    this.playback = null;
    this.updateBlock(this.block);
  }
}
