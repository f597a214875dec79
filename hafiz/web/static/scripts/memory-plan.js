// All that a forget will do, from its preview. Nothing happens that is not shown here.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import { folded, quoted } from "./lists.js";
import { markdown } from "./text.js";

/** `named` is the memory that the user chose. */
export function planView(named, { memories, linked = [] }) {
  const isNamed = ({ id, text }) => id === named.id && text === named.text;
  const others = memories.filter((each) => each.whole && !isNamed(each));
  // A line's revisions may differ only in their dates.
  const distinct = new Map(others.map((each) => [each.reply ? each.id : each.text, each]));
  const pieces = (name) => [...new Set(memories.flatMap((each) => each[name]))].map(quoted);
  const part = (title, views) => views.length && h("section.stack", {}, h("h3", {}, title), views);
  return h(
    "div.stack.plan",
    {},
    whole(named),
    h("p", {}, t(named.scope === "team" ? "team.forgetDetail" : "memory.forgetDetail")),
    part(t("memory.forgetToo"), [...distinct.values()].map(whole)),
    part(t("memory.forgetPieces"), pieces("goes")),
    part(t("memory.forgetHeld"), pieces("held_back")),
    part(t("memory.forgetLinked"), linked.map(whole)),
  );
}

const whole = (item) => h("div", {}, item.text && quoted(item.text), replyView(item));

/** A stored turn's reply, if it has one. */
export const replyView = ({ reply, body }) =>
  reply &&
  h(
    "blockquote.replied",
    {},
    h("p.hint", {}, t("memory.replied")),
    folded(reply, markdown(body)),
  );
