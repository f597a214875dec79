// The box in which a message is written, with its files and its switch for private turns.

import { button, clearToasts, dialog, fill, h, icon, iconButton, toast } from "./dom.js";
import { submitOnEnter, textArea } from "./editor.js";
import { t } from "./i18n.js";
import { dropFile, keepFile, kept } from "./kept.js";
import { arrange, reusing } from "./lists.js";
import { isolated } from "./text.js";

// The assistant's own limits, checked here too so that nobody waits for an upload to be refused.
const MAX_MEGABYTES = { file: 10, image: 4 };

/** The draft itself is in kept.js. This shows it, and `draw` brings the box up to date. */
export function composer(talk, mayAsk) {
  const draft = () => kept.get(talk.key("draft")) ?? { text: "", files: [] };
  function change(part) {
    kept.set(talk.key("draft"), { ...draft(), ...part });
    talk.draftChanged();
    draw();
  }
  const field = textArea({
    "aria-label": t("composer.label"),
    onkeydown: submitOnEnter,
    oninput: () => change({ text: field.value }),
    onpaste,
  });
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => attach(picker.files),
  });
  const chips = h("div.chips");
  const lock = h(
    "button.toggle",
    { type: "button", title: t("private.hint"), onclick: switchPrivate },
    icon("lock"),
    t("private.label"),
  );
  const sender = h(
    "button.icon-button.send",
    { "aria-label": t("composer.send"), title: t("composer.send") },
    icon("send"),
  );
  const stopper = h(
    "button.icon-button.send",
    {
      type: "button",
      "aria-label": t("composer.stop"),
      title: t("composer.stop"),
      onclick: () => talk.stop(),
    },
    icon("stop"),
  );
  const tools = h(
    "div.tools",
    {},
    iconButton("attach", t("composer.attach"), () => picker.click()),
    lock,
    sender,
    stopper,
  );
  const box = h("form.box", { onsubmit }, chips, field, tools, picker);
  const note = h("span");
  const element = h(
    "div.composer",
    {},
    box,
    h("p.hint", {}, note, " ", button(t("privacy.title"), showPrivacy, "inline")),
  );

  const chipsOf = reusing((file) =>
    h(
      "span.chip",
      {},
      icon("file"),
      isolated(file.name),
      iconButton("close", t("composer.detach", { name: file.name }), () => detach(file)),
    ),
  );

  function draw() {
    const [{ text, files }, { isPrivate }, busy] = [draft(), talk, Boolean(talk.thread.run)];
    if (field.value !== text) ((field.value = text), field.fit());
    lock.ariaPressed = isPrivate;
    box.classList.toggle("private", isPrivate);
    field.placeholder = t(isPrivate ? "private.placeholder" : "composer.placeholder");
    fill(note, t(isPrivate ? "private.hint" : "privacy.short"));
    if (!busy && document.activeElement === stopper) field.focus();
    [sender.hidden, stopper.hidden] = [busy, !busy];
    sender.disabled = !talk.isReady || (!text.trim() && !files.length);
    arrange(chips, chipsOf(files));
  }

  function onsubmit(event) {
    event.preventDefault();
    if (sender.disabled) return;
    clearToasts();
    const send = (agreed) => talk.ask({ ...kept.take(talk.key("draft")), ...agreed });
    return mayAsk(send, draft().text);
  }

  function attach(chosen) {
    if (chosen.length) clearToasts();
    for (const file of chosen) {
      const limit =
        MAX_MEGABYTES[/^image\/(png|jpeg|gif|webp)$/.test(file.type) ? "image" : "file"];
      if (!file.size) toast({ code: "emptyFile", file: file.name });
      else if (file.size > limit * 1e6) toast({ code: "overLimit", file: file.name, limit });
      else change({ files: [...draft().files, keepFile(file)] });
    }
    picker.value = "";
  }

  function detach(file) {
    dropFile(file);
    change({ files: draft().files.filter((each) => each.id !== file.id) });
  }

  /** Word puts a picture of what was copied beside its text. Only a file alone is attached. */
  function onpaste(event) {
    if (!event.clipboardData.getData("text/plain")) return attach(event.clipboardData.files);
  }

  function switchPrivate() {
    talk.isPrivate = !talk.isPrivate;
    draw();
  }

  // On a touch screen, the focus would bring up the keyboard over the reply.
  const focus = () => matchMedia("(pointer: coarse)").matches || field.focus();
  return { element, draw, attach, focus };
}

function showPrivacy() {
  const points = ["unanswered", "feedback", "lessons", "usage", "reviews"].map((name) =>
    h("li", {}, t(`privacy.${name}`)),
  );
  dialog(
    t("privacy.title"),
    h("ul.points", {}, points),
    ["rest", "private", "erase"].map((name) => h("p", {}, t(`privacy.${name}`))),
  );
}
