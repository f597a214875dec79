// One conversation. The server's thread is the truth: after every run, it is read and drawn again.

import { api, lines, option, request } from "./api.js";
import { composer, isPrivate } from "./composer.js";
import { announce, button, fill, h, icon, logo, reporting } from "./dom.js";
import { t } from "./i18n.js";
import { pauseCard } from "./pauses.js";
import { threadsChanged } from "./sidebar.js";
import { newId, reader } from "./thread.js";
import { draftView, turnView } from "./turn.js";

const RETRY_MS = 3000;

export function chatPage(session, opened, signal) {
  const id = opened ?? newId();
  const path = `threads/${encodeURIComponent(id)}`;
  const read = reader(path, signal);
  const log = h("div.log");
  const scroller = h("div.scroller", {}, log);
  const draft = h("div.reply", { "aria-busy": true });
  const input = composer({ key: opened ?? "new", send: ask, stop });
  const page = h("section.chat", { "aria-label": t("chat.title") }, scroller, input.element);
  let thread = { turns: [], pauses: [], run: null };
  let failure = null;
  let started = null; // settles once the server has the run, which cannot be stopped sooner

  function draw() {
    const { turns, pauses, run, earlier } = thread;
    const blank = !turns.length && !run && !failure;
    const actions = { path, ask, busy: Boolean(run), canRate: session.graphs.includes("report") };
    const focused = log.contains(document.activeElement);
    page.classList.toggle("blank", blank);
    input.setBusy(Boolean(run));
    following(() =>
      fill(
        log,
        blank &&
          h("div.welcome", {}, logo(), h("h1", {}, t("chat.welcome")), h("p", {}, t("chat.about"))),
        earlier === "hidden" && button(t("chat.earlier"), showEarlier, "quiet"),
        earlier === "expired" && h("p.divider", {}, t("chat.summarised")),
        turns.map((turn, n) => {
          const later = turns.length - 1 - n;
          return turnView(turn, { ...actions, later, paused: !later && pauses.length });
        }),
        run && !turns.at(-1)?.reply && draft,
        pauses.map((item) => pauseCard(item, (body) => start("resume", body, { pauses: [] }))),
        failure &&
          h("div.problem", { role: "alert" }, icon("info"), h("p", { dir: "auto" }, failure)),
      ),
    );
    if (focused) input.focus();
  }

  async function showEarlier() {
    thread = await read(true);
    draw();
  }

  /** Stay at the end as it grows, unless the reader has scrolled away from it. */
  function following(change) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    change();
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  /** Send a question. If the thread does not take it, its words and files go back to the composer. */
  async function ask(asked) {
    const question = { files: [], ...asked, private: asked.private || isPrivate() };
    const cut = thread.turns.findIndex((turn) => turn.id === question.replaces);
    const [kept, before] = [
      cut < 0 ? thread.turns : thread.turns.slice(0, cut),
      thread.turns.map((turn) => turn.id),
    ];
    const shown = {
      files: question.files.map((file) => file.name),
      text: question.text,
      private: question.private,
    };
    const settings = {
      timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      collection: option("collection"),
    };
    await start("ask", { ...question, ...settings }, { turns: [...kept, shown], pauses: [] });
    const isIt = (turn) =>
      turn.text === question.text && (turn.id === question.replaces || !before.includes(turn.id));
    if (failure && !thread.turns.some(isIt)) input.restore(question);
  }

  /** Begin a run, showing the `expected` change at once and undoing it if the run is refused. */
  async function start(action, body, expected) {
    const before = thread;
    [thread, failure] = [{ ...thread, ...expected, run: true }, null];
    fill(draft, draftView({}));
    draw();
    scroller.scrollTop = scroller.scrollHeight;
    const starting = request(`${path}/${action}`, { body, signal });
    started = starting.catch(() => {});
    try {
      const response = await starting;
      history.replaceState(null, "", `#/c/${id}`);
      input.setKey(id);
      threadsChanged();
      await follow(response);
    } catch (error) {
      if (signal.aborted) return;
      [thread, failure] = [before, error.message];
      return draw();
    }
    await settle();
    threadsChanged();
    const reply = thread.turns.at(-1)?.reply;
    announce(thread.pauses.length ? t("pause.waiting") : reply?.text);
  }

  async function stop() {
    await started;
    await api(`${path}/stop`, { method: "POST" });
  }

  async function follow(response) {
    try {
      for await (const frame of lines(response)) {
        if (frame.error) failure = frame.error;
        else following(() => fill(draft, draftView(frame)));
      }
    } catch (error) {
      if (error.status !== 0) throw error; // A lost connection is not the run's end: rejoin it.
    }
  }

  /** Read the thread, and follow its run if it has one, until it is at rest. */
  async function settle() {
    while (!signal.aborted) {
      try {
        thread = await read();
        draw();
        if (!thread.run) break;
        await follow(await request(`${path}/runs/${thread.run}`, { signal }));
      } catch (error) {
        if (error.status !== 0) {
          [thread, failure] = [
            { ...thread, run: null },
            error.status === 404 ? t("chat.gone") : error.message,
          ];
          return signal.aborted || draw();
        }
        fill(draft, draftView({ progress: { step: "reconnecting" } }));
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  /** Someone else decides a required review, and nothing tells this page. So it looks now and then. */
  const watch = setInterval(async () => {
    if (!thread.pauses.some((item) => item.locked) || document.hidden) return;
    const now = await api(path, { signal }).catch(() => thread);
    if (now.pauses[0]?.id !== thread.pauses[0]?.id) settle().then(threadsChanged);
  }, RETRY_MS);
  signal.addEventListener("abort", () => clearInterval(watch));

  fill(draft, draftView({}));
  opened ? reporting(settle)() : draw();
  requestAnimationFrame(input.focus);
  return page;
}
