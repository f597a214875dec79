// Thumbs up and down, and the comment that may follow.

import { api } from "./api.js";
import { button, fill, form, h, iconButton, toast } from "./dom.js";
import { t } from "./i18n.js";
import { submitOnEnter, textArea } from "./text.js";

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
