// The answers and tool calls that wait for this user's decision. Nothing tells the page of a new
// one, so it asks now and then.

import { api } from "./api.js";
import { fill, h, icon, iconButton, loading, problemView, steady } from "./dom.js";
import { ago, number, t } from "./i18n.js";
import { kept } from "./kept.js";
import { arrange, listSection, quoted, reusing } from "./lists.js";
import { decisionView, pauseCard } from "./pauses.js";
import { isTooLate, problemOf } from "./problems.js";

const EVERY_MS = { shown: 5_000, elsewhere: 30_000 };
const UNDER_WAY_MS = 600_000;
let queue = {};
let asked = { at: 0 };

export const mayReview = (session) => session.reviewer && session.graphs.includes("review");

async function look() {
  const mine = (asked = { at: Date.now() });
  const found = await api("reviews").then(
    (items) => ({ items }),
    (error) => ({ items: queue.items, problem: problemOf(error) }),
  );
  if (mine !== asked) return;
  queue = found;
  dispatchEvent(new Event("reviewschanged"));
}

export function watchReviews(signal) {
  const timer = setInterval(() => {
    const pause = EVERY_MS[document.querySelector(".reviews") ? "shown" : "elsewhere"];
    if (!document.hidden && Date.now() - asked.at >= pause) look();
  }, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  addEventListener("returned", look, { signal });
  look();
}

/** How many wait, kept current. */
export function reviewCount(signal) {
  const count = h("span.count.waiting", { title: t("pause.waiting") });
  const draw = () => fill(count, queue.items?.length && number(queue.items.length));
  addEventListener("reviewschanged", draw, { signal });
  return draw();
}

export function reviews(session, signal) {
  const view = h("div.stack.wide.reviews");
  const deciding = new Set();
  const chosen = new Map();
  const cards = reusing((item) => pauseCard(item, `review.${item.id}`, decide));
  const places = new Map(); // By ticket, in their order on the screen: a card, or its gap.
  const notes = reusing((key) => {
    const { code, text } = kept.get(key);
    const note = problemView({ code }, () => (kept.take(key), draw()));
    if (text) note.querySelector(".grow").append(quoted(text));
    return note;
  });

  async function decide(body) {
    const [{ choice, text }] = body.choices;
    deciding.add(body.id);
    try {
      const { discarded } = await api("reviews", { body });
      if (discarded) kept.set(`unused.${body.id}`, { code: "discarded", text });
      else chosen.set(body.id, choice);
      kept.drop(`review.${body.id}.`);
    } catch (error) {
      const problem = problemOf(error);
      if (!isTooLate(problem)) throw error;
      kept.set(`unused.${body.id}`, { code: "tooLate", text });
      kept.drop(`review.${body.id}.`);
    } finally {
      deciding.delete(body.id);
      await look();
    }
  }

  /** A card that no longer waits leaves a gap of its height, so the next one does not move up. */
  function place(items) {
    const waiting = new Map(cards(items).map((card, n) => [items[n].id, card]));
    for (const [id, element] of places)
      if (!waiting.has(id) && !deciding.has(id) && element.matches(".pause"))
        places.set(id, gap(id, element.offsetHeight));
    for (const [id, card] of waiting) if (!deciding.has(id)) places.set(id, card);
    for (const [id, element] of [...places].reverse()) {
      if (element.matches(".pause")) break;
      places.delete(id); // Nothing waits below it.
    }
    return [...places.values()];
  }

  function gap(id, height) {
    const element = h(
      "div.card.gap",
      {},
      icon(chosen.has(id) && chosen.get(id) !== "reject" ? "check" : "info"),
      h("p.grow", { role: "status" }, t(`decided.${chosen.get(id) ?? "gone"}`)),
      iconButton("close", t("close"), () => (places.delete(id), draw())),
    );
    element.style.blockSize = `${height}px`;
    return element;
  }

  /** An edit of something that no longer waits is handed back, and not just taken off the screen. */
  function noteOrphans(items) {
    for (const key of kept.keys("review.")) {
      const id = key.split(".")[1];
      if (deciding.has(id) || items.some((item) => item.id === id)) continue;
      const text = Object.values(kept.take(key)).join("\n");
      kept.set(`unused.${id}`, { code: "decided", text });
    }
  }

  /** A card still moves when a note, a warning or an editor above it opens or closes. */
  function steadyMoved() {
    for (const card of view.querySelectorAll(".pause")) {
      if ((card.lastTop ?? card.offsetTop) !== card.offsetTop) steady(card);
      card.lastTop = card.offsetTop;
    }
  }

  function draw() {
    const { items, problem } = queue;
    if (items) noteOrphans(items);
    arrange(
      view,
      problem && problemView(problem),
      notes(kept.keys("unused.")),
      place(items ?? []),
      !problem && !items && loading(),
      !problem && items?.length === 0 && h("p.empty", {}, t("admin.noReviews")),
    );
    steadyMoved();
    for (const time of view.querySelectorAll("time")) fill(time, ago(time.dateTime));
  }

  addEventListener("reviewschanged", draw, { signal });
  new ResizeObserver(steadyMoved).observe(view);
  if (!queue.items?.length) queue = {}; // "Nothing waits" may no longer be true.
  draw();
  look();
  return [view, pastDecisions(signal)];
}

/** Read again when the queue changes, and for a while after that if a call has not ended yet. */
function pastDecisions(signal) {
  const section = listSection(t("decided.title"), (each) => h("li", {}, decisionView(each)));
  const isUnderWay = ({ kind, decision, outcome, at }) =>
    kind === "tool" &&
    decision !== "reject" &&
    (outcome ?? "unknown") === "unknown" &&
    Date.now() - new Date(at) < UNDER_WAY_MS;
  let read = {};

  async function load() {
    const waiting = queue.items?.map((item) => item.id).join();
    if (waiting === read.waiting && !read.decided?.some(isUnderWay)) return;
    const mine = (read = { waiting });
    // The queue says when the server cannot be reached.
    mine.decided = await api("decisions", { signal }).catch(() => void (mine.waiting = null));
    if (mine === read && mine.decided) section.show(mine.decided);
  }

  addEventListener("reviewschanged", load, { signal });
  return section;
}
