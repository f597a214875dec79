// "What Hafiz remembers": a user's view of their memory, and their say over it.

import { graph } from "./api.js";
import {
  button,
  confirmed,
  dialog,
  fill,
  form,
  h,
  icon,
  iconButton,
  loading,
  reporting,
} from "./dom.js";
import { showRatings } from "./feedback.js";
import { date, t } from "./i18n.js";
import { heading, longList } from "./layout.js";
import { threadsChanged } from "./sidebar.js";
import { isolated, paragraphs, submitOnEnter, textArea } from "./text.js";

const memory = (action, input) => graph("memory", { action, ...input });

export function memoryPage() {
  const query = h("input", {
    type: "search",
    dir: "auto",
    placeholder: t("memory.search"),
    "aria-label": t("memory.search"),
  });
  const results = h("div.stack.wide", {}, loading());
  const ratings = h("section", { hidden: true });
  let latest = 0;

  async function load() {
    const [mine, words] = [++latest, query.value.trim()];
    const { memories } = await (words
      ? memory("search", { query: words, limit: 20 })
      : memory("list"));
    if (mine !== latest) return;
    const kindOf = (each) =>
      words ? "found" : each.status === "proposed" ? "proposed" : each.kind;
    const groups = Object.groupBy(words ? memories : memories.toReversed(), kindOf);
    const sections = ["found", "proposed", "semantic", "procedural", "episodic"].filter(
      (kind) => groups[kind],
    );
    fill(
      results,
      sections.map((kind) =>
        h(
          "section",
          {},
          heading(t(`memory.${kind}`), groups[kind].length),
          longList(groups[kind], (each) => row(each, load)),
        ),
      ),
      !memories.length && h("p.empty", {}, t(words ? "memory.noMatch" : "memory.none")),
    );
  }

  async function erase() {
    if (
      !(await confirmed(
        t("memory.eraseTitle"),
        h("p", {}, t("memory.eraseDetail")),
        t("memory.erase"),
      ))
    )
      return;
    await memory("erase");
    threadsChanged();
    await Promise.all([load(), showRatings(ratings)]);
  }

  query.addEventListener(
    "input",
    reporting(() => query.value || load()),
  );
  reporting(load)();
  reporting(showRatings)(ratings);
  return h(
    "section.page",
    {},
    h(
      "header",
      {},
      h("h1", {}, t("memory.title")),
      button(t("memory.export"), download, "plain", "download"),
      h("p", {}, t("memory.about")),
    ),
    form(".search", load, icon("search"), query),
    results,
    ratings,
    h(
      "footer",
      {},
      h("p.hint", {}, t("memory.eraseDetail")),
      button(t("memory.erase"), erase, "plain.warning", "delete"),
    ),
  );
}

function row(item, reload) {
  const element = h("li");
  const change = (action, input) => memory(action, input).then(reload);

  function show() {
    const proposed = item.status === "proposed";
    const revised = item.kind !== "episodic";
    const actions = proposed
      ? [
          button(t("pause.approve"), () => change("approve", { id: item.id }), "primary"),
          button(t("pause.reject"), () => change("reject", { id: item.id })),
        ]
      : [
          revised && iconButton("edit", t("memory.correct"), edit),
          revised && iconButton("history", t("memory.history"), history),
          iconButton("delete", t("memory.forget"), forget),
        ];
    fill(
      element,
      h("div.grow", {}, h("p.said", {}, isolated(item.text)), h("p.hint", {}, date(item.at))),
      h("div.actions", {}, actions),
    );
  }

  function edit() {
    const field = textArea({
      value: item.text,
      required: true,
      "aria-label": t("memory.correct"),
      onkeydown: submitOnEnter,
    });
    const buttons = h(
      "div.buttons",
      {},
      button(t("cancel"), show),
      h("button.button.primary", {}, t("save")),
    );
    fill(
      element,
      form(
        ".stack.grow",
        () => change("edit", { revision: item.revision, text: field.value }),
        field,
        buttons,
      ),
    );
    field.focus();
  }

  async function forget() {
    const detail = [
      h("blockquote", {}, paragraphs(item.text)),
      h("p", {}, t("memory.forgetDetail")),
    ];
    if (await confirmed(t("memory.forgetTitle"), detail, t("memory.forget")))
      await change("forget", { id: item.id });
  }

  async function history() {
    const revisions = (await memory("history", { id: item.id })).memories
      .toReversed()
      .map(({ text, at, until, revision, source }) => {
        const restore = () => change("rollback", { revision }).then(() => shown.close());
        const held = until
          ? t("memory.held", { from: date(at), to: date(until) })
          : t("memory.current", { from: date(at) });
        const quote = source.thread && h("p.hint", {}, t("memory.quote", { quote: source.quote }));
        return h(
          "li",
          {},
          h("div.grow", {}, h("p.said", {}, isolated(text)), h("p.hint", {}, held), quote),
          until && button(t("memory.restore"), restore),
        );
      });
    const shown = dialog(t("memory.history"), h("ul.rows", {}, revisions));
  }

  show();
  return element;
}

async function download() {
  const { memories } = await memory("export");
  const href = URL.createObjectURL(
    new Blob([JSON.stringify({ memories }, null, 2)], { type: "application/json" }),
  );
  h("a", { href, download: "hafiz-memory.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
