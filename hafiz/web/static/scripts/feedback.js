// Thumbs up and down, the comment that may follow, and the list of all that a user has given.

import { api } from "./api.js";
import { button, fill, form, h, icon, iconButton, toast } from "./dom.js";
import { date, t } from "./i18n.js";
import { heading, longList } from "./layout.js";
import { isolated, submitOnEnter, textArea } from "./text.js";

/** The two buttons. Their form opens in `place`. Pressing the chosen one takes the rating back. */
export function thumbs(turn, path, place) {
  const buttons = Object.fromEntries(
    ["up", "down"].map((rating) => [
      rating,
      iconButton(rating, t(`feedback.${rating}`), () => choose(rating)),
    ]),
  );

  function draw() {
    for (const [rating, each] of Object.entries(buttons))
      each.ariaPressed = turn.rating?.rating === rating;
  }

  async function save(rating, comment = "") {
    await api(`${path}/rating`, { method: "PUT", body: { reply: turn.reply.id, rating, comment } });
    turn.rating = { rating, comment };
    draw();
  }

  async function choose(rating) {
    if (turn.rating?.rating === rating) return save(null).then(() => fill(place));
    await save(rating);
    const close = () => (fill(place), buttons[rating].focus());
    const field = textArea({
      rows: 2,
      maxlength: 2000,
      "aria-label": t("feedback.comment"),
      placeholder: t(`feedback.${rating}Prompt`),
      onkeydown: submitOnEnter,
    });
    const submit = async () => (
      await save(rating, field.value),
      close(),
      toast(t("feedback.thanks"))
    );
    const row = h(
      "div.buttons",
      {},
      h("p.hint", {}, t("feedback.notice")),
      button(t("close"), close),
      h("button.button.primary", {}, t("feedback.send")),
    );
    fill(place, form(".card.stack", submit, field, row));
    field.focus({ preventScroll: true });
    place.scrollIntoView({ block: "nearest" });
  }

  draw();
  return Object.values(buttons);
}

/** Draw the user's ratings in `place`. An edited or summarised reply has no thumb left to press. */
export async function showRatings(place) {
  const ratings = await api("ratings");
  const row = ({ thread, reply, rating, question, comment, at }) => {
    const path = `threads/${encodeURIComponent(thread)}/rating`;
    const takeBack = () =>
      api(path, { method: "PUT", body: { reply, rating: null } }).then(() => showRatings(place));
    return h(
      "li",
      {},
      icon(rating === "up" ? "up" : "down"),
      h(
        "div.grow",
        {},
        h("p.said", {}, isolated(question)),
        comment && h("p.comment", {}, isolated(comment)),
        h("p.hint", {}, date(at)),
      ),
      h("div.actions", {}, iconButton("delete", t("feedback.takeBack"), takeBack)),
    );
  };
  place.hidden = !ratings.length;
  fill(place, heading(t("feedback.mine"), ratings.length), longList(ratings, row));
}
