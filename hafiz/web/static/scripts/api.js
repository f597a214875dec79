// Calling hafiz/web/routes.py. Tokens are kept for this tab only, and sent only as a header.

import { failure } from "./problems.js";

/** From the page's own query. `user` counts only on a server without authentication. */
export const option = (name) => new URLSearchParams(location.search).get(name);

export const tokens = {
  get: () => JSON.parse(sessionStorage.getItem("hafiz.tokens")) ?? {},
  set: (value) => sessionStorage.setItem("hafiz.tokens", JSON.stringify(value)),
  clear: () => sessionStorage.removeItem("hafiz.tokens"),
};

/** `body` is a file or JSON. A failure's problem has a `status`, which is 0 if nothing came. */
export async function request(path, { method, body, query, signal } = {}, renewed = false) {
  const { token, refresh_token } = tokens.get();
  const parameters = Object.entries({ user: option("user"), ...query }).filter(
    ([, value]) => value,
  );
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`chat/api/${path}?${new URLSearchParams(parameters)}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(isJson && { "Content-Type": "application/json" }),
    },
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch(unreachable);
  dispatchEvent(new Event("reached"));
  if (response.ok) return response;
  if (response.status === 401 && path !== "sign-in") {
    if (refresh_token && !renewed && (await renew(refresh_token)))
      return request(path, { method, body, query, signal }, true);
    dispatchEvent(new Event("signedout"));
  }
  const { code, detail = `HTTP ${response.status}` } = await response.json().catch(() => ({}));
  throw failure({ status: response.status, code, detail: String(detail) });
}

export const api = async (path, settings) => (await request(path, settings)).json();

export const graph = (name, input, query) => api(`graphs/${name}`, { body: input, query });

/** Each line of a streamed response, as JSON. They simply end if the connection is lost. */
export async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read().catch(() => ({ done: true }))).done;) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

async function unreachable(error) {
  if (error.name === "AbortError") throw error;
  // A reload ends requests in the same way, though they may have arrived. It ends this wait too.
  await new Promise((resolve) => setTimeout(resolve, 500));
  throw failure({ status: 0 });
}

// A provider may accept each refresh token only once, so requests that fail together share one try.
let renewal = {};

function renew(refresh_token) {
  if (renewal.from !== refresh_token) {
    const done = api("sign-in", { body: { refresh_token } }).then((fresh) => {
      tokens.set({ token: fresh.token, refresh_token: fresh.refresh_token ?? refresh_token });
      if (!fresh.refresh_token || fresh.refresh_token === refresh_token) renewal = {};
      return true;
    });
    renewal = { from: refresh_token, done: done.catch(() => false) };
  }
  return renewal.done;
}
