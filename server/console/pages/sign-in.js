// Asks for a token, which is kept until the tab is closed.

import { Refusal, connection, get, keepToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { changes, redraw } from "../core/feed.js";
import { banner, bound, field, form, prose } from "../parts/widgets.js";

const entry = { token: "", error: "" };

async function signIn() {
  const token = entry.token.trim();
  // Anything else cannot go in a header.
  if (!/^[!-~]+$/.test(token)) return refuse("A token is one word in ASCII.");
  keepToken(token);
  const reply = await get("/server").catch(Refusal.from);
  if (reply instanceof Refusal)
    return refuse(reply.status === 401 ? "The server does not know this token." : reply.message);
  [entry.token, entry.error, connection.needsToken] = ["", "", false];
  changes.dispatchEvent(new Event("signed-in"));
}

/** @param {string} why */
function refuse(why) {
  keepToken(null);
  entry.error = why;
  redraw();
}

/** A reload leaves nothing on the page that the token gave access to. */
export function signOut() {
  keepToken(null);
  location.reload();
}

export function signInView() {
  return form(
    "form.card.sign-in",
    signIn,
    h("h1", null, "Sign in"),
    h(
      "p.note",
      null,
      prose("This server needs a token from its `--tokens` file. The token is kept until you close this tab."),
    ),
    field("Token", h("input", { type: "password", autocomplete: "off", autofocus: true, ...bound(entry, "token") })),
    !!entry.error && banner("bad", "", entry.error),
    h("button.button.primary", null, "Sign in"),
  );
}
