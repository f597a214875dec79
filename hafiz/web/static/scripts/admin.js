// The admins' pages. A tab is shown only if the server has its graph, which also checks the rights.

import { graph } from "./api.js";
import { documents } from "./documents.js";
import { fill, h } from "./dom.js";
import { date, number, t } from "./i18n.js";
import { kept } from "./kept.js";
import { listSection, quoted, said } from "./lists.js";
import { reviewCount, reviews } from "./reviews.js";
import { tabbedPage } from "./tabs.js";
import { answerTo, teamMemory } from "./team.js";
import { isolated } from "./text.js";

const TABS = {
  questions: { needs: "report", view: () => report(questions) },
  documents: { needs: "ingest", view: documents },
  team: { needs: "memory", view: teamMemory },
  usage: { needs: "report", view: () => report(usage) },
  reviews: { needs: "review", view: reviews, badge: reviewCount },
};

export function adminPage(session, chosen, signal) {
  // Staff who hold a role decide the tool calls that need it, and see nothing else here.
  const tabs = Object.entries(TABS).filter(
    ([name, { needs }]) => session.graphs.includes(needs) && (session.admin || name === "reviews"),
  );
  return tabbedPage("admin", Object.fromEntries(tabs), session, chosen, signal);
}

async function report(view) {
  const body = h("div.stack.wide");
  const days = () => kept.get("days") ?? 30;
  const load = async () => fill(body, view(await graph("report", { days: days() })));
  const periods = [7, 30, 90].map((n) =>
    h("option", { value: n, selected: n === days() }, t(`admin.days${n}`, { n })),
  );
  const onchange = (event) => (kept.set("days", Number(event.target.value)), load());
  return [
    h("div.buttons.start", {}, h("select", { "aria-label": t("admin.period"), onchange }, periods)),
    await load(),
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

const section = (title, items, row, options) =>
  listSection(t(title), row, { none: t("admin.nothing"), ...options }).show(items);

function questions({ unanswered, feedback }) {
  const { up = [], down = [] } = Object.groupBy(feedback, (each) => each.rating);
  const row = ({ question, times, user, at, answer, sources, comment }) =>
    h(
      "li",
      {},
      h(
        "div.grow",
        {},
        said(question),
        comment && h("p.comment", {}, isolated(comment)),
        h(
          "p.facts",
          {},
          user && h("span", {}, isolated(user)),
          h("span", {}, date(at)),
          times && h("span", {}, t("admin.times", { n: times })),
        ),
        answer === undefined && answerTo(question),
        answer &&
          h(
            "details",
            {},
            h("summary", {}, t("admin.answer")),
            quoted([answer, ...sources].join("\n")),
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
  const counts = ["total_tokens", "input_tokens", "cached_tokens", "output_tokens", "calls"];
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
      counts.map((key) => h("td.number", {}, number(each[key] ?? 0))),
    );
  const body = h("tbody");
  const table = h("div.scrolls.card", { tabindex: 0 }, h("table", {}, h("thead", {}, head), body));
  return [
    tiles({
      "usage.total_tokens": sum("total_tokens"),
      "usage.calls": sum("calls"),
      "usage.users": new Set(rows.map((each) => each.user)).size,
    }),
    section("usage.byDay", rows, row, { list: body, frame: table }),
    h("p.hint", {}, t("usage.about")),
  ];
}
