// Draws the shapes and rasters of roi_viz/scene on a canvas: for a preview, and until Plotly has drawn a frame.
import { convertRgbToRgba, decodeArray, getShape } from "./arrays.js";

// These four mirror roi_viz/scene/styles.py and shapes.py; a test keeps them equal.
const FIT_TOLERANCE = 1.22;
const HALO_COLOR = "#080a14b8";
const HALO_WIDTH = 1.6;
const MIN_MARKER_SIZE = 3;
const DASHES = { solid: [], dash: [4, 2.5], dot: [1, 1.5] }; // in line widths
const HATCH_SPACING = 7;

export function createRasterCanvas({ pixels }, canvas = document.createElement("canvas")) {
  const [height, width] = getShape(pixels);
  Object.assign(canvas, { width, height });
  if (width && height) {
    canvas.getContext("2d").putImageData(new ImageData(convertRgbToRgba(decodeArray(pixels)), width, height), 0, 0);
  }
  return canvas;
}

// Returns the font size of a Labels shape in pixels, or 0 if it would be smaller than `minFontSize`.
export function resolveFontSize({ size, max_size }, pixelsPerUnit, { scale, minFontSize }) {
  const fontSize = Math.min(Math.max(size * scale, minFontSize), max_size * pixelsPerUnit || Infinity);
  // Whole sizes reuse the browser's glyph cache while the view zooms.
  return fontSize * FIT_TOLERANCE >= minFontSize ? Math.max(Math.floor(fontSize), minFontSize) : 0;
}

// Returns the diameter of a Markers shape in pixels.
export function resolveMarkerSize({ size, max_size }, pixelsPerUnit, { scale }) {
  return Math.max(Math.min(size * scale, max_size * pixelsPerUnit || Infinity), MIN_MARKER_SIZE);
}

export class ShapePainter {
  // `transform` maps panel units to CSS pixels; `theme` has scale, minFontSize, fontFamily and textColor.
  constructor(context, transform, theme) {
    Object.assign(this, { context, transform, theme });
    this.pixelsPerUnit = Math.abs(transform.scaleX);
    context.lineJoin = "round";
  }

  drawShapes(shapes) {
    for (const shape of shapes) if (shape.type !== "Labels") this[`draw${shape.type}`](shape);
    for (const shape of shapes) if (shape.type === "Labels") this.drawLabels(shape);
  }

  drawRaster(raster, scratchCanvas) {
    const source = createRasterCanvas(raster, scratchCanvas);
    if (!source.width || !source.height) return;
    const [x1, y1, x2, y2] = this.transformPoints(raster.area);
    this.context.imageSmoothingEnabled = false;
    this.context.drawImage(source, x1, y1, x2 - x1, y2 - y1);
  }

  drawLines({ style, points }) {
    const { context } = this;
    const coordinates = this.transformPoints(decodeArray(points));
    const lineLength = 2 * getShape(points)[1];
    const path = new Path2D();
    for (let index = 0; index < coordinates.length; index += 2) {
      path[index % lineLength ? "lineTo" : "moveTo"](coordinates[index], coordinates[index + 1]);
    }
    if (style.fill_opacity) this.fillPath(path, style);
    if (!style.width) return;
    const width = style.width * this.theme.scale;
    if (style.has_halo) this.strokePath(path, HALO_COLOR, width + HALO_WIDTH);
    context.setLineDash(DASHES[style.dash].map((length) => length * Math.max(width, 1.5)));
    this.strokePath(path, style.color, width);
    context.setLineDash([]);
  }

  drawMarkers({ style, points, size, max_size }) {
    const coordinates = this.transformPoints(decodeArray(points));
    const radius = resolveMarkerSize({ size, max_size }, this.pixelsPerUnit, this.theme) / 2;
    const path = new Path2D();
    for (let index = 0; index < coordinates.length; index += 2) {
      const [x, y] = [coordinates[index], coordinates[index + 1]];
      path.moveTo(x + radius, y);
      if (style.symbol === "diamond") {
        for (const [dx, dy] of [
          [0, 1],
          [-1, 0],
          [0, -1],
          [1, 0],
        ])
          path.lineTo(x + dx * radius, y + dy * radius);
      } else {
        path.arc(x, y, radius, 0, 2 * Math.PI);
      }
    }
    if (style.symbol === "ring") {
      this.strokePath(path, HALO_COLOR, style.width + HALO_WIDTH);
      this.strokePath(path, style.color, style.width);
    } else {
      this.strokePath(path, HALO_COLOR, radius > 2 ? 2 : 1);
      this.context.fillStyle = style.color;
      this.context.fill(path);
    }
  }

  drawLabels(labels) {
    const { context, theme } = this;
    const fontSize = resolveFontSize(labels, this.pixelsPerUnit, theme);
    if (!fontSize || !labels.texts.length) return;
    const coordinates = this.transformPoints(decodeArray(labels.points));
    context.font = `${fontSize}px ${theme.fontFamily}`;
    Object.assign(context, { textAlign: labels.align, textBaseline: "middle" });
    labels.texts.forEach((text, index) => {
      const [x, y] = [coordinates[2 * index], coordinates[2 * index + 1]];
      if (labels.halo_colors[index]) {
        const { width } = context.measureText(text);
        const left = x - width * { left: 0, center: 0.5, right: 1 }[labels.align];
        context.fillStyle = labels.halo_colors[index];
        context.fillRect(left - 1, y - fontSize * 0.5, width + 2, fontSize * 0.95);
      }
      context.fillStyle = labels.colors[index] ?? theme.textColor;
      context.fillText(text, x, y);
    });
  }

  fillPath(path, style) {
    const { context } = this;
    context.save();
    Object.assign(context, { fillStyle: style.color, globalAlpha: style.fill_opacity });
    context.fill(path);
    if (style.is_hatched) {
      const { width, height } = context.canvas;
      const hatching = new Path2D();
      for (let x = 0; x < width + height; x += HATCH_SPACING) {
        hatching.moveTo(x, 0);
        hatching.lineTo(x - height, height);
      }
      context.clip(path);
      this.strokePath(hatching, HALO_COLOR, 1);
    }
    context.restore();
  }

  strokePath(path, strokeStyle, lineWidth) {
    Object.assign(this.context, { strokeStyle, lineWidth }).stroke(path);
  }

  transformPoints(coordinates) {
    const { scaleX, scaleY, offsetX, offsetY } = this.transform;
    return coordinates.map((value, index) => (index % 2 ? value * scaleY + offsetY : value * scaleX + offsetX));
  }
}
