// Requests to the server, and what they show of the connection.

const TOKEN = "orientstream-token";
/** A replacement may wait for a stop and for two starts. */
const PATIENCE_MS = { GET: 30_000, POST: 120_000 };

export const connection = {
  isLost: false,
  needsToken: false,
  /** When the server last answered, by its own clock. */
  heardAt: 0,
  /** Seconds by which its clock is ahead of the browser's. */
  ahead: 0,
};

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message @param {Api.Problem[]} problems */
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }

  /** Anything else is a fault in the console, and is thrown on. @param {unknown} error */
  static from(error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export const serverTime = () => Date.now() / 1000 + connection.ahead;
export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {string | null} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

/** The same in the API and after the `#` of a link. @param {string} name */
export const pathOf = (name) => `/topologies/${encodeURIComponent(name)}`;

/** @param {string} path */
export const get = (path) => request("GET", path);

/** @param {string} path @param {object} body */
export const post = (path, body = {}) => request("POST", path, JSON.stringify(body));

/** @param {"GET" | "POST"} method @param {string} path @param {string} [body] @returns {Promise<any>} */
async function request(method, path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  if (token) headers.set("Authorization", `Bearer ${token}`);
  let response, reply;
  try {
    response = await fetch(`api/v1${path}`, {
      method,
      headers,
      body,
      signal: AbortSignal.timeout(PATIENCE_MS[method]),
    });
    // A proxy's error page is no answer either.
    reply = await response.json();
  } catch {
    connection.isLost = true;
    const doubt = method === "POST" ? " Once it does, Changes shows whether this was carried out." : "";
    throw new Refusal(0, `The server does not answer.${doubt}`);
  }
  const ahead = (Date.parse(response.headers.get("date") ?? "") - Date.now()) / 1000;
  // The header has whole seconds, so a small difference means nothing.
  connection.ahead = Math.abs(ahead) > 5 ? ahead : 0;
  connection.heardAt = serverTime();
  connection.isLost = false;
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN)) connection.needsToken = true;
  if (!response.ok) throw new Refusal(response.status, reply.error ?? response.statusText, reply.problems);
  return reply;
}
