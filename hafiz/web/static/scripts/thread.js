// Reading a thread. In a long one, a summary has replaced the first turns, which cost more to read.

import { api } from "./api.js";

/** `read()` gives the thread, `read(true)` with its first turns too. Once shown, those stay. */
export function reader(path, signal) {
  let wanted = false;
  let earlier = {};
  return async function read(whole = false) {
    const thread = await api(path, { signal });
    wanted ||= whole || !thread.summary;
    if (!thread.summary) return thread;
    if (!wanted) return { ...thread, earlier: "hidden" };
    if (earlier.summary !== thread.summary) {
      earlier = { summary: thread.summary, turns: await api(`${path}/earlier`, { signal }) };
    }
    const turns = [...earlier.turns, ...thread.turns];
    return { ...thread, turns, earlier: earlier.turns.length ? "shown" : "expired" };
  };
}

/** A version 4 UUID. crypto.randomUUID is missing on a page that is served without TLS. */
export function newId() {
  const digit = () => crypto.getRandomValues(new Uint8Array(1))[0] % 16;
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digit().toString(16));
}
