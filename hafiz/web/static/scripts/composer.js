// The box in which a message is written, with its files and its switch for private turns.

import { button, dialog, fill, h, icon, iconButton, toast } from "./dom.js";
import { t } from "./i18n.js";
import { isolated, submitOnEnter, textArea } from "./text.js";

// The assistant's own limits, checked here too so that nobody waits for an upload to be refused.
const MAX_MEGABYTES = { file: 10, image: 4 };

// What was typed and not sent, by conversation. It outlasts a look at another page.
const unsent = new Map();

export function composer({ key, send, stop }) {
  let files = [];
  let busy = false;
  const field = textArea({
    "aria-label": t("composer.label"),
    value: unsent.get(key) ?? "",
    onkeydown: submitOnEnter,
    oninput: draw,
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
    { type: "button", "aria-label": t("composer.stop"), title: t("composer.stop"), onclick: stop },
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
  const box = h(
    "form.box",
    { onsubmit, ondrop, ondragover: (event) => event.preventDefault() },
    chips,
    field,
    tools,
    picker,
  );
  const note = h("span");
  const element = h(
    "div.composer",
    {},
    box,
    h("p.hint", {}, note, " ", button(t("privacy.title"), showPrivacy, "inline")),
  );

  function draw() {
    unsent.set(key, field.value);
    lock.ariaPressed = isPrivate();
    box.classList.toggle("private", isPrivate());
    field.placeholder = t(isPrivate() ? "private.placeholder" : "composer.placeholder");
    fill(note, t(isPrivate() ? "private.hint" : "privacy.short"));
    if (!busy && document.activeElement === stopper) field.focus();
    [sender.hidden, stopper.hidden] = [busy, !busy];
    sender.disabled = !field.value.trim() && !files.length;
    fill(
      chips,
      files.map((file) => h("span.chip", {}, icon("file"), isolated(file.name), remover(file))),
    );
  }

  const remover = (file) =>
    iconButton("close", t("composer.detach", { name: file.name }), () =>
      set(
        field.value,
        files.filter((each) => each !== file),
      ),
    );

  function set(text, attached) {
    [field.value, files] = [text, attached];
    field.fit();
    draw();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (busy || sender.disabled) return;
    const question = { text: field.value, files };
    set("", []);
    return send(question);
  }

  async function attach(chosen) {
    for (const file of [...chosen]) {
      const limit =
        MAX_MEGABYTES[/^image\/(png|jpeg|gif|webp)$/.test(file.type) ? "image" : "file"];
      if (file.size > limit * 1e6) toast(t("composer.tooLarge", { name: file.name, limit }));
      else files.push({ name: file.name, type: file.type, base64: await base64(file) });
    }
    picker.value = "";
    draw();
  }

  function ondrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    return attach(event.dataTransfer.files);
  }

  /** Word puts a picture of what was copied beside its text. Only a file alone is attached. */
  function onpaste(event) {
    if (!event.clipboardData.getData("text/plain")) return attach(event.clipboardData.files);
  }

  function switchPrivate() {
    sessionStorage.setItem("hafiz.private", isPrivate() ? "" : "yes");
    draw();
  }

  draw();
  return {
    element,
    // On a touch screen, that would bring up the keyboard over the reply.
    focus: () => matchMedia("(pointer: coarse)").matches || field.focus(),
    restore: (question) =>
      set([question.text, field.value].filter(Boolean).join("\n"), [...question.files, ...files]),
    setBusy: (value) => ((busy = value), draw()),
    setKey: (value) => (unsent.delete(key), (key = value)),
  };
}

// It holds until it is switched off, so that a reload never turns a private turn into a kept one.
export const isPrivate = () => Boolean(sessionStorage.getItem("hafiz.private"));

function showPrivacy() {
  const points = ["unanswered", "feedback", "usage", "reviews"].map((name) =>
    h("li", {}, t(`privacy.${name}`)),
  );
  dialog(
    t("privacy.title"),
    h("ul.points", {}, points),
    ["rest", "private", "erase"].map((name) => h("p", {}, t(`privacy.${name}`))),
  );
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(t("composer.unreadable", { name: file.name })));
    reader.readAsDataURL(file);
  });
}
