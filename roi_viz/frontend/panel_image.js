// The image under a panel's shapes: a reduced copy of all of it, and the part in view at full resolution.
import { createElement } from "./dom.js";

const CACHED_IMAGE_COUNT = 8;
const MIN_DETAIL_MAGNIFICATION = 1.5;

export class PanelImage {
  layers = []; // each has `source`, `area` in panel units, and `element`
  element = createElement("div");

  constructor(context, onChange) {
    Object.assign(this, { context, onChange });
  }

  // `background` is an ImageLayer, or undefined for none.
  setBackground(background) {
    const key = JSON.stringify(background);
    if (key === this.key) return;
    Object.assign(this, { key, background, detailKey: null });
    this.#setLayers([]); // the previous image must not show under the new image's overlays
    if (!background) return;
    this.#loadLayer().then(
      (layer) => this.key === key && this.#setLayers([layer]),
      () => this.key === key && (this.key = null), // the next frame loads it again
    );
  }

  // Loads `view` from the full-size image, if the reduced copy would be visibly enlarged at `width` pixels.
  requestDetail(view, width) {
    const [base] = this.layers;
    if (!base || !this.context.transport.hasFullSizeImages) return;
    const area = view.map((edge, index) =>
      Math.min(Math.max(index < 2 ? Math.floor(edge) : Math.ceil(edge), 0), base.area[2 + (index % 2)]),
    );
    const copyPixelCount = ((view[2] - view[0]) * base.element.naturalWidth) / base.area[2];
    const isPart = String(area) !== String(base.area) && area[2] > area[0] && area[3] > area[1];
    const detailKey = isPart && width > MIN_DETAIL_MAGNIFICATION * copyPixelCount ? String(area) : null;
    if (detailKey === this.detailKey) return;
    this.detailKey = detailKey;
    if (!detailKey) return this.#setLayers([base]);
    this.#loadLayer(area).then(
      (detail) => this.detailKey === detailKey && this.#setLayers([base, detail]),
      (error) => this.context.client.display.showError(error),
    );
  }

  positionLayers(convertToPixels) {
    for (const { area, element } of this.layers) {
      const [[x1, y1], [x2, y2]] = [convertToPixels(area), convertToPixels(area.slice(2))];
      element.style.cssText = `left:${x1}px;top:${y1}px;width:${x2 - x1}px;height:${y2 - y1}px`;
    }
  }

  #setLayers(layers) {
    this.layers = layers;
    this.element.replaceChildren(...layers.map((layer) => layer.element));
    if (layers.length) this.onChange();
  }

  #loadLayer(area) {
    const { key, size } = this.background;
    const decodeImage = async () => {
      const source = await this.#loadSource({ key, size, area });
      const element = createElement("img", { src: source, alt: "", draggable: false });
      await element.decode();
      return { source, element, area: area ?? [0, 0, size[1], size[0]] };
    };
    return this.context.client.trackTask(decodeImage());
  }

  #loadSource(request) {
    const [sources, key] = [this.context.imageSources, JSON.stringify(request)];
    const loading = sources.get(key) ?? this.context.transport.loadImage(request);
    sources.delete(key);
    sources.set(key, loading);
    if (sources.size > CACHED_IMAGE_COUNT) sources.delete(sources.keys().next().value);
    loading.catch(() => sources.delete(key));
    return loading;
  }
}
