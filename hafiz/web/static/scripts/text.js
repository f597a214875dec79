// Showing what people and models wrote: each paragraph in its own direction, marks in their place.

import { h } from "./dom.js";

const RIGHT_TO_LEFT = /[\p{Script=Arabic}\p{Script=Hebrew}]/u;
// Dates and phone numbers, whose groups an Arabic or Persian sentence would put in reverse order.
const GROUPED_DIGITS = String.raw`\+\p{Nd}+(?:[ -]\p{Nd}+)+|\p{Nd}+(?:-\p{Nd}+){2,}|[0٠۰]\p{Nd}+-\p{Nd}{4,}`;
const SPECIAL = new RegExp(String.raw`(\[\d+\]|${GROUPED_DIGITS})`, "u");
const PARAGRAPHS = new Set("p h1 h2 h3 h4 h5 h6 ul ol blockquote table".split(" "));

/** Browsers go by the first letter, which is wrong for Persian that opens with "VPN". */
export function direction(text) {
  const words = text.match(/[\p{L}\p{M}\u200c]+/gu);
  if (!words) return null; // Digits alone follow their surroundings.
  return words.filter((word) => RIGHT_TO_LEFT.test(word)).length * 3 >= words.length
    ? "rtl"
    : "ltr";
}

/** One line or name that may run the other way than the text around it. */
export const isolated = (text) => h("bdi", { dir: direction(text) }, inline(text));

/** Plain text, a paragraph to a line. */
export const paragraphs = (text) =>
  h(
    "div.plain-text",
    { dir: direction(text) },
    text.split("\n").map((line) => h("p", { dir: direction(line) }, inline(line))),
  );

/** The tree that markdown.py makes. `mark(n)` gives the element for a citation, if n is one. */
export const markdown = (nodes, mark) =>
  h(
    "div.markdown",
    {},
    nodes.map((node) => build(node, mark)),
  );

function build(node, mark) {
  if (typeof node === "string") return inline(node, mark);
  const { tag, children, href, start } = node;
  if (tag === "code") return h("code", { dir: "ltr" }, children);
  const link = href && {
    href,
    target: "_blank",
    rel: "noopener noreferrer",
    title: href,
    dir: "auto",
  };
  const element = h(
    tag,
    { start, ...link },
    children.map((child) => build(child, href ? null : mark)),
  );
  const dir = PARAGRAPHS.has(tag) && direction(element.textContent);
  if (dir) element.dir = dir;
  return tag === "table" ? h("div.scrolls", { dir, tabindex: 0 }, element) : element;
}

function inline(text, mark) {
  const parts = text.split(SPECIAL);
  for (let n = 1; n < parts.length; n += 2) {
    const cited = parts[n].startsWith("[") && mark?.(Number(parts[n].slice(1, -1)));
    // A mark takes the word before it along, so that it never begins a line.
    const word = cited ? (parts[n - 1].match(/(?<!\S)\S{1,24} ?$/)?.[0] ?? "") : "";
    parts[n - 1] = parts[n - 1].slice(0, parts[n - 1].length - word.length);
    parts[n] = cited ? h("span.unbroken", {}, word, cited) : h("bdi", { dir: "ltr" }, parts[n]);
  }
  return parts;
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
