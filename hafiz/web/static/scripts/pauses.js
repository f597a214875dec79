// The card for whatever waits for a person, and the trace that a tool's call leaves.
// hafiz/pauses.py describes an item.

import { sourceList } from "./citations.js";
import { button, fill, h, icon, problemView, steady } from "./dom.js";
import { editor } from "./editor.js";
import { ago, t, time } from "./i18n.js";
import { kept } from "./kept.js";
import { failure } from "./problems.js";
import { isolated, paragraphs } from "./text.js";

const TYPED = ["edit", "respond", "reject"];

/**
 * `submit` is given a choice for each of the item's actions, once all have one. What was typed is
 * kept under `key`, for the caller to drop when the item no longer waits.
 */
export function pauseCard(item, key, submit) {
  const title = t(`pause.${item.locked ? "locked" : item.user ? `${item.kind}Queued` : item.kind}`);
  const card = (...children) =>
    h("section.card.pause", { "aria-label": title }, h("h2", {}, icon("pause"), title), children);
  if (item.locked)
    return card(
      item.kind === "tool" && item.actions.map((each) => call(each, item)),
      h("p", {}, t(`pause.${item.kind}Locked`)),
    );

  const choices = item.actions.map(() => null);
  async function choose(index, choice) {
    choices[index] = choice;
    if (!choices.every(Boolean)) return;
    const busy = h("p.progress", { role: "status" }, h("span.spinner"), t("pause.sending"));
    const sending = submit({ id: item.id, choices });
    element.querySelector(":scope > .stack:last-of-type .buttons")?.append(busy);
    await steady(element, sending).finally(() => busy.remove());
  }
  const sections = item.actions.map((action, index) =>
    h(
      "div.stack",
      {},
      item.kind === "answer" ? review(item) : call(action, item),
      controls(item, action, `${key}.${index}`, (choice) => choose(index, choice)),
    ),
  );
  const { user, since } = item;
  const facts = [
    user && h("span", {}, t("pause.askedBy", { user })),
    since && h("span", {}, h("time", { datetime: since }, ago(since))),
  ];
  const element = card(user && h("p.facts", {}, facts), warnings(item), sections);
  steady(element);
  return element;
}

/** What staff should know before they decide a call: a refused edit, and earlier approvals. */
function warnings({ kind, notice, earlier = [] }) {
  const { true: alike, false: others } = Object.groupBy(earlier, (each) => each.alike);
  const title = h("p", {}, h("b", {}, t("pause.alike")));
  return [
    kind === "tool" && notice && problemView({ detail: notice }),
    alike && h("div.warning", { role: "note" }, title, alike.map(decisionView)),
    others && h("details", {}, h("summary", {}, t("pause.earlier")), others.map(decisionView)),
  ];
}

/** A decision of staff, and what came of it. hafiz/decisions/ledger.py describes it. */
export function decisionView({ kind, name, args, decision, reason, outcome, user, by, at }) {
  const made = { done: decision, failed: "error" }[outcome] ?? outcome ?? "pending";
  const ending =
    kind === "answer" ? `decided.${decision}` : `call.${decision === "reject" ? decision : made}`;
  const facts = [t("pause.askedBy", { user }), by && t("decided.by", { user: by }), time(at)];
  return h(
    "div.grow.decision",
    {},
    h("p", {}, name ? h("code", { dir: "ltr" }, name) : t("decided.anAnswer"), " ", t(ending)),
    argumentList(args),
    reason && h("p.comment", {}, isolated(reason)),
    h(
      "p.facts",
      {},
      facts.map((fact) => fact && h("span", {}, fact)),
    ),
  );
}

/** A call that has been decided, or needed no decision. */
export function callView({ name, args, outcome, reason, earlier }) {
  const glyph = { reject: "close", error: "close", unknown: "info" }[outcome] ?? "check";
  const summary = h(
    "summary",
    {},
    icon(glyph),
    h("code", { dir: "ltr" }, name),
    t(`call.${outcome}`),
    earlier && h("span.tag", {}, t("call.earlier")),
  );
  return [
    h("details.call", {}, summary, argumentList(args)),
    reason && h("p.comment.reason", {}, h("b", {}, t("call.reason")), " ", isolated(reason)),
  ];
}

function review({ user, question, draft, sources, notice }) {
  return [
    user ? paragraphs(question) : notice && problemView({ code: "Refused", detail: notice }),
    h("p.label", {}, t("pause.draft")),
    h("blockquote", {}, paragraphs(draft)),
    sourceList(sources ?? []),
  ];
}

const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function argumentList(args) {
  const rows = Object.entries(args).map(([key, value]) => [
    h("dt", {}, isolated(key)),
    h("dd", {}, isolated(spelled(value))),
  ]);
  return rows.length && h("dl.arguments", {}, rows);
}

function call({ name, args, description, schema }, { ticket }) {
  // The queue's description, and langchain's default one, only repeat the card in English.
  const repeats = ticket || (name && description?.includes(`\n\nTool: ${name}\nArgs: `));
  return [
    name && h("p", {}, h("code", { dir: "ltr" }, name)),
    description && !repeats && paragraphs(description),
    argumentList(args),
    schema && h("pre", {}, h("code", { dir: "ltr" }, JSON.stringify(schema, null, 2))),
  ];
}

function controls(item, action, key, choose) {
  const place = h("div");
  // Someone who turns down their own call has nobody to give a reason to.
  const isTyped = (choice) => TYPED.includes(choice) && (choice !== "reject" || item.user);

  function showChoices(chosen) {
    const each = action.allowed.map((choice) => {
      const element = button(
        t(`pause.${choice}`),
        () => (isTyped(choice) ? showEditor(choice) : (kept.drop(`${key}.`), decide(choice))),
        choice === "approve" ? "primary" : "plain",
      );
      if (item.actions.length > 1) element.ariaPressed = choice === chosen;
      return element;
    });
    const focused = place.contains(document.activeElement);
    fill(place, h("div.buttons.start", {}, each));
    if (focused) each[Math.max(action.allowed.indexOf(chosen), 0)].focus();
  }

  function showEditor(choice) {
    const { fields, textOf = ({ text }) => text, labelled } = formOf(action, choice);
    const form = editor({
      key: `${key}.${choice}`,
      fields,
      labelled,
      submit: (values) => decide(choice, textOf(values)).then(() => false),
      close: showChoices,
      action: t(choice === "reject" ? "pause.reject" : "composer.send"),
    });
    fill(place, form);
  }

  async function decide(choice, text = "") {
    await choose({ choice, text });
    showChoices(choice);
  }

  const open = TYPED.find((choice) => kept.get(`${key}.${choice}`));
  open ? showEditor(open) : showChoices();
  return place;
}

/** The fields for a choice and, unless it is just the one, how to make the choice's text of them. */
function formOf({ args, editable, schema }, choice) {
  const text = { label: t(`pause.${choice}`), rows: 2, required: true };
  if (choice === "reject") {
    const label = t("pause.reason");
    return { fields: { text: { label, placeholder: label, rows: 2 } } };
  }
  if (choice === "respond" && schema)
    return {
      fields: { text: { ...text, class: "json" } },
      textOf: ({ text }) => JSON.stringify(valueOf(text, {}, t("pause.respond"))),
    };
  if (choice === "respond" || editable)
    return { fields: { text: { ...text, value: args[editable] } } };

  const each = (convert) =>
    Object.fromEntries(Object.entries(args).map(([name, was]) => [name, convert(name, was)]));
  return {
    labelled: true,
    fields: each((label, was) => ({
      label,
      value: spelled(was),
      ...{
        boolean: { options: { true: t("yes"), false: t("no") } },
        number: { inputmode: "decimal" },
        object: was && { class: "json" },
      }[typeof was],
    })),
    textOf: (values) => JSON.stringify(each((name, was) => valueOf(values[name], was, name))),
  };
}

/** What was typed, as the same kind of value as the one that it replaces. */
function valueOf(text, was, name) {
  if (typeof was === "string") return text;
  if (typeof was === "number") {
    const digit = (each) => "٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹".indexOf(each) % 10;
    const number = Number(text.replace(/[٠-٩۰-۹]/g, digit).replace("٫", "."));
    if (text.trim() && Number.isFinite(number)) return number;
    throw failure({ code: "notNumber", name });
  }
  try {
    return JSON.parse(text);
  } catch {
    if (was === null) return text || null;
    throw failure({ code: "notJson", name });
  }
}
