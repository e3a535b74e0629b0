// Messages that float above the page, so that they never move a figure under the pointer.
import { createButton, createElement, setChildren } from "./dom.js";

export class NoticeList {
  element = createElement("div", { className: "notices", role: "status" });
  #textsByChannel = new Map();
  #dismissedTexts = new Set();
  #elementsByText = new Map();

  constructor(context) {
    this.context = context;
  }

  // Replaces the messages of one channel. Those of the channel "warning" are drawn as warnings.
  setTexts(channel, texts) {
    this.#textsByChannel.set(channel, texts);
    const entries = [...this.#textsByChannel].flatMap(([name, each]) => each.map((text) => [text, name]));
    const channelsByText = new Map(entries);
    this.#dismissedTexts = this.#dismissedTexts.intersection(channelsByText);
    const visible = [...channelsByText].filter(([text]) => !this.#dismissedTexts.has(text));
    this.#elementsByText = new Map(
      visible.map(([text, name]) => [text, this.#elementsByText.get(text) ?? this.#createNotice(text, name)]),
    );
    setChildren(this.element, [...this.#elementsByText.values()]);
  }

  addTexts(channel, texts) {
    if (texts.length) this.setTexts(channel, [...(this.#textsByChannel.get(channel) ?? []), ...texts]);
  }

  #createNotice(text, channel) {
    const button = createButton("×", () => {
      this.#dismissedTexts.add(text);
      this.setTexts(channel, this.#textsByChannel.get(channel));
    });
    button.ariaLabel = this.context.messages.dismiss;
    const element = createElement(
      "div",
      { className: `notice is-${channel}` },
      createElement("span", {}, text),
      button,
    );
    element.dataset.testid = "roi-notice";
    return element;
  }
}
