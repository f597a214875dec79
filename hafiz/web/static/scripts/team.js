// The team's memory, which applies to every user. Anyone may read it, and admins change it.

import { graph } from "./api.js";
import { button, fill, h, reporting } from "./dom.js";
import { editor } from "./editor.js";
import { t } from "./i18n.js";
import { kept } from "./kept.js";
import { arrange, listSection, quoted, sectionsByName } from "./lists.js";
import { memoryRow, titleOf } from "./memory-row.js";

const KINDS = ["semantic", "procedural", "lesson"];

const memory = (action, input) => graph("memory", { action, ...input, for_team: true });

export async function teamMemory(session, signal) {
  const row = (item) => memoryRow(item, session.admin && { memory, reload: load });
  const section = sectionsByName((name) => listSection(titleOf("team", name), row));
  const sections = h("div.stack.wide");
  const none = h("p.empty", {}, t("team.none"));

  async function load() {
    const memories = (await memory("list")).memories.toReversed();
    const groups = Object.groupBy(memories, ({ status, kind }) =>
      status === "proposed" ? status : kind,
    );
    const names = new Set(["proposed", ...KINDS, ...Object.keys(groups)]);
    const shown = [...names].map((name) => section(name).show(groups[name] ?? []));
    arrange(sections, shown, !memories.length && none);
  }

  function adder(kind) {
    const text = { label: t("team.text"), required: true, rows: 2 };
    const when = { label: t("team.when"), required: true };
    return opener(t(`team.add.${kind}`), {
      key: `team.new.${kind}`,
      labelled: true,
      action: t(`team.add.${kind}`),
      fields: kind === "lesson" ? { when, text } : { text },
      submit: (values) => memory("add", { kind, ...values }).then(load),
    });
  }

  addEventListener("returned", reporting(load), { signal });
  await load();
  return [
    h("p.about", {}, t("team.about")),
    session.admin && h("div.adders", {}, KINDS.map(adder)),
    sections,
  ];
}

/**
 * The way to answer a question of the report, which then no longer lists it. The asker's words may
 * say who they are, so every user is given the admin's wording of the question instead.
 */
export function answerTo(question) {
  const place = h("div");
  async function submit({ when, text }) {
    const [lesson] = (await memory("add", { kind: "lesson", when, text })).memories;
    await graph("report", { days: 1, answered: { question, lesson: lesson.id } });
    fill(place, h("p.hint", {}, t("team.answered")), quoted(text));
  }
  const answering = {
    key: `team.answer.${question}`,
    labelled: true,
    fields: {
      when: { label: t("team.question"), required: true, maxlength: 1000 },
      text: { label: t("team.reply"), required: true, rows: 2 },
    },
    hint: t("team.answerHint"),
    submit,
  };
  return fill(place, opener(t("team.answer"), answering));
}

/** A button that gives way to an editor. */
function opener(label, settings) {
  const place = h("div");
  const opens = button(label, () => open(), "quiet", "add");
  const open = () =>
    fill(place, editor({ ...settings, close: () => (fill(place, opens), opens.focus()) }));
  return kept.get(settings.key) ? open() : fill(place, opens);
}
