// Carries requests over Streamlit's session. roi_viz/app/client_session.py is the other end.
//
// The component's state lists every request that has no reply yet, and its data holds the replies. So no request is lost
// when Streamlit merges reruns, and any later run of the script answers those that a restart interrupted.
import { RefusalError } from "../client.js";

export class Session {
  paceMs = 0;
  #requests = new Map();
  eventIds = [];
  #requestCount = 0;
  #idPrefix = Math.random().toString(36).slice(2);

  // `handleEvent(event)` receives what Streamlit's widgets report.
  constructor(token, handleEvent) {
    Object.assign(this, { token, handleEvent });
  }

  // Streamlit calls the component after each run of the script that changes its data.
  receiveData(component) {
    const { session_id, replies, events, pace_ms } = component.data;
    const isNewSession = session_id !== this.sessionId;
    const newEvents = Object.entries(events).filter(([id]) => !this.eventIds.includes(id));
    Object.assign(this, { component, sessionId: session_id, paceMs: pace_ms });
    this.eventIds = Object.keys(events);
    for (const [id, { result, error }] of Object.entries(replies)) {
      const request = this.#requests.get(id);
      this.#requests.delete(id);
      if (error === undefined) request?.resolve(result);
      else request?.reject(new RefusalError(error));
    }
    for (const [, event] of newEvents) this.handleEvent(event);
    if (isNewSession) this.#sendState();
    return isNewSession;
  }

  sendRequest(message) {
    return new Promise((resolve, reject) => {
      this.#requests.set(`${this.#idPrefix}-${++this.#requestCount}`, { message, resolve, reject });
      this.#sendState();
    });
  }

  #sendState() {
    const requests = Object.fromEntries([...this.#requests].map(([id, { message }]) => [id, message]));
    const { token, sessionId: session_id } = this;
    this.component.setStateValue("inbox", { token, session_id, requests });
  }
}
