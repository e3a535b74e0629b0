// Loads Plotly, and holds what panels and charts share: the theme, the tools and the export of a figure.
import { createElement, saveFile } from "./dom.js";

const GRID_COLOR = "rgba(128,128,128,0.25)";
const TRANSPARENT = "rgba(0,0,0,0)";
// Plotly waits this long after the last frame, so that it never delays the next frame of a drag or of playback.
const REST_DELAY_MS = 120;
const EXPORT_MARGIN = { l: 56, r: 20, t: 64, b: 52 };
export const EXPORT_SIZE = [900, 600];
export const EXPORT_THEME = { textColor: "#1f2430", fontFamily: "sans-serif", scale: 1.1, minFontSize: 12 };

// Draws figures with Plotly once the page is at rest, one figure a task.
export class FigureQueue {
  #views = new Set();
  #lastActivityTime = 0;
  #isRunning = false;

  constructor(context) {
    this.context = context;
  }

  addView(view) {
    this.#views.add(view);
    if (!this.#isRunning) this.context.client.trackTask(this.#drawViews());
  }

  postponeDrawing() {
    this.#lastActivityTime = performance.now();
  }

  loadPlotly() {
    return (this.loading ??= loadScript(this.context.transport.plotlyUrl).catch((error) => {
      this.loading = null;
      throw error;
    }));
  }

  async #drawViews() {
    this.#isRunning = true;
    try {
      await this.#waitForRest();
      await this.loadPlotly();
      for (const view of this.#views) {
        await this.#waitForRest();
        if (this.#views.delete(view) && view.element.isConnected) await view.drawFigure();
      }
    } catch (error) {
      console.error(error); // the canvas stays, and the next frame tries again
    } finally {
      this.#isRunning = false;
    }
  }

  async #waitForRest() {
    const getDelayMs = () => this.#lastActivityTime + REST_DELAY_MS - performance.now();
    do await new Promise((resolve) => setTimeout(resolve, getDelayMs()));
    while (getDelayMs() > 0);
  }
}

// The URL names Plotly's version, so a cached copy is always current.
async function loadScript(url) {
  const response = await fetch(url, { cache: "force-cache" });
  if (!response.ok) throw new Error(`${url}: HTTP status ${response.status}.`);
  const src = URL.createObjectURL(await response.blob());
  await new Promise((onload, onerror) => document.head.append(createElement("script", { src, onload, onerror })));
}

// Returns `layout` with the page's colors and font.
export function applyTheme(layout, { textColor, fontFamily, scale, minFontSize }) {
  const font = { color: textColor, family: fontFamily, size: Math.max(13 * scale, minFontSize) };
  const axis = { gridcolor: GRID_COLOR, zerolinecolor: GRID_COLOR, automargin: true, title: { font } };
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
  return {
    template: { layout: { xaxis: axis, yaxis: axis, legend } },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    paper_bgcolor: TRANSPARENT,
    plot_bgcolor: TRANSPARENT,
    modebar: { orientation: "v", bgcolor: TRANSPARENT, color: "#8891a0", activecolor: textColor },
    hoverlabel: { font: { ...font, color: "#fff" }, bgcolor: "#1c2230" },
    ...layout,
    font,
  };
}

export function createConfig(messages, extraTools = []) {
  const dictionary = {
    Zoom: messages.zoom,
    Pan: messages.pan,
    "Zoom in": messages.zoom_in,
    "Zoom out": messages.zoom_out,
  };
  return {
    modeBarButtons: [[...extraTools, "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]],
    locale: "page",
    locales: { page: { dictionary } },
    displaylogo: false,
    showTips: false,
    showAxisDragHandles: false,
    doubleClick: false,
    scrollZoom: true,
  };
}

// Saves a figure as `format`, "png" or "svg". Its `width` and `height` are those of its drawing area.
export async function saveFigure({ data, layout }, { id, title, subtitle }, format) {
  const escapeText = (text) => createElement("span", {}, text).innerHTML; // Plotly interprets tags in all texts
  const measureText = (text, font) =>
    Object.assign(createElement("canvas").getContext("2d"), { font }).measureText(text).width;
  const textWidth = Math.max(measureText(title, "bold 18px sans-serif"), measureText(subtitle, "14px sans-serif"));
  const top = EXPORT_MARGIN.t + (layout.showlegend === false ? 0 : 40);
  const margin = { ...EXPORT_MARGIN, t: top, r: EXPORT_MARGIN.r + Math.max(textWidth - layout.width, 0) };
  const size = { width: layout.width + margin.l + margin.r, height: layout.height + margin.t + margin.b };
  const heading = {
    text: `<b>${escapeText(title)}</b><br><span style="font-size:14px">${escapeText(subtitle)}</span>`,
    font: { size: 18 },
    ...{ xref: "paper", x: 0, y: 1 - 26 / size.height },
  };
  const figure = { data, layout: { ...layout, ...size, margin, title: heading, paper_bgcolor: "#fff" } };
  const url = await Plotly.toImage(figure, { format, scale: format === "png" ? 2 : 1, ...size });
  saveFile(await (await fetch(url)).blob(), `roi-viz-${id}.${format}`);
}
