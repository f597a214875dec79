// Fields to type in. An editor's text is kept, so a view that is drawn again can reopen it.

import { direction } from "./direction.js";
import { button, form, h } from "./dom.js";
import { t } from "./i18n.js";
import { kept } from "./kept.js";

/**
 * A form of `fields`, each with a `label` and perhaps a `value`, `options` and other attributes.
 * Their text is kept under `key` until the form is cancelled, or `submit` has taken it. If that
 * returns false, the form stays as it is. `basis` has further values for `submit`, such as the
 * revision that is being corrected. They stay as they were when the form was first opened.
 */
export function editor({ key, fields, basis, submit, close, action = t("save"), hint, labelled }) {
  const began = { ...basis, ...kept.get(key) };
  const values = () => ({
    ...began,
    ...Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value])),
  });
  const keep = () => kept.set(key, values());
  const finish = () => (kept.take(key), close());
  const onkeydown = (event) => (event.key === "Escape" ? finish() : submitOnEnter(event));

  const inputs = {};
  const rows = Object.entries(fields).map(([name, { label, options, value, ...attributes }]) => {
    const choices = Object.entries(options ?? {}).map(([value, text]) =>
      h("option", { value }, text),
    );
    const input = options
      ? h("select", { "aria-label": label }, choices)
      : attributes.type
        ? h("input", { "aria-label": label, onkeydown, ...attributes })
        : textArea({ "aria-label": label, onkeydown, ...attributes });
    input.value = kept.get(key)?.[name] ?? value ?? input.value;
    inputs[name] = input;
    return labelled ? h("label.field", {}, h("span", {}, label), input) : input;
  });
  const buttons = h(
    "div.buttons",
    {},
    hint && h("p.hint", {}, hint),
    button(t("cancel"), finish),
    h("button.button.primary", {}, action),
  );
  const element = form(
    ".editor.stack",
    async () => (await submit(values())) === false || finish(),
    rows,
    buttons,
  );
  element.addEventListener("input", keep);
  // One that opens again by itself must not take the focus from where the user is.
  if (!kept.get(key))
    queueMicrotask(() => {
      element.scrollIntoView({ block: "nearest" });
      Object.values(inputs)[0]?.focus();
    });
  keep();
  return element;
}

/** A field that grows with its text, and turns to its direction. */
export function textArea(attributes) {
  const field = h("textarea", { rows: 1, ...attributes });
  field.fit = () => {
    field.dir = direction(field.value) ?? "";
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
  };
  field.addEventListener("input", field.fit);
  requestAnimationFrame(field.fit);
  return field;
}

/** Enter submits the field's form, except on a touch screen, where it is the only way to a new line. */
export function submitOnEnter(event) {
  if (
    event.key !== "Enter" ||
    event.shiftKey ||
    event.isComposing ||
    matchMedia("(pointer: coarse)").matches
  )
    return;
  event.preventDefault();
  event.target.form.requestSubmit();
}
