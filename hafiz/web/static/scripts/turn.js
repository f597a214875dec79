// One question and its reply, with what can be done to them.

import { citationMark, sourceList } from "./citations.js";
import { button, fill, h, icon, iconButton, toast } from "./dom.js";
import { editor } from "./editor.js";
import { thumbs } from "./feedback.js";
import { t } from "./i18n.js";
import { kept } from "./kept.js";
import { folded } from "./lists.js";
import { explainButton } from "./memory-explain.js";
import { callView } from "./pauses.js";
import { isolated, markdown } from "./text.js";

const STEPS = ["searching", "reading", "listing", "found", "revising"];

/** A reply that is still being written, or was never finished. */
export function draftView({ body = [], progress, offline }) {
  const step = offline
    ? "reconnecting"
    : STEPS.includes(progress?.step)
      ? progress.step
      : "thinking";
  return [
    body.length && markdown(body, (n) => citationMark(n)),
    (offline || !body.length) && h("p.progress", {}, h("span.spinner"), t(`progress.${step}`)),
  ];
}

/** A turn `isOpen` while it runs or waits for a decision. `unfinished` is a reply that broke off. */
export function turnView(turn, talk, { mayAsk, canRate }) {
  const question = h("div.question");
  const key = talk.key("edit", turn.id);
  const replaces = turn.id;
  const askAgain = (text) =>
    mayAsk(
      (agreed) => talk.ask({ text, replaces, private: turn.private, ...agreed }),
      text,
      replaces,
    );

  function showQuestion() {
    const files = turn.files.map((name) => h("span.chip", {}, icon("file"), isolated(name)));
    fill(
      question,
      files.length && h("div.chips", {}, files),
      turn.text && h("div.bubble", {}, folded(turn.text)),
      h(
        "div.actions",
        {},
        turn.private && h("span.tag", {}, icon("lock"), t("private.label")),
        whenIdle(iconButton("edit", t("turn.edit"), showEditor)),
      ),
    );
  }

  function showEditor() {
    const text = { label: t("turn.edit"), value: turn.text, required: !turn.files.length };
    const close = () => (showQuestion(), question.querySelector(".actions button").focus());
    const submit = ({ text }) => askAgain(text);
    fill(question, editor({ key, fields: { text }, submit, close, action: t("composer.send") }));
  }

  kept.get(key) ? showEditor() : showQuestion();
  const regenerate = () => askAgain(turn.text);
  const calls = turn.calls?.map(callView);
  if (turn.isOpen && !turn.reply) return h("article.turn", {}, question, calls);
  const reply = turn.reply
    ? replyView(turn, regenerate, canRate && talk)
    : [
        turn.unfinished && draftView({ body: turn.unfinished }),
        memoryNotes(turn),
        h(
          "p.unanswered",
          {},
          t(turn.unfinished ? "turn.unfinished" : "turn.noReply"),
          whenIdle(button(t("retry"), regenerate, "quiet", "regenerate")),
        ),
      ];
  return h("article.turn", {}, question, calls, h("div.reply", {}, reply));
}

/** chat.css hides these during a run. */
const whenIdle = (control) => (control.classList.add("when-idle"), control);

function replyView(turn, regenerate, ratedIn) {
  const { body, citations, text } = turn.reply;
  const comment = h("div");
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(t("turn.copied")));
  const actions = h(
    "div.actions",
    {},
    navigator.clipboard && iconButton("copy", t("turn.copy"), copy),
    whenIdle(iconButton("regenerate", t("turn.regenerate"), regenerate)),
    ratedIn && !turn.private && [thumbs(turn, ratedIn, comment), explainButton(turn, ratedIn)],
  );
  function mark(n) {
    const citation = citations.find((each) => each.n === n);
    return citation && citationMark(n, citation);
  }
  return [markdown(body, mark), sourceList(citations), memoryNotes(turn), actions, comment];
}

function memoryNotes({ saved, forgot }) {
  const note = (...words) =>
    h("a.memory-note", { href: "#/memory" }, icon("memory"), h("span", {}, words));
  return [
    saved.map((text) => note(h("b", {}, t("turn.saved")), " ", isolated(text))),
    forgot && note(h("b", {}, t("turn.forgot"))),
  ];
}
