// The memories that the model was shown for one reply, each of which can be corrected or forgotten.

import { dialog, h, iconButton } from "./dom.js";
import { t } from "./i18n.js";
import { arrange, listSection, sectionsByName } from "./lists.js";
import { memory, memoryRow, titleOf } from "./memory-row.js";
import { isUnremembered, problemOf } from "./problems.js";

export const explainButton = (turn, talk) =>
  iconButton("memory", t("explain.title"), () => explain(turn, talk));

async function explain(turn, talk) {
  const reply = { thread_id: talk.id, message_id: turn.reply.id, question_id: turn.id };
  const row = (item) => memoryRow(item, item.scope === "user" && { memory, reload: load });
  const section = sectionsByName((name) => listSection(titleOf("memory", name), row));
  const sections = h("div.stack", { tabindex: -1 });
  const note = (key) => h("p.empty", {}, t(key));

  async function load() {
    try {
      const { memories } = await memory("explain", reply);
      const groups = Object.groupBy(memories, (m) => (m.scope === "user" ? m.kind : m.scope));
      const shown = Object.entries(groups).map(([name, items]) => section(name).show(items));
      arrange(sections, shown.length ? shown : note("explain.none"));
    } catch (error) {
      if (!isUnremembered(problemOf(error))) throw error;
      arrange(sections, note("explain.unknown"));
    }
  }

  await load();
  dialog(t("explain.title"), h("p.about", {}, t("explain.about")), sections);
}
