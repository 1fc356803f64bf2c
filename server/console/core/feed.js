// Keeps a reply up to date, with one request at a time and none from a hidden tab.

import { Refusal, connection, get } from "./api.js";

const RETRY_SECONDS = 2;

/** Fires `change` when what is shown is out of date. */
export const changes = new EventTarget();
export const redraw = () => void changes.dispatchEvent(new Event("change"));

/** @template T */
export class Feed {
  /** The last reply, which outlasts a failure. @type {T | null} */
  value = null;
  /** Of the last request. @type {Refusal | null} */
  refusal = null;
  #timer = 0;
  /** A reply to any earlier request is dropped. */
  #latest = 0;
  #isStopped = false;

  /** @param {string} path @param {number} everySeconds */
  constructor(path, everySeconds) {
    this.path = path;
    this.everySeconds = everySeconds;
  }

  async refresh() {
    if (this.#isStopped) return;
    clearTimeout(this.#timer);
    const number = ++this.#latest;
    const reply = await get(this.path).catch(Refusal.from);
    if (number !== this.#latest) return;
    this.refusal = reply instanceof Refusal ? reply : null;
    if (!this.refusal) this.value = reply;
    const seconds = this.refusal ? RETRY_SECONDS : this.everySeconds;
    this.#timer = setTimeout(() => document.hidden || connection.needsToken || this.refresh(), 1000 * seconds);
    redraw();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#isStopped = true;
    this.#latest += 1;
  }
}

/** @type {Feed<Api.About>} */
export const about = new Feed("/server", 5);

/** @typedef {{title: string, feeds: Feed<unknown>[], view(): import("./dom.js").Child}} Page */
