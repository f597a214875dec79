// The admins' pages. A tab is shown only if the server has its graph, which also checks the rights.

import { api, graph } from "./api.js";
import { documents } from "./documents.js";
import { fill, h, loading } from "./dom.js";
import { date, number, t } from "./i18n.js";
import { heading, longList } from "./layout.js";
import { pauseCard } from "./pauses.js";
import { isolated, paragraphs } from "./text.js";

const TABS = {
  questions: { needs: "report", view: (reload) => report(questions, reload) },
  documents: { needs: "ingest", view: documents },
  usage: { needs: "report", view: (reload) => report(usage, reload) },
  reviews: { needs: "review", view: reviews },
};
let days = 30;

export function adminPage(session, chosen) {
  const names = Object.keys(TABS).filter((name) => session.graphs.includes(TABS[name].needs));
  const current = names.includes(chosen) ? chosen : names[0];
  const body = h("div.stack.wide", {}, loading());
  const tab = (name) =>
    h(
      "a",
      { href: `#/admin/${name}`, "aria-current": name === current ? "page" : null },
      t(`admin.${name}`),
    );

  async function load() {
    try {
      fill(body, await TABS[current]?.view(load));
    } catch (error) {
      fill(body, h("p.problem", { role: "alert", dir: "auto" }, error.message));
    }
  }

  load();
  return h(
    "section.page",
    {},
    h("header", {}, h("h1", {}, t("admin.title"))),
    h("nav.tabs", { "aria-label": t("admin.title") }, names.map(tab)),
    body,
  );
}

async function report(view, reload) {
  const figures = await graph("report", { days });
  const periods = [7, 30, 90].map((n) =>
    h("option", { value: n, selected: n === days }, t(`admin.days${n}`, { n })),
  );
  const onchange = (event) => ((days = Number(event.target.value)), reload());
  return [
    h("div.buttons.start", {}, h("select", { "aria-label": t("admin.period"), onchange }, periods)),
    view(figures),
  ];
}

const tiles = (counts) =>
  h(
    "dl.tiles",
    {},
    Object.entries(counts).map(([key, count]) =>
      h("div.card", {}, h("dt", {}, t(key)), h("dd", {}, number(count))),
    ),
  );

const section = (title, items, row) =>
  h(
    "section",
    {},
    heading(t(title), items.length),
    items.length ? longList(items, row) : h("p.empty", {}, t("admin.nothing")),
  );

function questions({ unanswered, feedback }) {
  const { up = [], down = [] } = Object.groupBy(feedback, (each) => each.rating);
  const row = ({ question, user, at, answer, sources, comment }) =>
    h(
      "li",
      {},
      h(
        "div.grow",
        {},
        h("p.said", {}, isolated(question)),
        comment && h("p.comment", {}, isolated(comment)),
        h("p.facts", {}, h("span", {}, isolated(user)), h("span", {}, date(at))),
        answer &&
          h(
            "details",
            {},
            h("summary", {}, t("admin.answer")),
            h("blockquote", {}, paragraphs([answer, ...sources].join("\n"))),
          ),
      ),
    );
  return [
    tiles({
      "admin.unanswered": unanswered.length,
      "admin.down": down.length,
      "admin.up": up.length,
    }),
    section("admin.unanswered", unanswered, row),
    section("admin.down", down, row),
    section("admin.up", up, row),
  ];
}

function usage({ usage: rows }) {
  const sum = (key) => rows.reduce((total, row) => total + row[key], 0);
  const counts = ["total_tokens", "input_tokens", "output_tokens", "calls"];
  const head = h(
    "tr",
    {},
    h("th", {}, t("usage.day")),
    h("th", {}, t("usage.user")),
    counts.map((key) => h("th.number", {}, t(`usage.${key}`))),
  );
  const row = (each) =>
    h(
      "tr",
      {},
      h("td", {}, date(each.day)),
      h("td", {}, isolated(each.user)),
      counts.map((key) => h("td.number", {}, number(each[key]))),
    );
  const body = h("tbody");
  const table = h("div.scrolls.card", { tabindex: 0 }, h("table", {}, h("thead", {}, head), body));
  return [
    tiles({
      "usage.total_tokens": sum("total_tokens"),
      "usage.calls": sum("calls"),
      "usage.users": new Set(rows.map((each) => each.user)).size,
    }),
    rows.length && longList(rows, row, body, table),
    h("p.hint", {}, t("usage.about")),
  ];
}

async function reviews(reload) {
  const items = await api("reviews");
  const cards = items.map((item) =>
    pauseCard(item, (body) => api("reviews", { body }).then(reload)),
  );
  return items.length ? cards : h("p.empty", {}, t("admin.noReviews"));
}
