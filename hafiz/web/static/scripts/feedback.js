// Thumbs up and down, the comment that may follow, and the list of all that a user has given.

import { api } from "./api.js";
import { fill, h, icon, iconButton, toast } from "./dom.js";
import { editor } from "./editor.js";
import { date, t } from "./i18n.js";
import { kept } from "./kept.js";
import { listSection, said } from "./lists.js";
import { isolated } from "./text.js";

/** The two buttons. Their form opens in `place`. Pressing the chosen one takes the rating back. */
export function thumbs(turn, talk, place) {
  const key = talk.key("comment", turn.reply.id);
  const buttons = Object.fromEntries(
    ["up", "down"].map((rating) => [
      rating,
      iconButton(rating, t(`feedback.${rating}`), () => choose(rating)),
    ]),
  );
  let given = turn.rating;

  function draw() {
    for (const [rating, each] of Object.entries(buttons))
      each.ariaPressed = given?.rating === rating;
  }

  async function save(rating, comment = "") {
    const body = { reply: turn.reply.id, rating, comment };
    await api(`${talk.path}/rating`, { method: "PUT", body });
    given = { rating, comment };
    draw();
  }

  async function choose(rating) {
    if (given?.rating === rating) return save(null).then(() => (kept.take(key), fill(place)));
    await save(rating, given?.comment);
    showEditor();
  }

  function showEditor() {
    const { rating, comment: value } = given;
    const placeholder = t(`feedback.${rating}Prompt`);
    const form = editor({
      key,
      fields: {
        text: { label: t("feedback.comment"), value, placeholder, rows: 2, maxlength: 2000 },
      },
      submit: ({ text }) => save(rating, text).then(() => toast(t("feedback.thanks"))),
      close: () => (fill(place), buttons[rating].focus()),
      action: t("feedback.send"),
      hint: t("feedback.notice"),
    });
    fill(place, h("div.card", {}, form));
  }

  draw();
  if (given?.rating && kept.get(key)) showEditor();
  return Object.values(buttons);
}

/**
 * The user's ratings, which `load` reads: an edited or cleared reply has no thumb to press.
 * `changed` is called when one is taken back, and with it the lesson that its comment taught.
 */
export function ratingList(changed) {
  const section = listSection(
    t("feedback.mine"),
    ({ thread, reply, rating, question, comment, at }) => {
      const path = `threads/${encodeURIComponent(thread)}/rating`;
      const takeBack = () =>
        api(path, { method: "PUT", body: { reply, rating: null } }).then(changed);
      return h(
        "li",
        {},
        icon(rating === "up" ? "up" : "down"),
        h(
          "div.grow",
          {},
          said(question),
          comment && h("p.comment", {}, isolated(comment)),
          h("p.hint", {}, date(at)),
        ),
        h("div.actions", {}, iconButton("delete", t("feedback.takeBack"), takeBack)),
      );
    },
  );
  section.load = async () => section.show(await api("ratings"));
  return section;
}
