// Decodes the arrays that roi_viz/scene/serialization.py writes.

export function decodeArray({ bdata, dtype }) {
  const bytes = Uint8Array.fromBase64(bdata);
  return dtype === "u1" ? bytes : new Float32Array(bytes.buffer);
}

export function convertRgbToRgba(rgb) {
  const rgba = new Uint8ClampedArray((rgb.length / 3) * 4).fill(255);
  for (let source = 0, target = 0; source < rgb.length; source += 3, target += 4) {
    rgba[target] = rgb[source];
    rgba[target + 1] = rgb[source + 1];
    rgba[target + 2] = rgb[source + 2];
  }
  return rgba;
}

export function getShape({ shape }) {
  return shape.split(",").map(Number);
}
