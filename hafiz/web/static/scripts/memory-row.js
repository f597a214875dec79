// One memory in a list, with what can be done to it.

import { button, confirmed, dialog, fill, h, iconButton } from "./dom.js";
import { editor } from "./editor.js";
import { date, t } from "./i18n.js";
import { kept } from "./kept.js";
import { folded, quoted, said } from "./lists.js";
import { inline } from "./text.js";

/** `owner` is given if the user may change it: `memory(action, input)` acts, and `reload` follows. */
export function memoryRow(item, owner) {
  const element = h("li");
  const key = `memory.${item.id}`;
  const change = (action, input) => owner.memory(action, input).then(owner.reload);

  function show() {
    const revised = item.kind !== "episodic";
    const actions =
      item.status === "proposed"
        ? [
            button(t("pause.approve"), () => change("approve", { id: item.id }), "primary"),
            button(t("pause.reject"), () => change("reject", { id: item.id })),
          ]
        : [
            revised && iconButton("edit", t("memory.correct"), edit),
            revised && iconButton("history", t("memory.history"), history),
            iconButton("delete", t("memory.forget"), forget),
          ];
    return fill(element, described(item), owner && h("div.actions", {}, actions));
  }

  function edit() {
    const field = (label, value) => ({ label: t(label), value, required: true });
    const form = editor({
      key,
      labelled: Boolean(item.when),
      fields: item.when
        ? { when: field("team.when", item.when), text: field("team.text", item.text) }
        : { text: field("memory.correct", item.text) },
      basis: { revision: item.revision },
      submit: (values) => owner.memory("edit", values),
      close: () => (show().querySelector(".actions button").focus(), owner.reload()),
    });
    return fill(element, form);
  }

  async function forget() {
    const { memories } = await owner.memory("forget", { id: item.id, preview: true });
    const others = new Set(memories.filter(({ id }) => id !== item.id).map(({ text }) => text));
    const detail = [
      quoted(item.text),
      h("p", {}, t("memory.forgetDetail")),
      others.size && [h("p", {}, t("memory.forgetToo")), [...others].map(quoted)],
    ];
    if (await confirmed(t("memory.forgetTitle"), detail, t("memory.forget")))
      await change("forget", { id: item.id });
  }

  async function history() {
    const revisions = (await owner.memory("history", { id: item.id })).memories
      .toReversed()
      .map(({ text, at, until, revision, source }) => {
        const restore = () => change("rollback", { revision }).then(() => shown.close());
        const held = until
          ? t("memory.held", { from: date(at), to: date(until) })
          : t("memory.current", { from: date(at) });
        const quote = source?.thread && source.quote;
        return h(
          "li",
          {},
          h(
            "div.grow",
            {},
            said(text),
            h("p.hint", {}, held),
            quote && h("p.hint", {}, inline(t("memory.quote", { quote }))),
          ),
          until && button(t("memory.restore"), restore),
        );
      });
    const shown = dialog(t("memory.history"), h("ul.rows", {}, revisions));
  }

  return owner && kept.get(key) ? edit() : show();
}

const described = ({ text, when, examples, reply, at, status }) =>
  h(
    "div.grow",
    {},
    when && h("p.hint", {}, inline(t("memory.when", { when }))),
    said(text),
    examples?.map((example) => h("p.hint", {}, inline(t("memory.example", { example })))),
    reply && h("blockquote.replied", {}, h("p.hint", {}, t("memory.replied")), folded(reply)),
    status === "retired" && h("p.hint", {}, h("b", {}, t("memory.retired"))),
    h("p.hint", {}, date(at)),
  );
