// Buttons that change something: who may press them, what they ask first, and what came of it.

import { Refusal, connection, post } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { about, changes, redraw } from "../core/feed.js";
import { capital } from "../core/format.js";
import { prose } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */

const SUCCESS_SHOWN_MS = 8000;

/** @type {{tone: "good" | "bad", message: string} | null} */
let outcome = null;
let isUnderWay = false;

/** Why nothing can be changed from here, or null. */
export function whyReadOnly() {
  if (connection.isLost || !about.value) return "The server does not answer.";
  return about.value.role === "viewer" ? "Your token is a viewer's, and this takes an operator's." : null;
}

/**
 * One that cannot be used says why, and keeps the focus, which `disabled` would drop.
 * @param {string} label @param {() => unknown} press
 * @param {{whyNot?: string | null | false, kind?: "primary" | "danger"}} [options]
 */
export function button(label, press, { whyNot, kind } = {}) {
  const state = whyNot ? { "aria-disabled": "true", title: whyNot, onclick: null } : { onclick: () => void press() };
  return h("button.button", { type: "button", class: kind, ...state }, label);
}

/** A button for operators. @type {typeof button} */
export function action(label, press, { whyNot, kind } = {}) {
  return button(label, press, { kind, whyNot: whyReadOnly() || (isUnderWay && "A change is under way.") || whyNot });
}

/** @param {"good" | "bad"} tone @param {string} message */
export function announce(tone, message) {
  const shown = (outcome = { tone, message: capital(message) });
  if (tone === "good") setTimeout(() => outcome === shown && dismiss(), SUCCESS_SHOWN_MS);
  redraw();
}

function dismiss() {
  outcome = null;
  redraw();
}

/** @param {string} path @param {object} [body] */
export async function change(path, body) {
  isUnderWay = true;
  dismiss();
  /** @type {Api.Done | Refusal} */
  const reply = await post(path, body).catch(Refusal.from);
  isUnderWay = false;
  announce(reply instanceof Refusal ? "bad" : "good", reply.message);
  changes.dispatchEvent(new Event("refresh"));
}

export function outcomeView() {
  const close = h("button.quiet", { type: "button", "aria-label": "Dismiss", onclick: dismiss }, "×");
  return h(
    "div.toasts",
    { role: "status" },
    isUnderWay && h("div.toast.info", null, h("p", null, "Waiting for the server…")),
    outcome && h(`div.toast.${outcome.tone}`, null, h("p", null, prose(outcome.message)), close),
  );
}

/**
 * @param {string} question @param {Child} consequences @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequences, verb) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = question;
  const cancel = h("button.button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const agree = button(verb, () => dialog.close("agreed"), { kind: "danger" });
  mount(dialog)([h("h2", null, question), consequences, h("div.row.end", null, cancel, agree)]);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    };
  });
}
