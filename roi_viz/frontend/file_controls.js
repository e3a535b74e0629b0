// The controls that move data in or out: Upload, Download and ShareLink.
import { createButton, createElement, setChildren, setText } from "./dom.js";

// A text area with a button that copies it. The Clipboard API is missing on a classroom's plain HTTP address.
class CopyableText {
  constructor(context, rows) {
    this.context = context;
    this.textArea = createElement("textarea", { readOnly: true, rows, onfocus: () => this.textArea.select() });
    this.button = createButton("", () => {
      this.textArea.select();
      if (document.execCommand("copy")) setText(this.button, context.messages.copied);
    });
    this.element = createElement("div", { className: "copyable" }, this.textArea, this.button);
  }

  showText(text) {
    this.textArea.value = text;
    setText(this.button, this.context.messages.copy);
  }
}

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

export class DownloadView {
  constructor(context, block) {
    this.context = context;
    this.button = createButton("", () => (block.is_inline ? this.showInline() : context.downloadExport(block.id)));
    this.button.dataset.control = block.id;
    this.element = createElement("div", { className: "download" }, this.button);
  }

  updateBlock(block) {
    this.block = block;
    setText(this.button, block.label);
    if (this.query !== this.context.client.query) setChildren(this.element, [this.button]);
  }

  async showInline() {
    if (this.element.children.length > 1) return setChildren(this.element, [this.button]);
    this.query = this.context.client.query;
    const file = await this.context.client.requestExport(this.block.id);
    if (!file) return;
    const code = new CopyableText(this.context, 12);
    code.showText(await file.blob.text());
    setChildren(this.element, [this.button, code.element]);
  }
}

export class ShareLinkView {
  constructor(context) {
    this.link = new CopyableText(context, 3);
    this.link.textArea.ariaLabel = "URL";
    this.element = this.link.element;
  }

  updateBlock() {
    this.link.showText(location.href);
  }
}
