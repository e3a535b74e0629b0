// Pointer geometry of a draggable box. Boxes are [x1, y1, x2, y2], points [x, y], and sizes [height, width].

// For each handle, clockwise from the top left, the indices of the coordinates that it moves.
export const HANDLES = [[0, 1], [1], [2, 1], [2], [2, 3], [3], [0, 3], [0]];

export function clampValue(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export function clampPoint([x, y], [height, width]) {
  return [clampValue(x, 0, width), clampValue(y, 0, height)];
}

export function getHandlePoints(box) {
  const getCoordinate = (indices, axis) =>
    box[indices.find((index) => index % 2 === axis)] ?? (box[axis] + box[axis + 2]) / 2;
  return HANDLES.map((indices) => [getCoordinate(indices, 0), getCoordinate(indices, 1)]);
}

// Returns the index of the handle within `radius` of the point, or else "move" inside the box and "draw" outside.
export function findGesture(box, [x, y], radius) {
  const [x1, y1, x2, y2] = box;
  const distances = getHandlePoints(box).map(([handleX, handleY]) => Math.hypot(handleX - x, handleY - y));
  const minDistance = Math.min(...distances);
  const isInside = (x - x1) * (x - x2) <= 0 && (y - y1) * (y - y2) <= 0;
  // Inside a small box the handles shrink, or it could never be moved.
  const maxRadius = isInside ? Math.min(Math.abs(x2 - x1), Math.abs(y2 - y1)) / 4 : Infinity;
  if (minDistance <= Math.min(radius, maxRadius)) return distances.indexOf(minDistance);
  return isInside ? "move" : "draw";
}

// Returns the box after the pointer has moved from `start` to `end`, in multiples of `step`.
export function applyGesture(gesture, box, start, end, step) {
  const roundToStep = (value) => Math.round(value / step) * step;
  if (gesture === "move") return box.map((value, index) => value + roundToStep(end[index % 2] - start[index % 2]));
  if (gesture === "draw") {
    return [Math.min, Math.max].flatMap((select) => [0, 1].map((axis) => roundToStep(select(start[axis], end[axis]))));
  }
  // A handle that is pulled past the opposite edge reverses the box, as the operator would receive it.
  return box.map((value, index) => (HANDLES[gesture].includes(index) ? roundToStep(end[index % 2]) : value));
}

export function formatBox(box, scale = 1, offset = [0, 0, 0, 0]) {
  return box.map((value, index) => Number(((value - offset[index]) * scale).toFixed(4))).join();
}

// Returns `view` with its sides multiplied by `factor`. The point `center` keeps its position on screen.
export function scaleView(view, factor, center) {
  return view.map((edge, index) => center[index % 2] + (edge - center[index % 2]) * factor);
}

// Returns `view`, widened to `aspect` and `minSide` and moved inside `bounds`; or null if it then covers `bounds`.
export function fitView([x1, y1, x2, y2], bounds, aspect = 0, minSide = 0) {
  const height = Math.max(y2 - y1, minSide, aspect && (x2 - x1) / aspect, aspect && minSide / aspect);
  const sides = [aspect ? height * aspect : x2 - x1, height];
  const starts = [(x1 + x2 - sides[0]) / 2, (y1 + y2 - sides[1]) / 2];
  if (bounds) {
    if (sides.every((side, axis) => side >= 0.99 * (bounds[axis + 2] - bounds[axis]))) return null;
    for (const axis of [0, 1]) {
      sides[axis] = Math.min(sides[axis], bounds[axis + 2] - bounds[axis]);
      starts[axis] = clampValue(starts[axis], bounds[axis], bounds[axis + 2] - sides[axis]);
    }
  }
  return [...starts, starts[0] + sides[0], starts[1] + sides[1]];
}
