// The list of conversations, and the ways to the other pages.

import { api, graph } from "./api.js";
import { conversation, threadsChanged } from "./conversation.js";
import { button, confirmed, fill, h, icon, iconButton, logo, reporting } from "./dom.js";
import { editor } from "./editor.js";
import { t } from "./i18n.js";
import { kept } from "./kept.js";
import { arrange, quoted, reusing } from "./lists.js";
import { preferences } from "./preferences.js";
import { addressOf, deleteProject, newProject } from "./projects.js";
import { mayReview, reviewCount } from "./reviews.js";
import { signOut } from "./signin.js";
import { isolated } from "./text.js";

const PAGE = 30;
const TYPING_MS = 250;
const SHORTCUT = /Mac|iPhone|iPad/.test(navigator.platform) ? "Meta+Shift+O" : "Control+Shift+O";

export function sidebar(session, signal) {
  const link = (href, glyph, ...label) => h("a.link", { href }, icon(glyph), label);
  const hasProjects = session.graphs.includes("memory");
  const waiting = mayReview(session) && reviewCount(signal);
  const title = `${t("chat.new")} (${SHORTCUT.replace("Meta", "⌘").replace("Control", "Ctrl")})`;
  const nav = h(
    "nav.sidebar",
    { "aria-label": t("menu") },
    h("div.brand", {}, logo(), t("name")),
    h(
      "a.button.plain",
      { href: "#/", title, "aria-keyshortcuts": SHORTCUT },
      icon("add"),
      t("chat.new"),
    ),
    hasProjects && button(t("projects.new"), newProject, "plain", "folder"),
    threadList(hasProjects, markCurrent, signal),
    session.graphs.includes("memory") && link("#/memory", "memory", t("memory.title")),
    session.admin
      ? link("#/admin", "admin", t("admin.title"), waiting)
      : waiting && link("#/admin", "pause", t("admin.reviews"), waiting),
    session.canSignOut && h("div.who", {}, isolated(session.name)),
    preferences(session.canSignOut && iconButton("signOut", t("signOut"), signOut)),
  );

  function markCurrent() {
    for (const each of nav.querySelectorAll("a.link")) {
      each.ariaCurrent = location.hash.startsWith(each.hash) ? "page" : null;
    }
  }

  addEventListener("hashchange", markCurrent, { signal });
  return nav;
}

function threadList(hasProjects, drawn, signal) {
  const label = t("threads.search");
  const query = h("input", {
    type: "search",
    dir: "auto",
    placeholder: label,
    "aria-label": label,
    oninput,
  });
  const groups = ["today", "week", "earlier"].map((name) => ({
    name,
    heading: h("h2", { hidden: true }, t(`threads.${name}`)),
    list: h("ul"),
    rows: reusing(row),
  }));
  const more = button(t("more"), () => ((limit += PAGE), load()), "quiet");
  const none = h("p.hint");
  let [limit, latest, typing] = [PAGE, 0, null];
  more.hidden = true;
  const projects = h("div");
  const projectGroups = reusing((name) => projectGroup(name, hasProjects));
  let remembered = []; // Memory also knows the projects that have no conversation in the list.

  async function loadProjects() {
    remembered = (await graph("memory", { action: "projects" })).result.projects;
    if (remembered.length || projects.firstChild) await load();
  }

  async function load() {
    const [mine, words] = [++latest, query.value.trim()];
    const page = await api("threads", { query: { limit, query: words }, signal });
    if (mine !== latest) return;
    const named = new Set([...page.threads.map((each) => each.project), ...(words ? [] : remembered)]);
    const sections = projectGroups([...named].filter(Boolean));
    arrange(projects, sections);
    for (const section of sections) section.show(page.threads);
    for (const { name, heading, list, rows } of groups) {
      const members = page.threads.filter((each) => !each.project && period(each.at) === name);
      heading.hidden = !members.length;
      arrange(list, rows(members.map(({ at, ...shown }) => shown)));
    }
    [more.hidden, none.hidden] = [!page.more, page.threads.length > 0];
    fill(none, t(words ? "noMatch" : "threads.none"));
    drawn();
  }

  function oninput() {
    clearTimeout(typing);
    [limit, typing] = [PAGE, setTimeout(reporting(load), TYPING_MS)];
  }

  // The conversation itself says when the server cannot be reached.
  for (const name of ["threadschanged", "returned"])
    addEventListener(name, () => load().catch(() => {}), { signal });
  reporting(load)();
  if (hasProjects) {
    addEventListener("projectschanged", reporting(loadProjects), { signal });
    loadProjects().catch(() => {});
  }
  const lists = groups.map(({ heading, list }) => [heading, list]);
  return [
    h("div.search", {}, icon("search"), query),
    h("div.threads", { tabindex: -1 }, projects, lists, more, none),
  ];
}

function projectGroup(name, canDelete) {
  const [list, rows] = [h("ul"), reusing(row)];
  const section = h(
    "section.project",
    { "aria-label": name },
    h(
      "header",
      {},
      h("h2", { title: name }, icon("folder"), isolated(name)),
      iconButton("add", t("projects.chat"), () => (location.hash = addressOf(name))),
      canDelete && iconButton("delete", t("projects.delete"), () => deleteProject(name)),
    ),
    list,
  );
  section.show = (threads) => {
    const members = threads.filter((thread) => thread.project === name);
    arrange(list, rows(members.map(({ at, ...shown }) => shown)));
  };
  return section;
}

function row(thread) {
  const element = h("li");
  const title = thread.title || t("threads.untitled");
  const key = `${thread.id}.title`;

  function show() {
    const waits = thread.waits && h("span.waits", { title: t("pause.waiting") }, icon("pause"));
    return fill(
      element,
      h("a.link", { href: `#/c/${thread.id}`, title }, waits, isolated(title)),
      iconButton("edit", t("threads.rename"), rename),
      iconButton("delete", t("threads.delete"), remove),
    );
  }

  function rename() {
    const submit = (body) => api(`threads/${thread.id}`, { method: "PATCH", body });
    const fields = { title: { label: t("threads.rename"), value: thread.title, maxlength: 80 } };
    const close = () => (show().querySelector("button").focus(), threadsChanged());
    return fill(element, editor({ key, fields, submit, close }));
  }

  async function remove() {
    const detail = [quoted(title), h("p", {}, t("threads.deleteDetail"))];
    if (await confirmed(t("threads.deleteTitle"), detail, t("delete")))
      await conversation(thread.id).delete();
  }

  return kept.get(key) ? rename() : show();
}

function period(at) {
  const days = (new Date().setHours(0, 0, 0, 0) - new Date(at)) / 86_400_000;
  return days <= 0 ? "today" : days <= 7 ? "week" : "earlier";
}
