// The small pieces that pages are made of.

import { h } from "../core/dom.js";
import { redraw } from "../core/feed.js";

/** @import { Child, Props } from "../core/dom.js" */
/** @import { Feed } from "../core/feed.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** One of the server's messages, with what it puts in backticks as code. @param {string} text */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", null, part) : part));

/** @param {Tone} tone @param {string} text @param {string} [title] */
export const badge = (tone, text, title) => h(`span.badge.${tone}`, { title }, text);

/** @param {Child} text */
export const note = (text) => h("span.note", null, text);

/** @param {Tone} tone @param {string} title @param {Child} text @param {Child} [action] */
export function banner(tone, title, text, action) {
  const role = tone === "bad" ? "alert" : "status";
  return h(`div.banner.${tone}`, { role }, h("p", null, h("strong", null, title), " ", text), action);
}

/** @param {string | null} outage */
export function storeBanner(outage) {
  const text = "Topologies keep running, but their history is not stored.";
  return outage !== null && banner("warn", "The database is down.", [text, " ", note(prose(outage))]);
}

/** @param {string} title @param {Child} aside What stands beside the title. @param {...Child} body */
export function card(title, aside, ...body) {
  return h("section.card", { "aria-label": title }, h("header", null, h("h2", null, title), aside), body);
}

/** @param {string} title @param {string} text @param {Child} [action] */
export const empty = (title, text, action) =>
  h("div.empty", null, h("strong", null, title), h("p", null, prose(text)), action);

/** @param {string} label @param {Child} value @param {Child} detail @param {Tone} tone */
export function tile(label, value, detail, tone = "plain") {
  return h(`div.tile.${tone}`, null, h("dt", null, label), h("dd.figure", null, value), h("dd.note", null, detail));
}

/** @param {string[]} headings One that starts with `>` is over numbers. @param {Child} rows */
export function table(headings, rows) {
  const heading = (/** @type {string} */ it) =>
    h(it[0] === ">" ? "th.number" : "th", { scope: "col" }, it.replace(/^>/, ""));
  const head = h("thead", null, h("tr", null, headings.map(heading)));
  return h("div.scroll", null, h("table", null, head, h("tbody", null, rows)));
}

/** @param {...Child} content */
export const cell = (...content) => h("td", null, ...content);
/** @param {...Child} content */
export const numberCell = (...content) => h("td.number", null, ...content);

/** @param {number} share */
export const meter = (share) => h("span.meter", null, h("span", { css: { width: `${100 * Math.min(1, share)}%` } }));

/**
 * @template T
 * @param {string} label @param {[T, string][]} options @param {T} chosen @param {(choice: T) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) => {
    const onclick = () => {
      choose(value);
      redraw();
    };
    return h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, text);
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/**
 * The props that tie a control to `state[name]`.
 * @template {object} T
 * @param {T} state @param {keyof T} name @param {() => void} [changed]
 * @returns {Props}
 */
export function bound(state, name, changed) {
  const property = typeof state[name] === "boolean" ? "checked" : "value";
  const oninput = (/** @type {{target: any}} */ { target }) => {
    state[name] = target[property];
    changed?.();
    redraw();
  };
  return { [property]: state[name], oninput };
}

/** @param {Props} props @param {string[][]} options Values and their labels. */
export function select(props, options) {
  return h(
    "select",
    props,
    options.map(([value, text]) => h("option", { key: value, value }, text)),
  );
}

/** @param {string} label @param {Child} control */
export const field = (label, control) => h("label.field", null, h("span", null, label), control);

/** @param {string} name With its classes. @param {() => unknown} submit @param {...Child} children */
export function form(name, submit, ...children) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  return h(name, { onsubmit }, ...children);
}

/**
 * Shows the feed's reply, or why there is none. A lost connection has a banner of its own.
 * @template T
 * @param {Feed<T>} feed @param {(value: T) => Child} view
 * @returns {Child}
 */
export function loaded({ value, refusal }, view) {
  const title = value ? "This may be out of date:" : "This cannot be read now:";
  return [
    !!refusal?.status && banner("warn", title, prose(refusal.message)),
    value && view(value),
    !value && !refusal?.status && h("p.loading", null, refusal ? "Waiting for the server…" : "Loading…"),
  ];
}
