// The viewer's own Upload and ShareLink, for Present and the static site.
import { createButton, createElement, setChildren, setText } from "./dom.js";

export class UploadView {
  constructor(context, block) {
    this.context = context;
    this.label = createElement("span");
    this.input = createElement("input", { type: "file", onchange: () => this.uploadFiles([...this.input.files]) });
    this.input.dataset.control = `upload-${block.id}`;
    this.button = createElement("label", { className: "button" }, this.label, this.input);
    this.element = createElement("div", { className: "upload" });
    this.fileElements = [];
  }

  updateBlock(block) {
    const { messages, client } = this.context;
    this.block = block;
    setText(this.label, block.label);
    this.button.title = block.tooltip ?? "";
    Object.assign(this.input, { accept: block.accept ?? "", multiple: block.is_multiple });
    const signature = JSON.stringify([block.files, messages.remove]);
    if (signature !== this.signature) {
      this.signature = signature;
      this.fileElements = block.files.map(({ upload_id, name, removal_changes }) => {
        const button = createButton("×", () => client.removeUpload(upload_id, removal_changes));
        button.ariaLabel = button.title = messages.remove;
        return createElement(
          "span",
          { className: "uploaded-file" },
          ...(name ? [createElement("span", {}, name)] : []),
          button,
        );
      });
    }
    setChildren(this.element, [this.button, ...this.fileElements]);
  }

  uploadFiles(files) {
    if (files.length)
      this.context.client.uploadFiles(this.block.id, this.block.is_multiple ? files : files.slice(0, 1));
    this.input.value = ""; // so that choosing the same file again is a change
  }
}

export class ShareLinkView {
  constructor(context) {
    this.context = context;
    this.textArea = createElement("textarea", { readOnly: true, rows: 3, ariaLabel: "URL" });
    this.textArea.onfocus = () => this.textArea.select();
    // The Clipboard API is missing on a classroom's plain HTTP address.
    this.button = createButton("", () => {
      this.textArea.select();
      if (document.execCommand("copy")) setText(this.button, context.messages.copied);
    });
    this.element = createElement("div", { className: "copyable" }, this.textArea, this.button);
  }

  updateBlock() {
    this.textArea.value = location.href;
    setText(this.button, this.context.messages.copy);
  }
}
