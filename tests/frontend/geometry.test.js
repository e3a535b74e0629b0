import assert from "node:assert/strict";
import { test } from "node:test";
import { convertRgbToRgba, decodeArray } from "../../roi_viz/frontend/arrays.js";
import { resolveFontSize } from "../../roi_viz/frontend/canvas.js";
import { applyGesture, findGesture, formatBox, getHandlePoints } from "../../roi_viz/frontend/geometry.js";
import { findFittingHeight } from "../../roi_viz/frontend/layout.js";

const BOX = [100, 100, 200, 300];

test("handles lie clockwise on the corners and the edges' midpoints", () => {
  const expected = "100,100 150,100 200,100 200,200 200,300 150,300 100,300 100,200";
  assert.equal(getHandlePoints(BOX).join(" "), expected);
});

test("a press finds a handle, the inside or the outside", () => {
  const points = [
    [204, 303],
    [150, 200],
    [50, 50],
  ];
  assert.deepEqual(
    points.map((point) => findGesture(BOX, point, 9)),
    [4, "move", "draw"],
  );
});

test("a small box can still be moved from its center", () => {
  assert.equal(findGesture([0, 0, 8, 8], [4, 4], 9), "move");
});

test("drawing sorts the corners, but a handle can reverse them", () => {
  assert.deepEqual(applyGesture("draw", BOX, [50.4, 60], [10, 20.6], 1), [10, 21, 50, 60]);
  assert.deepEqual(applyGesture(3, BOX, [200, 200], [40, 0], 1), [100, 100, 40, 300]);
});

test("moving keeps the size and fractional corners", () => {
  assert.deepEqual(applyGesture("move", [0.5, 0, 2.5, 2], [1, 1], [4.2, 0], 1), [3.5, -1, 5.5, 1]);
});

test("a box is written in its parameter's units", () => {
  assert.equal(formatBox([1, 2, 4, 5.123456], 16, [0, 0, 1, 1]), "16,32,48,65.9753");
});

test("arrays decode as float32 or uint8", () => {
  assert.deepEqual([...decodeArray({ bdata: "AADAPwAAAMA=", dtype: "f4" })], [1.5, -2]);
  assert.deepEqual([...convertRgbToRgba(decodeArray({ bdata: "AQID", dtype: "u1" }))], [1, 2, 3, 255]);
});

test("labels reach the minimum font size or are omitted", () => {
  const getSize = (pixelsPerUnit) =>
    resolveFontSize({ size: 16, max_size: 0.5 }, pixelsPerUnit, { scale: 1, minFontSize: 12 });
  assert.deepEqual([10, 22, 28, 100].map(getSize), [0, 12, 14, 16]);
});

test("the figure height fits, and wastes little of the window", () => {
  for (const slope of [0.6, 1, 1.5]) {
    const height = findFittingHeight(200, 768, (value) => slope * (value - 400));
    assert.ok(height <= 400 && height >= 398, `slope ${slope} gives ${height}`);
  }
  assert.equal(
    findFittingHeight(200, 768, (value) => value - 100),
    null,
  );
});
