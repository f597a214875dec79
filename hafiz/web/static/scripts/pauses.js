// The card for whatever waits for a person. hafiz/pauses.py describes an item.

import { sourceList } from "./citations.js";
import { button, fill, form, h, icon } from "./dom.js";
import { t } from "./i18n.js";
import { isolated, paragraphs, textArea } from "./text.js";

/** `submit` is given a choice for each of the item's actions, once all have one. */
export function pauseCard(item, submit) {
  const title = t(item.locked ? "pause.locked" : `pause.${item.kind}`);
  const card = h("section.card.pause", { "aria-label": title }, h("h2", {}, icon("pause"), title));
  if (item.locked) return fill(card, ...card.children, h("p", {}, t("pause.lockedDetail")));

  const choices = item.actions.map(() => null);
  async function choose(index, choice) {
    choices[index] = choice;
    if (choices.every(Boolean)) await submit({ id: item.id, choices });
  }
  const sections = item.actions.map((action, index) =>
    h(
      "div.stack",
      {},
      item.kind === "answer" ? review(item) : call(action),
      controls(item, action, (choice) => choose(index, choice)),
    ),
  );
  return fill(card, ...card.children, sections);
}

function review({ user, question, draft, sources, notice }) {
  return [
    user
      ? [h("p.label", {}, t("pause.askedBy", { user })), paragraphs(question)]
      : notice && h("p.problem", { dir: "auto" }, notice),
    h("p.label", {}, t("pause.draft")),
    h("blockquote", {}, paragraphs(draft)),
    sourceList(sources ?? []),
  ];
}

function call({ name, args, description, schema }) {
  const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const rows = Object.entries(args).map(([key, value]) => [
    h("dt", {}, isolated(key)),
    h("dd", {}, isolated(spelled(value))),
  ]);
  // langchain's default description only repeats the name and the arguments.
  const repeats = name && description?.includes(`\n\nTool: ${name}\nArgs: `);
  return [
    name && h("p", {}, h("code", { dir: "ltr" }, name)),
    description && !repeats && paragraphs(description),
    rows.length && h("dl", {}, rows),
    schema && h("pre", {}, h("code", { dir: "ltr" }, JSON.stringify(schema, null, 2))),
  ];
}

function controls(item, action, choose) {
  const place = h("div");

  function showChoices(chosen) {
    const each = action.allowed.map((choice) => {
      const needsText = ["edit", "respond"].includes(choice);
      const element = button(
        t(`pause.${choice}`),
        () => (needsText ? showField(choice) : decide(choice)),
        choice === "approve" ? "primary" : "plain",
      );
      if (item.actions.length > 1) element.ariaPressed = choice === chosen;
      return element;
    });
    fill(place, h("div.buttons.start", {}, each));
  }

  function showField(choice) {
    const isJson = choice === "edit" ? !action.editable : Boolean(action.schema);
    const value =
      choice !== "edit"
        ? ""
        : isJson
          ? JSON.stringify(action.args, null, 2)
          : action.args[action.editable];
    const field = textArea({
      value,
      rows: 2,
      required: true,
      "aria-label": t(`pause.${choice}`),
      class: isJson && "json",
    });
    const submit = () => {
      try {
        if (isJson) JSON.parse(field.value);
      } catch {
        throw new Error(t("pause.notJson"));
      }
      return decide(choice, field.value);
    };
    const buttons = h(
      "div.buttons",
      {},
      button(t("cancel"), () => showChoices()),
      h("button.button.primary", {}, t("composer.send")),
    );
    fill(place, form(".stack", submit, field, buttons));
    field.focus();
  }

  async function decide(choice, text = "") {
    await choose({ choice, text });
    showChoices(choice);
  }

  showChoices();
  return place;
}
