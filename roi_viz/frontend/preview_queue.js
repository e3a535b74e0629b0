// Sends the frames of a drag or a hover. The latest action wins, and older replies never replace newer ones.

const DISPLAY_INTERVAL_MS = 16;
const MIN_INTERVAL_MS = 12; // a mouse can report 1,000 positions a second
const MAX_IN_FLIGHT = 4;

export class PreviewQueue {
  action = null;
  inFlightCount = 0;
  minRoundTripMs = Infinity;
  #sentAction = null;
  #sentCount = 0;
  #shownSequence = 0;
  #lastSendTime = -Infinity;
  #timer = null;

  // `handlers` has sendRequest(action), onFrame(frame, action), onError(error), onSettled(), isBlocked() and getPaceMs().
  constructor(handlers) {
    this.handlers = handlers;
  }

  get isBusy() {
    return this.inFlightCount > 0 || this.action !== this.#sentAction;
  }

  setAction(action) {
    this.action = action;
    if (action) return this.sendLatest();
    this.#sentAction = null;
    this.#shownSequence = this.#sentCount; // discards the replies that are on their way
  }

  resendAction() {
    this.#sentAction = null;
    this.sendLatest();
  }

  // Enough requests overlap to cover the network's round trip. A busy server does not raise its minimum.
  sendLatest() {
    const paceMs = this.handlers.getPaceMs();
    const roundTripMs = Number.isFinite(this.minRoundTripMs) ? this.minRoundTripMs : 0;
    const maxInFlight = Math.min(Math.floor(roundTripMs / DISPLAY_INTERVAL_MS) + 1, MAX_IN_FLIGHT);
    if (this.action === this.#sentAction || this.inFlightCount >= maxInFlight || this.handlers.isBlocked()) return;
    const intervalMs = Math.max(paceMs, MIN_INTERVAL_MS, roundTripMs / maxInFlight);
    const delayMs = this.#lastSendTime + intervalMs - performance.now();
    clearTimeout(this.#timer);
    if (delayMs > 0) this.#timer = setTimeout(() => this.sendLatest(), delayMs);
    else this.#sendAction(this.action);
  }

  async #sendAction(action) {
    const sequence = ++this.#sentCount;
    const sendTime = (this.#lastSendTime = performance.now());
    this.#sentAction = action;
    this.inFlightCount++;
    let showResult;
    try {
      const frame = await this.handlers.sendRequest(action);
      this.minRoundTripMs = Math.min(this.minRoundTripMs, performance.now() - sendTime);
      showResult = () => this.handlers.onFrame(frame, action);
    } catch (error) {
      showResult = () => this.handlers.onError(error);
    }
    this.inFlightCount--;
    this.sendLatest(); // the server builds the next frame while this one is drawn
    if (sequence > this.#shownSequence) {
      this.#shownSequence = sequence;
      showResult();
    }
    this.handlers.onSettled();
  }
}
