// Beginning and deleting a project. It exists from its first conversation on.

import { graph } from "./api.js";
import { conversation, threadsChanged } from "./conversation.js";
import { confirmed, dialog, h } from "./dom.js";
import { editor } from "./editor.js";
import { t } from "./i18n.js";
import { listSection, said } from "./lists.js";

/** The address of a new conversation in a project. */
export const addressOf = (project) => `#/p/${encodeURIComponent(project)}`;

/** The project that a part of an address names. Someone may have typed it by hand. */
export function projectIn(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function newProject() {
  const form = editor({
    key: "newProject",
    fields: { name: { label: t("projects.name"), required: true, maxlength: 100 } },
    labelled: true,
    submit({ name }) {
      if (!name.trim()) return false;
      location.hash = addressOf(name.trim().replace(/\s+/g, " "));
    },
    close: () => shown.close(),
    action: t("projects.create"),
  });
  const shown = dialog(t("projects.new"), h("p", {}, t("projects.about")), form);
  form.querySelector("textarea").focus();
}

/** Name what would go, and delete it if the user agrees. */
export async function deleteProject(project) {
  const request = { action: "delete_project", project };
  const { memories, result } = await graph("memory", { ...request, preview: true });
  const list = (title, texts) => listSection(title, (text) => h("li", {}, said(text))).show(texts);
  const titles = result.threads.map(({ title }) => title || t("threads.untitled"));
  const detail = [
    h("p", {}, t("projects.deleteDetail")),
    list(t("projects.conversations"), titles),
    list(t("projects.memories"), memories.map(({ text, reply }) => text || reply)),
  ];
  if (!(await confirmed(t("projects.deleteTitle", { project }), detail, t("delete")))) return;
  await graph("memory", request);
  for (const { thread_id } of result.threads) conversation(thread_id).deleted();
  for (const name of ["projectschanged", "returned"]) dispatchEvent(new Event(name));
  threadsChanged();
}
