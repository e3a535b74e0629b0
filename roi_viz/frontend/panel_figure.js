// Completes the figure of roi_viz/scene/figures.py with what only the browser knows: the scale, the zoom and the images.
import { createRasterCanvas, resolveFontSize, resolveMarkerSize } from "./canvas.js";
import { createElement } from "./dom.js";
import { applyTheme } from "./plotly.js";

const RASTER_SIDE = 768;
const ZOOMED_TICK_COUNT = 8;

// `images` lists the layers under the traces, each as { source, area }.
export function completeFigure({ figure, block, view, size: [width, height], theme, images }) {
  const { data, layout } = structuredClone(figure); // Plotly writes into its arguments
  const { offset } = layout.meta;
  const pixelsPerUnit = width / (view[2] - view[0]);
  const [x1, y1, x2, y2] = view.map((edge) => edge + offset);
  const ranges = { xaxis: [x1, x2], yaxis: block.plot_aspect ? [y1, y2] : [y2, y1] };
  for (const [name, range] of Object.entries(ranges)) {
    const tickfont = { size: theme.noteSize, color: theme.mutedColor };
    Object.assign(layout[name], {
      range,
      tickfont,
      automargin: false,
      ticklabeloverflow: "allow",
      ticklabelstandoff: 2,
    });
    if (view !== block.view) Object.assign(layout[name], chooseZoomedTicks(layout[name], offset));
  }
  layout.images = images.map(({ source, area: [left, top, right, bottom] }) => ({
    ...{ source, xref: "x", yref: "y", layer: "below", sizing: "stretch" },
    ...{ x: left, y: block.plot_aspect ? bottom : top, sizex: right - left, sizey: bottom - top },
  }));
  const margin = { l: 0, r: 0, t: 0, b: 0, autoexpand: false }; // the ticks overflow into the panel's own margins
  return {
    data: data.map((trace) => scaleTrace(trace, pixelsPerUnit, theme)),
    layout: { ...applyTheme(layout, theme), margin, width, height, hovermode: "closest" },
  };
}

// Ticks that state their own position give way to denser ones. Named ticks stay.
function chooseZoomedTicks({ tickvals, ticktext, range }, offset) {
  if (!tickvals.every((value, index) => value === Number(ticktext[index]))) return {};
  const dtick = Math.ceil(Math.abs(range[1] - range[0]) / ZOOMED_TICK_COUNT);
  return offset ? { tickmode: "linear", tick0: 0, dtick } : { tickmode: "auto" };
}

function scaleTrace(trace, pixelsPerUnit, theme) {
  const { line, marker, textfont, meta } = trace;
  if (line) line.width *= theme.scale;
  if (marker) marker.size = resolveMarkerSize({ size: marker.size, ...meta }, pixelsPerUnit, theme) + marker.line.width;
  if (textfont) textfont.size = resolveFontSize({ size: textfont.size, ...meta }, pixelsPerUnit, theme);
  return textfont?.size === 0 ? { ...trace, visible: false } : trace;
}

// Returns a Raster as a data URL. It is enlarged first, because Plotly smooths every layout image.
export function encodeRaster(raster) {
  const source = createRasterCanvas(raster);
  if (!source.width || !source.height) return "";
  const factor = Math.max(Math.floor(RASTER_SIDE / Math.max(source.width, source.height)), 1);
  const canvas = createElement("canvas", { width: source.width * factor, height: source.height * factor });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: false });
  context.drawImage(source, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.95);
}
