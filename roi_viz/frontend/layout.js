// Chooses the height of the figures: the largest at which the page fits the window.

const PHONE_WIDTH = 760; // as in viewer.css
const MIN_HEIGHT_FRACTION = 0.26;
const SCROLLING_HEIGHT_FRACTION = 0.46;
const MAX_SEARCH_STEP_COUNT = 6;

// Returns a height from `low` to `high` at which `measureOverflow(height)`, which grows with the height, is at most 0;
// or null if there is none. Each measurement costs a layout, and the overflow is nearly linear, so this extrapolates.
export function findFittingHeight(low, high, measureOverflow) {
  let [height, overflow, slope] = [high, measureOverflow(high), 1.5];
  for (let step = 0; overflow > 0 && height > low && step < MAX_SEARCH_STEP_COUNT; step++) {
    const nextHeight = Math.max(Math.floor(height - overflow / slope), low);
    const nextOverflow = measureOverflow(nextHeight);
    slope = Math.max((overflow - nextOverflow) / (height - nextHeight), slope / 2);
    [height, overflow] = [nextHeight, nextOverflow];
  }
  return overflow > 0 ? null : height;
}

// Gives the captions of figures that stand side by side one fixed height, so that a drag cannot move the figures.
function alignCaptions(body) {
  const captions = [...body.querySelectorAll("figcaption:not([hidden])")];
  for (const caption of captions) caption.style.height = "";
  const rectangles = captions.map((caption) => caption.getBoundingClientRect());
  captions.forEach((caption, index) => {
    const neighbors = rectangles.filter(({ top }) => Math.abs(top - rectangles[index].top) < 2);
    caption.style.height = `${Math.max(...neighbors.map(({ height }) => height))}px`;
  });
}

export function hasClippedCaption(body) {
  return [...body.querySelectorAll("figcaption")].some((caption) => caption.scrollHeight > caption.clientHeight + 4);
}

// Returns the figure height above which no figure grows, because the width of its column limits it.
function measureUsefulHeight(body) {
  if (body.querySelector(".chart, .table-scroller[style*=max-height]")) return innerHeight;
  const getHeight = (area) => area.offsetHeight / area.closest(".panel").style.getPropertyValue("--height");
  return Math.min(Math.ceil(Math.max(0, ...[...body.querySelectorAll(".area")].map(getHeight))) + 2, innerHeight);
}

// Returns the distance from the top of the window to `element` when nothing is scrolled.
export function measurePageTop(element) {
  let { top } = element.getBoundingClientRect();
  for (let parent = element.parentElement; parent; parent = parent.parentElement) top += parent.scrollTop;
  return Math.ceil(top);
}

// Returns the pixels by which the page, without its parts below the fold, is higher than the window.
export function measureOverflow(body) {
  const belowFold = [...body.querySelectorAll(".is-below-fold:not(.is-below-fold *)")];
  const excludedHeight = belowFold.reduce((sum, element) => sum + element.offsetHeight, 0);
  return measurePageTop(body) + Math.ceil(body.getBoundingClientRect().height) - excludedHeight - innerHeight;
}

export function fitFigures(body) {
  // Set on each figure, because a change on an ancestor would recompute the style of the whole page.
  const figures = body.querySelectorAll("figure, .table");
  const setHeight = (height) => {
    for (const figure of figures) figure.style.setProperty("--figure-height", `${height}px`);
    alignCaptions(body);
  };
  if (innerWidth <= PHONE_WIDTH) return setHeight(0.6 * innerHeight);
  setHeight(innerHeight);
  if (measureOverflow(body) <= 0) return;
  const height = findFittingHeight(MIN_HEIGHT_FRACTION * innerHeight, measureUsefulHeight(body), (candidate) => {
    setHeight(candidate);
    return measureOverflow(body);
  });
  if (height === null) setHeight(SCROLLING_HEIGHT_FRACTION * innerHeight);
}
