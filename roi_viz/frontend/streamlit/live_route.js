// The route roi-viz/live, which answers frame requests sooner than the session does. It is used while it works.

const TIMEOUT_MS = 5000;
const FIRST_RETRY_DELAY_MS = 2000;

export class LiveRoute {
  isUsable = false;
  paceMs = 0;
  #retryDelayMs = FIRST_RETRY_DELAY_MS;

  constructor(token) {
    Object.assign(this, { token, url: new URL("roi-viz/live", location.href) });
  }

  // The route refuses a token without a session, so a pass also shows that it leads to the session's replica.
  async checkRoute() {
    clearTimeout(this.timer);
    const response = await this.#fetchRoute({ method: "HEAD", headers: { "X-Token": this.token } });
    if (response?.status !== 204) return this.#suspendRoute();
    this.isUsable = true;
    this.#retryDelayMs = FIRST_RETRY_DELAY_MS;
  }

  // Resolves to the frame, or to undefined if the session must carry the request.
  async requestFrame(request) {
    const response = await this.#fetchRoute({ method: "POST", body: JSON.stringify(request) });
    const frame = response?.ok ? await response.json().catch(() => undefined) : undefined;
    if (frame) this.paceMs = Number(response.headers.get("X-Pace-Ms"));
    else this.#suspendRoute();
    return frame;
  }

  #fetchRoute(options) {
    return fetch(this.url, { ...options, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
      () => null,
    );
  }

  #suspendRoute() {
    this.isUsable = false;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.checkRoute(), this.#retryDelayMs);
    this.#retryDelayMs = Math.min(4 * this.#retryDelayMs, 3600_000);
  }
}
