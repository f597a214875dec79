// One memory in a list, with what can be done to it.

import { api } from "./api.js";
import { button, confirmed, dialog, fill, h, iconButton } from "./dom.js";
import { editor } from "./editor.js";
import { date, isKnown, t } from "./i18n.js";
import { kept } from "./kept.js";
import { quoted, said } from "./lists.js";
import { planView, replyView } from "./memory-plan.js";
import { inline, isolated } from "./text.js";

/** An action of the `memory` graph, on the user's own memory. */
export const memory = (action, input) => api("memory", { body: { action, ...input } });

/** A kind that a project has declared goes by its name, unless the locales have a title for it. */
export const titleOf = (page, name) =>
  isKnown(`${page}.${name}`) ? t(`${page}.${name}`) : name.replaceAll("_", " ");

const isHeldBack = (item) => item.status === "held_back" || Boolean(item.held_back?.length);
const isEditedAway = (item) => item.status === "edited_away" || Boolean(item.edited_away);

/** `owner` is given if the user may change it: `memory(action, input)` acts, and `reload` follows. */
export function memoryRow(item, owner) {
  const element = h("li");
  const key = `memory.${item.id}`;
  const current = item.now ?? item;
  const change = (action, input) => owner.memory(action, input).then(owner.reload);

  function show() {
    return fill(element, described(item), owner && h("div.actions", {}, actions()));
  }

  function actions() {
    if (item.status === "proposed")
      return [
        button(t("pause.approve"), () => change("approve", { id: item.id }), "primary"),
        button(t("pause.reject"), () => change("reject", { id: item.id })),
      ];
    if (item.section === "held_back") {
      const id = item.revision ?? item.id;
      return [
        button(t("memory.keep"), () => change("approve", { id })),
        button(t("delete"), () => deleteHeld(id), "plain.warning"),
      ];
    }
    const isRevisable = item.kind !== "episodic" && !isEditedAway(item);
    return [
      isRevisable && iconButton("edit", t("memory.correct"), edit),
      isRevisable && iconButton("history", t("memory.history"), history),
      iconButton("delete", t("memory.forget"), forget),
    ];
  }

  function edit() {
    const { kind, text, when, valid_until, revision } = current;
    const field = (label, value) => ({ label: t(label), value, required: true });
    const lastDay = { label: t("memory.lastDay"), value: valid_until, type: "date" };
    const form = editor({
      key,
      labelled: true,
      fields: {
        ...(when && { when: field("team.when", when) }),
        text: field("team.text", text),
        ...((kind === "semantic" || valid_until) && { until: lastDay }),
      },
      basis: { revision },
      submit: (values) => owner.memory("edit", values),
      close: () => (show().querySelector(".actions button").focus(), owner.reload()),
    });
    return fill(element, form);
  }

  async function forget() {
    const id = current.revision ?? item.id;
    const plan = await owner.memory("forget", { id, preview: true });
    if (await confirmed(t("memory.forgetTitle"), planView(item, plan), t("memory.forget")))
      await change("forget", { id });
  }

  async function deleteHeld(id) {
    const pieces = item.held_back ?? [item.text];
    const detail = [pieces.map(quoted), h("p", {}, t("memory.deleteHeldDetail"))];
    if (await confirmed(t("memory.deleteHeldTitle"), detail, t("delete")))
      await change("reject", { id });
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

  return owner && kept.get(key) && !isEditedAway(item) ? edit() : show();
}

function described(item) {
  const { text, when, examples, held_back, now, status } = item;
  const note = (words) => h("p.hint", {}, h("b", {}, words));
  return h(
    "div.grow",
    {},
    when && h("p.hint", {}, inline(t("memory.when", { when }))),
    text && said(text),
    examples?.map((example) => h("p.hint", {}, inline(t("memory.example", { example })))),
    replyView(item),
    isHeldBack(item) && note(t("memory.heldBack")),
    held_back?.map((piece) => h("p.comment", {}, isolated(piece))),
    now && [note(t("memory.changed")), said(now.text)],
    status === "retired" && note(t("memory.retired")),
    isEditedAway(item) && note(t("memory.editedAway")),
    h("p.facts", {}, details(item)),
  );
}

function details({ at, scope, project, always, valid_until, status }) {
  const day = valid_until && date(valid_until);
  return [
    always && h("b.vital", {}, t("memory.always")),
    day && h("b", {}, t(status === "ended" ? "memory.ended" : "memory.until", { day })),
    h("span", {}, t(`memory.owner.${scope}`)),
    project && h("span", {}, t("memory.project", { project })),
    h("span", {}, date(at)),
  ];
}
