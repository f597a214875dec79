// The view of one conversation. conversation.js holds its state.

import { composer } from "./composer.js";
import { conversation, threadsChanged } from "./conversation.js";
import {
  announce,
  confirmed,
  fill,
  h,
  loading,
  logo,
  problemView,
} from "./dom.js";
import { t } from "./i18n.js";
import { kept } from "./kept.js";
import { arrange, reusing } from "./lists.js";
import { callView, pauseCard } from "./pauses.js";
import { suggestions } from "./suggestions.js";
import { draftView, turnView } from "./turn.js";

const WATCH_MS = 3000;

/** Without an `id` it is a new conversation, which may be in a `project`. */
export function chatPage(session, id, signal, project) {
  const talk = conversation(id);
  if (project) talk.thread.project = project;
  const banners = reusing((name) => h("p.divider", {}, t("projects.in", { project: name })));
  const log = h("div.log");
  const scroller = h("div.scroller", {}, log);
  const draft = h("div.reply", { "aria-busy": true });
  const input = composer(talk, mayAsk);
  const page = h("section.chat", { "aria-label": t("chat.title") }, scroller, input.element);
  const welcome =
    talk.isNew &&
    h(
      "div.welcome",
      {},
      logo(),
      h("h1", {}, t("chat.welcome")),
      h("p", {}, t("chat.about")),
      suggestions(session, (text) => talk.ask({ text })),
    );
  const canRate = session.graphs.includes("memory");
  const turnViews = reusing((turn) => turnView(turn, talk, { mayAsk, canRate }));
  const cards = reusing((item) => pauseCard(item, talk.key("pause", item.id), talk.decide));
  const problems = reusing((problem) => problemView(problem, () => talk.dismiss()));
  const otherCalls = reusing((call) => h("div", {}, callView({ ...call, earlier: true })));
  let wasBusy = false;

  function draw() {
    const { turns, pauses, run, summarised } = talk.thread;
    const [last, focused] = [turns.at(-1), log.contains(document.activeElement)];
    const shown = turns.map((turn) => ({
      ...turn,
      unfinished: kept.get(talk.key("unfinished", turn.id)),
      isOpen: turn === last && Boolean(run || pauses.length),
    }));
    page.classList.toggle("blank", talk.isNew);
    page.classList.toggle("busy", Boolean(run));
    following(() =>
      arrange(
        log,
        banners(talk.thread.project ? [talk.thread.project] : []),
        talk.isNew && welcome,
        !talk.isReady && !talk.problem && loading(),
        summarised && h("p.divider", {}, t("chat.summarised")),
        otherCalls(talk.thread.calls ?? []),
        turnViews(shown),
        run && !last?.reply && draft,
        cards(pauses),
        problems(talk.problem ? [talk.problem] : []),
      ),
    );
    input.draw();
    if (run === true && !wasBusy) {
      scroller.scrollTop = scroller.scrollHeight;
      if (focused) input.focus();
    }
    if (wasBusy && !run) announce(pauses.length ? t("pause.waiting") : last?.reply?.text);
    wasBusy = Boolean(run);
  }

  /** Stay at the end as it grows, unless the reader has scrolled away from it. */
  function following(change) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    change();
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  /** Calls `ask` with what the user has agreed to lose, unless they would rather not. */
  async function mayAsk(ask, text, replaces) {
    const { turns, pauses, run, version } = talk.thread;
    const losses = [
      text.trim().toLowerCase() === "/clear" && turns.length && "clear",
      replaces && replaces !== turns.at(-1).id && "redo",
      pauses.length && "withdraw",
    ].filter(Boolean);
    if (run || !talk.isReady) return false;
    if (losses.length) {
      const details = losses.map((loss) => h("p", {}, t(`turn.${loss}Detail`)));
      if (!(await confirmed(t(`turn.${losses[0]}Title`), details, t(`turn.${losses[0]}`))))
        return false;
    }
    // The conversation may have changed behind the dialog, so the server checks what was seen.
    ask({ seen: version ?? null, withdraws: pauses.length > 0 });
    return true;
  }

  /** Someone else decides a required review, and nothing tells this page. So it looks now and then. */
  const watch = setInterval(async () => {
    const waiting = talk.thread.pauses.find((item) => item.locked);
    if (!waiting || document.hidden) return;
    await talk.refresh();
    if (talk.thread.pauses[0]?.id !== waiting.id) threadsChanged();
  }, WATCH_MS);
  signal.addEventListener("abort", () => (clearInterval(watch), talk.moveOn()));
  addEventListener("conversationchanged", draw, { signal });
  addEventListener("returned", () => talk.returned(), { signal });
  addEventListener("drop", (event) => input.attach(event.dataTransfer.files), { signal });

  talk.onframe = () => following(() => fill(draft, draftView(talk.frame)));
  talk.onframe();
  draw();
  talk.refresh();
  requestAnimationFrame(() => {
    scroller.scrollTop = scroller.scrollHeight;
    input.focus();
  });
  return page;
}
