// The list of conversations, and the ways to the other pages.

import { api } from "./api.js";
import { button, confirmed, fill, h, icon, iconButton, logo, reporting } from "./dom.js";
import { t } from "./i18n.js";
import { preferences } from "./preferences.js";
import { signOut } from "./signin.js";
import { isolated, paragraphs } from "./text.js";

/** Call this when a conversation has begun, changed or gone. */
export const threadsChanged = () => dispatchEvent(new Event("threadschanged"));

export function sidebar(session, signal) {
  const list = h("div.threads");
  const link = (href, glyph, label) => h("a.link", { href }, icon(glyph), label);
  const nav = h(
    "nav.sidebar",
    { "aria-label": t("menu") },
    h("div.brand", {}, logo(), t("name")),
    h("a.button.plain", { href: "#/" }, icon("add"), t("chat.new")),
    list,
    session.graphs.includes("memory") && link("#/memory", "memory", t("memory.title")),
    session.admin && link("#/admin", "admin", t("admin.title")),
    session.canSignOut && h("div.who", {}, isolated(session.name)),
    preferences(session.canSignOut && iconButton("signOut", t("signOut"), signOut)),
  );
  let threads = [];
  let latest = 0;

  async function load(offset = 0) {
    const mine = ++latest;
    const page = await api("threads", { query: { offset }, signal });
    if (mine !== latest) return;
    threads = [...threads.slice(0, offset), ...page.threads];
    const groups = Object.entries(Object.groupBy(threads, (thread) => period(thread.at)));
    fill(
      list,
      groups.map(([name, members]) => [h("h2", {}, t(name)), h("ul", {}, members.map(row))]),
      page.more && button(t("more"), () => load(threads.length), "quiet"),
      !threads.length && h("p.hint", {}, t("threads.none")),
    );
    markCurrent();
  }

  function markCurrent() {
    for (const each of nav.querySelectorAll("a.link")) {
      each.ariaCurrent = location.hash.startsWith(each.hash) ? "page" : null;
    }
  }

  addEventListener(
    "threadschanged",
    reporting(() => load()),
    { signal },
  );
  addEventListener("hashchange", markCurrent, { signal });
  reporting(load)();
  return nav;
}

function row(thread) {
  const title = thread.title || t("threads.untitled");
  const waits =
    thread.status === "interrupted" &&
    h("span.waits", { title: t("pause.waiting") }, icon("pause"));
  async function remove() {
    const detail = [h("blockquote", {}, paragraphs(title)), h("p", {}, t("threads.deleteDetail"))];
    if (!(await confirmed(t("threads.deleteTitle"), detail, t("delete")))) return;
    await api(`threads/${thread.id}`, { method: "DELETE" });
    if (location.hash.endsWith(thread.id)) location.hash = "#/";
    threadsChanged();
  }
  const open = h("a.link", { href: `#/c/${thread.id}`, title }, waits, isolated(title));
  return h("li", {}, open, iconButton("delete", t("threads.delete"), remove));
}

function period(at) {
  const days = (new Date().setHours(0, 0, 0, 0) - new Date(at)) / 86_400_000;
  return days <= 0 ? "threads.today" : days <= 7 ? "threads.week" : "threads.earlier";
}
