// One question and its reply, with what can be done to them.

import { citationMark, sourceList } from "./citations.js";
import { button, confirmed, fill, form, h, icon, iconButton, toast } from "./dom.js";
import { thumbs } from "./feedback.js";
import { t } from "./i18n.js";
import { isolated, markdown, paragraphs, submitOnEnter, textArea } from "./text.js";

const STEPS = ["searching", "reading", "listing", "found", "revising", "reconnecting"];

/** A reply that is still being written. */
export function draftView({ body = [], progress }) {
  if (body.length) return markdown(body, (n) => citationMark(n));
  const step = STEPS.includes(progress?.step) ? progress.step : "thinking";
  return h("p.progress", {}, h("span.spinner"), t(`progress.${step}`));
}

/** `later` counts the turns after this one; `paused` says that it waits for a decision. */
export function turnView(turn, { path, ask, busy, canRate, later, paused }) {
  const question = h("div.question");
  const view = h("article.turn", {}, question);

  async function askAgain(text) {
    if (
      later &&
      !(await confirmed(t("turn.redoTitle"), h("p", {}, t("turn.redoDetail")), t("turn.redo")))
    )
      return;
    await ask({ text, replaces: turn.id, checkpoint: turn.checkpoint, private: turn.private });
  }

  function showQuestion() {
    const files = turn.files.map((name) => h("span.chip", {}, icon("file"), isolated(name)));
    fill(
      question,
      files.length && h("div.chips", {}, files),
      turn.text && h("div.bubble", {}, paragraphs(turn.text)),
      h(
        "div.actions",
        {},
        turn.private && h("span.tag", {}, icon("lock"), t("private.label")),
        !busy && iconButton("edit", t("turn.edit"), showEditor),
      ),
    );
  }

  function showEditor() {
    const cancel = () => (showQuestion(), question.querySelector("button").focus());
    const onkeydown = (event) => (event.key === "Escape" ? cancel() : submitOnEnter(event));
    const field = textArea({
      value: turn.text,
      "aria-label": t("turn.edit"),
      required: !turn.files.length,
      onkeydown,
    });
    const buttons = h(
      "div.buttons",
      {},
      button(t("cancel"), cancel),
      h("button.button.primary", {}, t("composer.send")),
    );
    fill(
      question,
      form(".editor.stack", () => askAgain(field.value), field, buttons),
    );
    field.focus();
    field.setSelectionRange(turn.text.length, turn.text.length);
  }

  showQuestion();
  const regenerate = () => askAgain(turn.text);
  if (turn.reply) {
    const { body, citations, text } = turn.reply;
    const comment = h("div");
    const actions = h(
      "div.actions",
      {},
      navigator.clipboard &&
        iconButton("copy", t("turn.copy"), () =>
          navigator.clipboard.writeText(text).then(() => toast(t("turn.copied"))),
        ),
      !busy && iconButton("regenerate", t("turn.regenerate"), regenerate),
      canRate && !turn.private && !turn.checkpoint && thumbs(turn, path, comment),
    );
    const mark = (n) =>
      citations.some((each) => each.n === n) &&
      citationMark(
        n,
        citations.find((each) => each.n === n),
      );
    view.append(
      h(
        "div.reply",
        {},
        markdown(body, mark),
        sourceList(citations),
        memoryNotes(turn),
        actions,
        comment,
      ),
    );
  } else if (turn.id && !busy && !paused) {
    const retry = button(t("retry"), regenerate, "quiet", "regenerate");
    view.append(
      h("div.reply", {}, memoryNotes(turn), h("p.unanswered", {}, t("turn.noReply"), retry)),
    );
  }
  return view;
}

function memoryNotes({ saved, forgot }) {
  const note = (...words) =>
    h("a.memory-note", { href: "#/memory" }, icon("memory"), h("span", {}, words));
  return [
    saved.map((text) => note(h("b", {}, t("turn.saved")), " ", isolated(text))),
    forgot && note(h("b", {}, t("turn.forgot"))),
  ];
}
